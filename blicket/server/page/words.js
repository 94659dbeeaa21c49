// Browsing the words with their examples, and removing either.

import { download, get } from "./api.js";
import { change } from "./changes.js";
import { $, counted, fileName, fill, h, icon, number, onSubmit } from "./dom.js";
import { confirm, offerFiles, Status, withToast } from "./feedback.js";
import { loadLazily } from "./pictures.js";
import { go } from "./screens.js";
import { Tree } from "./tree.js";

const TYPING_MS = 250;
const PAGE = 120; // examples
const RELATIONS = {
  parents: "A kind of",
  children: "Kinds",
  same_kind: "Same property as",
  parts: "Parts",
  wholes: "A part of",
};
const FORMATS = {
  ttl: "Turtle",
  jsonld: "JSON-LD",
  nt: "N-Triples",
  rdf: "RDF/XML",
  graphml: "GraphML",
  safetensors: "Embeddings",
};

const status = new Status($("words-status"));
const wordStatus = new Status($("word-status"));
const tree = new Tree(
  $("tree"),
  (name) => status.run("Opening…", (signal) => get("concepts/tree", { name, depth: 1 }, signal)),
  describe,
);
let hasChosenFilter = false;
let typing;

export const show = () => refresh();

export async function refresh() {
  const branches = await status.run("Reading the words…", async (signal) => {
    // Until the user decides, their own words are shown if there are any.
    if (!hasChosenFilter) $("only-taught").checked = (await get("concepts", { taught: true }, signal)).length > 0;
    const [search, taught] = [$("word-filter").value.trim() || undefined, $("only-taught").checked];
    return get("concepts/tree", search || taught ? { search, taught } : { depth: 0 }, signal);
  });
  if (!branches) return;
  $("no-words").hidden = branches.length > 0;
  $("vocabulary").hidden = !branches.length;
  const isKept = branches.some(({ concept, hidden }) => concept.iri === tree.chosen || hidden);
  if (!isKept || !tree.chosen)
    tree.chosen = (branches.find(({ concept }) => concept.examples) ?? branches[0])?.concept.iri;
  if (tree.chosen) describe(tree.chosen);
  await tree.show(branches);
}

async function describe(iri) {
  const word = await wordStatus.run("Reading the word…", (signal) => get("concept", { name: iri }, signal));
  if (tree.chosen !== iri) return;
  if (word) draw(word, PAGE);
  else fill($("word"));
}

function draw(word, limit) {
  const { name, iri, shown } = word;
  const hadFocus = $("word").contains(document.activeElement);
  const heading = h("h2.grow", { tabindex: -1 }, name);
  const synonyms = [...new Set(word.labels.map((label) => label.text))].filter((text) => text !== name);
  fill(
    $("word"),
    h(
      "div.row",
      null,
      heading,
      word.role === "concept" &&
        h("button", { onclick: () => go("search", { text: name }) }, icon("search"), "Search for it"),
      forgetButtons(word),
    ),
    h("p.aside", null, origin(word), synonyms.length > 0 && ` Also called ${synonyms.join(", ")}.`),
    word.definition && h("p.verbatim", null, word.definition),
    shown.length > 0 && [
      h("h3.heading", null, "Examples"),
      h(
        "ul.examples",
        null,
        shown.slice(0, limit).map((one) => example(iri, name, one)),
      ),
    ],
    shown.length > limit && h("button.more", { onclick: () => draw(word, limit + PAGE) }, "More examples"),
    Object.keys(RELATIONS).flatMap((relation) =>
      relatives(RELATIONS[relation], word.relatives[relation], word.relative_counts[relation]),
    ),
    relatives("Looks like", word.neighbours),
  );
  if (hadFocus) heading.focus();
}

/** Of a word that the model knows too, the user most likely wants to drop only their own part. */
function forgetButtons(word) {
  const button = (kind, forgetIt, ...label) => h(`${kind}.changes`, { onclick: () => forgetIt(word) }, ...label);
  if (!word.shown.length || !(word.bundled || word.known_by_name))
    return button("button", forgetWord, icon("remove"), "Forget it");
  return [
    button("button", forgetExamples, icon("remove"), "Forget what I taught it"),
    button("button.quiet", forgetWord, "Forget the whole word"),
  ];
}

function origin({ examples, counter_examples, definition, derived, computed, grounded, bundled, sources, role }) {
  const facts = [
    role === "attribute" && "A property, whose values are words.",
    examples + counter_examples > 0 &&
      `Taught from ${counted(examples, "example")}${counter_examples ? ` and ${counted(counter_examples, "counter-example")}` : ""}.`,
    definition && "Defined by other words.",
    derived && "Derived by rules.",
    computed && "Decided by a function.",
    bundled ? "It came with the model." : grounded && !examples && "The model knows it.",
    sources.length > 0 && `Imported from ${sources.map(fileName).join(", ")}.`,
  ];
  return facts.filter(Boolean).join(" ") || "It has no examples yet.";
}

function example(iri, name, { number: id, holds, picture, time, lesson }) {
  const kind = holds ? "example" : "counter-example";
  const source = picture ? fileName(picture) : time.slice(0, 10);
  const image = h("img", { alt: `${holds ? "An" : "A"} ${kind} of ${name}` });
  const onclick = () =>
    forget({ name: iri, [holds ? "example" : "counter_example"]: id }, `Removed the ${kind} from ${source}.`);
  const remove = h(
    "button.changes",
    { onclick, "aria-label": `Remove the ${kind} from ${source}`, title: "Remove" },
    icon("remove"),
  );
  const element = h(
    `li.example${holds ? "" : ".denied"}`,
    { title: lesson },
    image,
    !holds && h("b", null, "is not"),
    h("small", null, source),
    remove,
  );
  loadLazily(element, image, "crop", { number: id, holds });
  return element;
}

function relatives(title, words, count = words.length) {
  if (!words.length) return [];
  const chip = ({ name, iri }) => h("button.kind", { onclick: () => describe((tree.chosen = iri)) }, name);
  const rest = count > words.length && h("span.aside", null, `and ${number(count - words.length)} more`);
  return [h("h3.heading", null, title), h("div.kinds", null, words.map(chip), rest)];
}

async function forgetExamples({ name, iri }) {
  const detail =
    "Its examples, counter-examples and marks are removed. What the model itself knows of it stays, " +
    "and so do the facts about it. Undo brings them back.";
  if (await confirm(`Forget what you taught of “${name}”?`, detail, "Forget what I taught it"))
    await forget({ name: iri, examples: true }, `Forgot the examples of “${name}”.`);
}

async function forgetWord({ name, iri, bundled }) {
  const loss = bundled ? "The model’s own knowledge of it goes too, so searches for it get worse or fail. " : "";
  const detail = `Its examples and its facts are removed. ${loss}What was imported stays. Undo brings it back.`;
  if (await confirm(`Forget “${name}”?`, detail, "Forget it"))
    await forget({ name: iri }, `Forgot “${name}”.`, () => (tree.chosen = undefined));
}

function forget(body, message, stored) {
  return withToast("Forgetting…", () => change("forget", body, { stored }).then(() => message));
}

onSubmit($("words-form"), refresh);
$("word-filter").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(refresh, TYPING_MS);
};
$("only-taught").onchange = () => {
  hasChosenFilter = true;
  refresh();
};
$("download-words").onclick = () => {
  const files = Object.entries(FORMATS).map(([format, label]) => ({
    label,
    format,
    hint: `.${format}`,
    name: `words.${format}`,
  }));
  offerFiles("Download the words", files, ({ name, format }) => download(name, "GET", "export", { query: { format } }));
};
