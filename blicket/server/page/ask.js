// Asking, and showing the explanation page that the server renders.

import { post, request } from "./api.js";
import { $, counted, fill, h, note, onSubmit, pictureName } from "./dom.js";
import { Status } from "./feedback.js";
import { Grid } from "./grid.js";
import { choosePicture, LARGE, Picture } from "./pictures.js";

const PAGE = 48;
const FLUSH = ".blicket { max-width: none; padding: 0; font: inherit; }";

const status = new Status($("ask-status"));
const grid = new Grid($("answer-pictures"));
const shadow = $("explanation").attachShadow({ mode: "open" }); // so that its style and the page's leave each other alone
let picture, asked;
let listed = [];

export function show(subject) {
  if (subject) takePicture(subject.picture);
  $("question").focus();
}

export const refresh = () => asked && ask(asked);

export async function takePicture(given) {
  status.clear();
  [picture, asked] = [given, undefined];
  fill($("ask-preview"));
  fill($("answer-text"));
  fill($("ask-name"), given && pictureName(given));
  $("answer").hidden = true;
  $("ask-subject").hidden = !given;
  $("ask-empty").hidden = Boolean(given);
  $("question").focus();
  if (!given) return;
  const scene = await status.run("Looking for objects…", (signal) =>
    post("see", { picture: given, side: LARGE }, signal),
  );
  if (scene) fill($("ask-preview"), Picture.ofScene(scene, pictureName(given)).setBoxes(scene.boxes).element);
}

async function ask(question) {
  asked = question;
  const body = { question, picture };
  const reply = await status.run("Thinking…", async (signal) => {
    $("answer").classList.add("outdated");
    // Without a picture, the answer may be a list of files, which are shown as pictures.
    const answer = picture ? null : await post("ask", body, signal);
    return { answer, html: await (await request("POST", "explain", { body, signal })).text() };
  });
  if (asked !== question) return;
  $("answer").hidden = !reply;
  if (!reply) return fill($("answer-text"));
  $("answer").classList.remove("outdated");
  $("ask-empty").hidden = true;
  fill($("ask-preview"));
  adopt(reply.html);
  fill(shadow.querySelector(".question"), question); // an answer about the index does not keep it
  const { value, notes = [] } = reply.answer ?? {};
  listed = Array.isArray(value) && value.every(isPath) ? value : [];
  if (listed.length) fill(shadow.querySelector(".answer b"), counted(listed.length, "picture"));
  const meaning = listed.length > 0 && h("p.aside", null, "The probability is that just these match, and no others.");
  fill(
    $("answer-notes"),
    notes.map((text) => note(text)),
    meaning,
  );
  fill($("answer-text"), shadow.querySelector(".answer").textContent);
  showPictures(PAGE);
}

const isPath = (value) => /^(\/|[A-Z]:\\|\\\\)/.test(value);

/** The server has escaped all data in this page. Its style is cut out first, since even a parser may not see an inline one. */
function adopt(html) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(html.slice(html.indexOf("<style>") + "<style>".length, html.indexOf("</style>")) + FLUSH);
  const page = new DOMParser().parseFromString(html.slice(html.indexOf("</style>")), "text/html");
  shadow.adoptedStyleSheets = [sheet];
  shadow.replaceChildren(page.querySelector(".blicket"));
}

function showPictures(count) {
  grid.show(listed.slice(0, count).map((path) => ({ picture: path, boxes: [] })));
  $("more-answer").hidden = listed.length <= count;
}

onSubmit($("ask-form"), () => ask($("question").value));
$("ask-choose").onclick = () => choosePicture(takePicture);
$("ask-clear").onclick = () => {
  takePicture();
  if ($("question").value.trim()) ask($("question").value);
};
$("more-answer").onclick = () => {
  const last = grid.items.at(-1).picture;
  showPictures(grid.items.length + PAGE);
  grid.step(last, 1);
};
