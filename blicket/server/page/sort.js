// Reviewing a sorting class by class. A move or a confirmation is a lesson, after which the folder is sorted again.

import { download, get, post, server } from "./api.js";
import { change, remembered } from "./changes.js";
import { chooseClass, MOST_CLASSES, nameOf } from "./classes.js";
import { $, counted, fileName, fill, h, number, onSubmit, skippedFiles } from "./dom.js";
import { menuItem, offerFiles, Status, withToast } from "./feedback.js";
import { Grid } from "./grid.js";

const PAGE = 48;
const SUGGESTIONS = 1000;
const DRAGGED = "application/x-blicket-selection";

const status = new Status($("sort-status"));
const selected = new Set();
const decided = new Map(); // by picture: the {concept} that the user gave it, which is `pending` until the next sorting
let folders = [];
let indexed = new Set();
let offered; // the folder whose subfolders are suggested
let wanted, query, sorting; // the last request, and the request and reply that are on the screen
let classes; // the rows of each, in the order of review
let current, limit, anchor;
let isSorting = false;
let isOutdated = false;

/** An action on a selected picture is for the whole selection. */
const targets = (item, { alone } = {}) => (!alone && selected.has(item.picture) ? selection() : [item]);
const selection = () => grid.items.filter((item) => selected.has(item.picture));

const grid = new Grid($("members"), {
  actions: [
    {
      name: "right",
      label: "Confirm",
      key: "c",
      icon: "right",
      advances: true,
      run: (...given) => move(targets(...given), current),
    },
    { name: "move", label: "Move", key: "m", icon: "move", run: (...given) => askWhere(targets(...given)) },
    {
      name: "wrong",
      label: "None of these",
      key: "n",
      enabled: () => current !== null,
      run: (...given) => move(targets(...given), null),
    },
    { name: "select", label: "Select", key: " ", run: (item) => select([item.picture], !selected.has(item.picture)) },
  ],
  decorate(tile, picture) {
    if (server.read_only) return;
    const onclick = (event) => select(event.shiftKey ? range(picture) : [picture], event.target.checked);
    tile.prepend(h("input", { type: "checkbox", tabindex: -1, "aria-label": `Select ${fileName(picture)}`, onclick }));
    tile.draggable = true;
    tile.ondragstart = (event) => {
      if (!selected.has(picture)) selected.clear();
      select([picture], true);
      event.dataTransfer.setData(DRAGGED, "1");
    };
  },
});

export async function show(subject) {
  const indexes = await get("indexes").catch(() => []);
  const chosen = subject?.folder ?? folders[$("sort-folder").selectedIndex];
  indexed = new Set(indexes.map((index) => index.folder));
  folders = [...new Set([...indexed, ...server.folders])];
  const names = folders.map(fileName);
  const title = (folder) => (names.filter((name) => name === fileName(folder)).length > 1 ? folder : fileName(folder));
  fill(
    $("sort-folder"),
    folders.map((folder) => h("option", { selected: folder === chosen }, title(folder))),
  );
  if (subject) $("subfolder").value = "";
  offerSubfolders();
  if (!folders.length) status.advise("There is no folder to sort. Add one under Folders first.");
  else if (!wanted) status.clear();
  if (!subject) return;
  status.clear();
  wanted = undefined;
  $("sorting").hidden = $("download-sorting").hidden = true;
  $("sort-empty").hidden = false;
  $("among").focus();
}

/** The path of a subfolder of the chosen folder. A full path stands for itself. */
function pathOf(subfolder) {
  if (/^([\\/]|[A-Za-z]:[\\/])/.test(subfolder)) return subfolder;
  return [folders[$("sort-folder").selectedIndex], subfolder].filter(Boolean).join("/");
}

/** Suggest the folders that may follow the last slash of what was typed. */
async function offerSubfolders() {
  const parent = $("subfolder").value.replace(/[^\\/]*$/, "");
  const path = pathOf(parent);
  if (!folders.length || path === offered) return;
  offered = path;
  const listing = await get("folders", { path }).catch(() => ({ folders: [] }));
  if (path !== offered) return;
  fill(
    $("subfolder-names"),
    listing.folders.slice(0, SUGGESTIONS).map((folder) => h("option", { value: parent + fileName(folder) })),
  );
}

/** Sorting thousands takes seconds, so quick changes share one. */
export async function refresh() {
  isOutdated = true;
  if (!wanted || isSorting) return;
  isSorting = true;
  while (isOutdated && wanted) {
    isOutdated = false;
    await sort(wanted);
  }
  isSorting = false;
}

async function sort(request) {
  wanted = request;
  const stored = [...decided.values()].filter((decision) => decision.isStored);
  const label = [...indexed].some((folder) => `${request.folder}/`.startsWith(`${folder}/`))
    ? "Sorting…"
    : "Sorting… This folder has no index, so each picture is read first.";
  const reply = await status.run(label, (signal) => post("classify", request, signal));
  if (wanted !== request) return;
  $("sorting").hidden = $("download-sorting").hidden = !reply && query !== request;
  if (!reply) return;
  for (const decision of stored) decision.pending = false;
  const isNew = query !== request;
  [query, sorting] = [request, reply];
  $("sort-empty").hidden = true;
  fill($("sort-notes"), skippedFiles(reply.broken, "could not be read"));
  group();
  if (isNew || !classes.has(current)) open([...classes.keys()].find((concept) => classes.get(concept).length) ?? null);
  else draw();
}

function group() {
  const rows = sorting.rows.map((row) => {
    const decision = decided.get(row.picture);
    const concept = decision?.pending ? decision.concept : row.concept;
    const probability = concept === row.concept ? row.probability : undefined;
    return {
      ...row,
      concept,
      probability,
      boxes: row.box ? [row.box] : [],
      badge: decision && badge(decision, concept),
    };
  });
  const isSettled = (row) => row.badge?.tone === "right";
  rows.sort((a, b) => isSettled(a) - isSettled(b) || (a.probability ?? 1) - (b.probability ?? 1));
  const names = new Set([...sorting.concepts, ...rows.map((row) => row.concept).filter(Boolean)]);
  classes = new Map([...[...names].sort((a, b) => a.localeCompare(b)), null].map((concept) => [concept, []]));
  for (const row of rows) classes.get(row.concept).push(row);
}

function badge(decision, concept) {
  const agrees = nameOf(decision.concept).toLowerCase() === nameOf(concept).toLowerCase();
  return agrees
    ? { text: decision.verb, tone: "right" }
    : { text: `you said ${nameOf(decision.concept)}`, tone: "doubt" };
}

function open(concept) {
  [current, limit] = [concept, PAGE];
  selected.clear();
  draw();
}

function draw() {
  const hadFocus = $("sorting").contains(document.activeElement);
  const focused = [...$("classes").querySelectorAll("button")].indexOf(document.activeElement);
  const rows = classes.get(current) ?? [];
  const inUse = [...classes].filter(
    ([concept, members]) => members.length || concept === current || classes.size <= MOST_CLASSES,
  );
  fill($("classes"), inUse.map(classItem));
  $("classes").querySelectorAll("button")[focused]?.focus();
  fill($("class-name"), nameOf(current));
  $("more-members").hidden = rows.length <= limit;
  grid.show(rows.slice(0, limit));
  for (const picture of selected) if (!grid.item(picture)) selected.delete(picture);
  drawSelection();
  if (hadFocus && !$("sorting").contains(document.activeElement)) $("classes").querySelector("[aria-current]")?.focus();
}

function classItem([concept, rows]) {
  const item = menuItem(() => open(concept), nameOf(concept), number(rows.length));
  item.firstChild.ariaCurrent = concept === current ? "true" : null;
  item.ondragover = (event) => event.dataTransfer.types.includes(DRAGGED) && event.preventDefault();
  item.ondrop = (event) => event.dataTransfer.types.includes(DRAGGED) && move(selection(), concept);
  return item;
}

function select(pictures, isSelected) {
  for (const picture of pictures) selected[isSelected ? "add" : "delete"](picture);
  anchor = pictures.at(-1);
  drawSelection();
}

/** From the picture that was last selected to this one. */
function range(picture) {
  const pictures = grid.items.map((item) => item.picture);
  const ends = [pictures.includes(anchor) ? anchor : picture, picture].map((end) => pictures.indexOf(end));
  return pictures.slice(Math.min(...ends), Math.max(...ends) + 1);
}

function drawSelection() {
  const size = classes.get(current)?.length ?? 0;
  for (const { picture } of grid.items) {
    const box = grid.element(picture).querySelector("input");
    if (box) box.checked = selected.has(picture);
  }
  const all = size ? `${counted(size, "picture")}, the doubtful first` : "No pictures";
  fill($("class-size"), selected.size ? `${number(selected.size)} of ${number(size)} selected` : all);
  fill($("select-all"), selected.size ? "Select none" : "Select all shown").disabled = !size;
  $("confirm").ariaDisabled = $("move").ariaDisabled = !selected.size;
}

/** Gives false if the user thinks better of it. */
async function askWhere(rows) {
  const concept = await chooseClass(`Move ${counted(rows.length, "picture")} to`, [...classes.keys()], current);
  if (concept === undefined) return false;
  move(rows, concept);
}

function labelOf({ picture, box, concept: before }, concept) {
  if (concept === null) return { picture, is_not: sorting.concepts };
  return { picture, box, concept, is_not: before === concept ? null : before };
}

/** Moving pictures to their own class confirms them. */
function move(rows, concept) {
  if (!rows.length) return;
  const verb = concept === current ? "confirmed" : "moved";
  const labels = rows.map((row) => labelOf(row, concept));
  const decision = { concept, verb, pending: true };
  const forgets = rows.map((row) => remembered(decided, row.picture, decision));
  const [request, { among }] = [query, query];
  const setAmong = (names) => {
    request.among = names;
    if (request === query) $("among").value = names.join(", ");
  };
  const isAdded = among && !classes.has(concept);
  if (isAdded) setAmong([...among, concept]);
  const redraw = () => {
    group();
    draw();
  };
  const stored = ({ examples }) =>
    Object.assign(decision, { isStored: true, concept: Object.keys(examples)[0] ?? concept });
  const revert = () => {
    for (const forget of forgets) forget();
    if (isAdded) setAmong(among);
    redraw();
  };
  const reply = change("labels", { labels }, { stored, revert });
  for (const row of rows) selected.delete(row.picture);
  redraw();
  const what = counted(rows.length, "picture");
  withToast("Learning…", async () => {
    const { skipped } = await reply;
    const done = verb === "moved" ? `Moved ${what} to ${nameOf(concept)}.` : `Confirmed ${what} as ${nameOf(concept)}.`;
    return skipped.length ? skipped.map((file) => file.reason).join("\n") : done;
  });
}

onSubmit($("sort-form"), async () => {
  const among = $("among")
    .value.split(",")
    .map((name) => name.trim())
    .filter(Boolean);
  const ownWords = among.length ? null : await get("concepts", { taught: true }).catch(() => null);
  if (ownWords?.length === 0)
    return status.advise("No word has been taught yet, so name the classes, with commas between them.");
  const request = { folder: pathOf($("subfolder").value.trim()), among: among.length ? among : undefined };
  if (String(request.among) !== String(query?.among)) decided.clear(); // they were about other classes
  sort(request);
});
$("subfolder").oninput = offerSubfolders;
$("sort-folder").onchange = () => {
  $("subfolder").value = "";
  offerSubfolders();
};
$("select-all").onclick = () =>
  select(
    grid.items.map((item) => item.picture),
    !selected.size,
  );
$("confirm").onclick = () => move(selection(), current);
$("move").onclick = () => selected.size && askWhere(selection());
$("more-members").onclick = () => {
  const last = grid.items.at(-1).picture;
  limit += PAGE;
  draw();
  grid.step(last, 1);
};
$("download-sorting").onclick = () => {
  const files = [
    { label: "A table", hint: "CSV", name: "sorted.csv", format: "csv" },
    { label: "Annotations", hint: "COCO", name: "sorted.json", format: "coco" },
  ];
  offerFiles("Download the sorting", files, ({ name, format }) =>
    download(name, "POST", "classify", { body: { ...query, format } }),
  );
};
