// The indexed folders, and the jobs that index them.

import { get, post, remove, server, withoutCommand } from "./api.js";
import { browse } from "./browser.js";
import { $, counted, fileName, fill, h, icon, number, skippedFiles } from "./dom.js";
import { confirm, Status, toast, withToast } from "./feedback.js";
import { go, refreshScreens } from "./screens.js";
import { followIndexing } from "./search.js";
import { uploadFolder } from "./uploading.js";

const POLL_MS = 700;
const PROBLEMS = {
  missing: "Its pictures are missing. Is the drive mounted?",
  stale: "The model has changed. Update the index to search it.",
  outdated: "Another release made this index. Update it.",
  damaged: "The index is damaged. Update it.",
};

const status = new Status($("folders-status"));
const cards = new Map(); // of the active jobs, by id
let jobs = [];
let timer;

const isActive = (job) => job.state === "waiting" || job.state === "running";

export function show() {
  $("uploader").hidden = !server.uploads;
  if (!server.read_only) browse();
  refresh();
}

export async function refresh() {
  const indexes = await status.run("Reading the indexes…", (signal) => get("indexes", null, signal));
  if (!indexes) return;
  const latest = new Map(jobs.map((job) => [job.folder, job]));
  const known = new Set(indexes.map((index) => index.folder));
  const withoutIndex = [...latest.values()].filter((job) => job.state === "failed" && !known.has(job.folder));
  const idle = indexes.filter((index) => !jobs.some((job) => job.folder === index.folder && isActive(job)));
  const hadFocus = $("indexes").contains(document.activeElement);
  fill(
    $("indexes"),
    idle.map((index) => indexCard(index, latest.get(index.folder))),
    withoutIndex.map(failedCard),
  );
  if (hadFocus) $("folders-title").focus();
  $("no-indexes").hidden = indexes.length + cards.size + withoutIndex.length > 0;
}

export async function index(folder) {
  const job = await status.run("Starting…", () => post("index", { folder }));
  if (!job) return;
  if (!cards.has(job.id)) cards.set(job.id, jobCard(job));
  await watchJobs();
  refresh();
}

/** Follow the jobs for as long as one is active, whichever screen is shown. */
export async function watchJobs() {
  clearTimeout(timer);
  try {
    jobs = await get("jobs");
  } catch {
    return; // the page says that the server is gone, and calls this again when it is back
  }
  const active = jobs.filter(isActive);
  for (const [id, card] of cards) {
    if (active.some((job) => job.id === id)) continue;
    cards.delete(id);
    if (card.element.contains(document.activeElement)) $("folders-title").focus();
    card.element.remove();
    announce(jobs.find((job) => job.id === id));
    refreshScreens("indexed");
  }
  for (const job of active) {
    if (!cards.has(job.id)) cards.set(job.id, jobCard(job));
    cards.get(job.id).update(job);
  }
  $("indexing").hidden = !active.length;
  followIndexing(active);
  clearTimeout(timer);
  if (active.length) timer = setTimeout(watchJobs, POLL_MS);
}

function announce(job) {
  if (!job) return;
  const name = fileName(job.folder);
  if (job.state === "failed") toast(withoutCommand(job.error.message), { failed: true });
  else
    toast(
      job.state === "done"
        ? `Indexed ${name}: ${counted(job.report.pictures, "picture")}.`
        : `Stopped indexing ${name}.`,
    );
}

function title(folder, size) {
  const name = h("div.row.spread", null, h("b", null, fileName(folder)), size && h("span.aside", null, size));
  return h("div.folder.grow", null, icon("folder"), h("div.grow", null, name, h("div.aside.path", null, folder)));
}

/** A card with a bar and a button that stops the work. */
function progressCard(folder, stop) {
  const bar = h("progress", { "aria-label": `Progress of ${fileName(folder)}` });
  const text = h("span.aside");
  const button = h("button.changes", { onclick: stop, "aria-label": `Stop: ${fileName(folder)}` }, "Stop");
  const element = h("li.card.stack", null, h("div.row", null, title(folder), button), bar, text);
  $("jobs").append(element);
  $("no-indexes").hidden = true;
  const report = (done, total, words) => {
    if (total) Object.assign(bar, { max: total, value: done });
    fill(text, words);
  };
  return { element, report };
}

function jobCard({ id, folder }) {
  const stop = () => withToast("Stopping…", () => post(`jobs/${id}/stop`).then(() => "Stopping. What is done is kept."));
  const { element, report } = progressCard(folder, stop);
  const update = ({ state, done, total }) => {
    if (state === "waiting") report(0, 0, "Waiting for the folder before it.");
    else if (!done) report(0, 0, "Looking through the folder and loading the networks…");
    else report(done, total, `${number(done)} of ${counted(total, "picture")}. You can search meanwhile.`);
  };
  return { element, update };
}

function indexCard({ folder, pictures, objects, broken, searchable, ...flags }, job) {
  const button = (kind, label, onclick) => h(kind, { onclick, "aria-label": `${label}: ${fileName(folder)}` }, label);
  const problems = Object.keys(PROBLEMS)
    .filter((flag) => flags[flag])
    .map((flag) => PROBLEMS[flag]);
  if (!searchable) problems.push("It was only sorted. Update the index to search it.");
  if (job?.state === "stopped") problems.push("Indexing was stopped. Update the index to go on.");
  if (job?.state === "failed") problems.push(withoutCommand(job.error.message));
  const brokenFiles = skippedFiles(job?.report?.broken, "could not be read");
  return h(
    "li.card.stack",
    null,
    title(folder, `${counted(pictures, "picture")}, ${counted(objects, "object")}`),
    problems.map((text) => h("div.weakness", null, text)),
    brokenFiles ??
      (broken > 0 &&
        h("span.aside", null, `${counted(broken, "file")} could not be read. Update the index to list them.`)),
    h(
      "div.row",
      null,
      searchable && button("button.primary", "Search", () => go("search")),
      button("button", "Sort", () => go("sort", { folder })),
      button("button.changes", "Update", () => index(folder)),
      button("button.quiet.changes", "Drop", () => drop(folder)),
    ),
  );
}

const failedCard = (job) =>
  h("li.card.stack", null, title(job.folder), h("div.weakness.failure", null, withoutCommand(job.error.message)));

async function drop(folder) {
  const detail =
    "Its pictures stay where they are, and so does all that you taught. To search it again, it must be indexed again.";
  if (!(await confirm(`Drop the index of ${fileName(folder)}?`, detail, "Drop the index"))) return;
  await withToast("Dropping…", () =>
    remove("indexes", { folder }).then(() => `Dropped the index of ${fileName(folder)}.`),
  );
  refreshScreens();
}

async function upload(files) {
  const name = files[0].webkitRelativePath.split("/")[0];
  const controller = new AbortController();
  const { element, report } = progressCard(name, () => controller.abort());
  const progress = (done, total) => report(done, total, `Uploaded ${number(done)} of ${counted(total, "picture")}.`);
  const { copied, skipped } = await uploadFolder(files, progress, controller.signal);
  element.remove();
  if (skipped.length)
    $("jobs").append(h("li.card.stack", null, title(name), skippedFiles(skipped, "could not be uploaded")));
  if (controller.signal.aborted) toast(`Stopped uploading ${name}.`);
  else if (copied) return index(`${server.uploads}/${name}`);
  else toast(`No picture of ${name} was uploaded.`, { failed: true });
  refresh();
}

$("index").onclick = () => index($("path").value);
$("upload").onclick = () => $("upload-files").click();
$("upload-files").onchange = ({ target }) => {
  if (target.files.length) upload([...target.files]);
  target.value = "";
};
