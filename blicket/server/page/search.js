// Searching, and marking the results right or wrong.

import { download, get, post, server, withoutCommand } from "./api.js";
import { change, remembered } from "./changes.js";
import { $, counted, fileName, fill, h, icon, note, number, onSubmit, percent, pictureName } from "./dom.js";
import { choose, offerFiles, Status, withToast } from "./feedback.js";
import { Grid } from "./grid.js";
import { choosePicture, LIKELY, Picture, SMALL } from "./pictures.js";
import { go } from "./screens.js";

const PAGE = 24;
const SHOWN_MARKS = 40;
const CATCH_UP_MS = 2000;

const status = new Status($("search-status"));
const marksBySearch = new Map();
let wanted; // the last search that was sent: {text, uncertain} or {like, box}, with its limit
let search; // the one whose findings are on the screen
let findings;
let jobs = []; // the active ones
let isBehind = false; // whether pictures were indexed since the last search was sent
let catchUpTimer;

const canMark = () => findings.words.length > 0;
const grid = new Grid($("found"), {
  actions: [
    {
      name: "right",
      label: "Right",
      key: "r",
      icon: "right",
      advances: true,
      enabled: canMark,
      run: (item) => mark(item, true),
    },
    {
      name: "wrong",
      label: "Wrong",
      key: "w",
      icon: "wrong",
      advances: true,
      enabled: canMark,
      run: (item) => mark(item, false),
    },
  ],
});

export async function show(example) {
  if (example) return start(example);
  if (findings) return;
  $("search-text").focus();
  await showEmptyState();
}

async function showEmptyState() {
  const indexes = await get("indexes").catch(() => null);
  if (!indexes || findings) return;
  const hasIndex = indexes.some((index) => index.searchable) || jobs.length > 0;
  $("search-empty").hidden = !hasIndex;
  $("search-unindexed").hidden = hasIndex;
  if (!hasIndex) fill($("search-status")); // the server's refusal would name a command
}

export function refresh(cause) {
  if (!wanted) return showEmptyState();
  return cause === "indexed" ? fallBehind() : find({ ...wanted });
}

export const takePicture = (like) => start({ like });

function start(query) {
  $("search-text").value = query.text ?? "";
  return find({ ...query, limit: PAGE });
}

async function find(query) {
  [wanted, isBehind] = [query, false];
  const reply = await status.run("Searching…", (signal) => post("find", query, signal));
  if (wanted === query) await present(query, reply);
}

async function present(query, reply) {
  if (reply) [search, findings] = [query, reply];
  else if (query.text !== search?.text || query.like !== search?.like) search = findings = undefined;
  $("search-empty").hidden = $("search-unindexed").hidden = true;
  $("findings").hidden = !findings;
  drawIndexing();
  if (findings) draw();
  else await showEmptyState();
}

const sum = (some, field) => some.reduce((total, job) => total + (job[field] ?? 0), 0);

/** Called with the active jobs at each poll. */
export function followIndexing(active) {
  if (sum(active, "done") !== sum(jobs, "done")) fallBehind();
  jobs = active;
  drawIndexing();
}

function fallBehind() {
  if (!wanted) return;
  isBehind = true;
  catchUpTimer ??= setTimeout(catchUp, CATCH_UP_MS);
}

/** Search again unasked, but never move the tiles under a user who may be about to mark one. */
async function catchUp() {
  const isInUse = () => $("found").matches(":hover, :focus-within") || document.querySelector("dialog[open]");
  const query = wanted;
  if (isBehind && !$("search-view").hidden && !isInUse()) {
    isBehind = false;
    const reply = await post("find", query).catch(() => null);
    if (isInUse()) isBehind = true;
    else if (reply && wanted === query) {
      status.clear();
      await present(query, reply);
    }
  }
  drawIndexing();
  catchUpTimer = isBehind ? setTimeout(catchUp, CATCH_UP_MS) : undefined;
}

function drawIndexing() {
  const [done, total] = [sum(jobs, "done"), sum(jobs, "total")];
  const progress = total ? `${number(done)} of ${counted(total, "picture")}` : "starting";
  const text = jobs.length ? `Indexing is under way (${progress}). Results follow as it goes.` : "Indexing has ended.";
  fill($("indexed-so-far"), text);
  $("search-indexing").hidden = !jobs.length && !isBehind;
  $("catch-up").hidden = !wanted;
}

/** The badge of each picture that was marked in this search. */
function marks() {
  if (!marksBySearch.has(search.text)) marksBySearch.set(search.text, new Map());
  return marksBySearch.get(search.text);
}

function draw() {
  const { pictures, program } = findings;
  const what = search.like ? `like ${pictureName(search.like)}` : `for “${search.text}”`;
  fill($("found-count"), heading(what));
  fill($("found-program"), program);
  fill($("found-notes"), notes());
  $("mark-keys").hidden = !canMark();
  $("more-found").hidden = pictures.length < search.limit;
  grid.show(pictures.map((found) => ({ ...found, badge: marks().get(found.picture) })));
  drawMarks();
}

function heading(what) {
  const { pictures } = findings;
  const shown = counted(pictures.length, "picture");
  if (!pictures.length) return `No pictures ${what}${jobs.length ? " yet" : ""}`;
  if (search.uncertain) return `${shown} worth marking ${what}`;
  const likely = pictures.filter((found) => found.probability >= LIKELY).length;
  return `The best ${shown} ${what}: ${number(likely)} likely`;
}

function notes() {
  const best = findings.best_probability;
  const isPoor = !search.uncertain && best != null && best < LIKELY;
  return [
    ...findings.notes.map((text) => note(withoutCommand(text))),
    isPoor && note(`No picture is likely to match. The best has ${percent(best)}.`),
    !canMark() && !server.read_only && whyUnmarkable(),
  ];
}

function whyUnmarkable() {
  if (search.like) {
    const onclick = () => go("teach", { picture: search.like, box: search.box });
    return h(
      "p.aside",
      null,
      "A mark corrects a word, and this search has none. ",
      h("button.link", { onclick }, "Name the example"),
      ", and search for that name.",
    );
  }
  return h(
    "p.aside",
    null,
    "These results cannot be marked, since the search names no word that the boxed object must be. ",
    "Search for one of its words alone, or enlarge a picture and choose “Teach from it”.",
  );
}

const chips = new WeakMap(); // by mark, so that their pictures are loaded once

function drawMarks() {
  const newest = [...marks()].slice(-SHOWN_MARKS).reverse();
  for (const [picture, said] of newest.filter(([, one]) => !chips.has(one))) {
    const { text, tone } = said;
    const label = `${fileName(picture)}: ${text}`;
    const view = Picture.ofFile(picture, SMALL, label);
    chips.set(said, h("li", { title: label, "data-tone": tone }, view.element, h("span.badge", null, icon(tone))));
  }
  fill(
    $("marked"),
    newest.map(([, said]) => chips.get(said)),
  );
  $("marks").hidden = !canMark();
}

/** The words that a mark is about. The user is asked where the server cannot tell, and may give none. */
async function wordsMeant(right) {
  const { words, needs_word: isComposed } = findings;
  const mustAsk = right ? !isComposed && words.length > 1 : isComposed;
  if (!mustAsk) return { words };
  const options = words.map((word) => ({ label: `It is ${right ? "" : "not "}“${word}”`, word, words: [word] }));
  if (right) return choose("What is in the box?", options);
  return choose(
    "What is wrong with the boxed object?",
    options,
    "If something else is wrong, search for that part alone, and mark it there.",
  );
}

/** Gives false if the user thinks better of it. */
async function mark({ picture, boxes }, right) {
  const [{ text, uncertain }, said] = [search, marks()];
  const { word, words } = (await wordsMeant(right)) ?? {};
  if (!words) return false;
  const badge = right ? { text: "right", tone: "right" } : { text: `not ${words.join(" or ")}`, tone: "wrong" };
  const forget = remembered(said, picture, badge);
  const revert = () => {
    forget();
    if (findings) draw();
  };
  // An uncertain picture is listed for one doubtful box, which need not be the one that a search would give.
  const reply = uncertain
    ? change("label", { picture, box: boxes[0], [right ? "concept" : "is_not"]: words[0] }, { revert })
    : change("mark", { search: text, picture, right, word }, { revert });
  draw();
  withToast("Learning…", async () => `${fileName(picture)}: ${(await reply).summary}`);
}

onSubmit($("search-form"), (button) => {
  const text = $("search-text").value.trim();
  if (text) start({ text, uncertain: button === $("uncertain") });
  else status.advise("Type what to look for first.");
});
$("catch-up").onclick = () => refresh();
$("like").onclick = () => choosePicture(takePicture);
$("more-found").onclick = async () => {
  const last = findings.pictures.at(-1).picture;
  await find({ ...search, limit: search.limit + 2 * PAGE });
  grid.step(last, 1);
};
$("download-found").onclick = () => {
  const files = [
    { label: `The ${counted(findings.pictures.length, "picture")} shown`, hint: "CSV", name: "found.csv" },
    { label: "All from 50% up", hint: "CSV", name: "found.csv", query: { limit: undefined, threshold: LIKELY } },
  ];
  offerFiles("Download the results", search.uncertain ? files.slice(0, 1) : files, ({ name, query }) =>
    download(name, "POST", "find", { body: { ...search, ...query, format: "csv" } }),
  );
};
