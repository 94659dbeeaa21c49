// Teaching: naming a box in a picture, or a lesson in words.

import { get, post } from "./api.js";
import { change } from "./changes.js";
import { $, counted, fill, h, onSubmit, pictureName } from "./dom.js";
import { Status } from "./feedback.js";
import { choosePicture, LARGE } from "./pictures.js";
import { go } from "./screens.js";
import { Stage } from "./stage.js";

const SUGGESTIONS = 1000;

const status = new Status($("teach-status"));
let picture, stage;
let isTeaching = false;

export function show(subject) {
  if (subject) takePicture(subject.picture, subject.box);
  refresh();
}

export async function refresh() {
  const words = await get("concepts", { taught: true }).catch(() => []);
  fill(
    $("own-words"),
    words.slice(0, SUGGESTIONS).map(({ name }) => h("option", { value: name })),
  );
}

export async function takePicture(given, box) {
  setPicture(); // so that nothing is taught from the old one while the new one loads
  const scene = await status.run("Looking for objects…", (signal) =>
    post("see", { picture: given, side: LARGE }, signal),
  );
  if (!scene) return;
  setPicture(given, new Stage(scene, pictureName(given), box, chosen));
  fill(
    $("stage-help"),
    `${pictureName(given)}, with ${counted(scene.boxes.length, "object")}. Click a box, or drag to draw one.`,
  );
  $("name").focus({ preventScroll: true });
}

function setPicture(given, itsStage) {
  [picture, stage] = [given, itsStage];
  fill($("stage"), stage?.element);
  fill($("learned"));
  $("teach-empty").hidden = Boolean(stage);
  $("teach-picture").hidden = $("name-form").hidden = $("box-alone-label").hidden = !stage;
  $("box-alone").checked = false;
  $("lesson").placeholder = stage ? "This is a wug. A wug is a kind of bird." : "A wug is a kind of bird.";
}

function chosen() {
  $("box-alone").checked = true;
  $("name").focus();
}

/** Gives whether it was learned. */
async function teach(path, body, word) {
  if (isTeaching) return false;
  isTeaching = true;
  fill($("learned"));
  const send = (lesson) => change(path, lesson, { revert: () => fill($("learned")) });
  const withoutPicture = (error) =>
    error.kind === "needless_picture" ? send({ text: body.text }) : Promise.reject(error);
  const reply = await status.run("Learning…", () => send(body).catch(withoutPicture));
  isTeaching = false;
  if (!reply) return false;
  word ??= reply.learned.find((example) => example.anchor == null)?.name;
  const search = word && h("button", { onclick: () => go("search", { text: word }) }, `Search for “${word}”`);
  fill($("learned"), h("div.weakness.slight.stack", null, h("div.detail", null, reply.summary), search));
  return true;
}

onSubmit($("name-form"), (button) => {
  const name = $("name").value.trim();
  teach("label", { picture, box: stage.box, [button === $("is-not") ? "is_not" : "concept"]: name }, name);
});
onSubmit($("lesson-form"), async () => {
  const boxes = $("box-alone").checked && stage.box ? [stage.box] : undefined;
  if (await teach("teach", { text: $("lesson").value, pictures: picture && [picture], boxes })) $("lesson").value = "";
});
$("lesson").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("lesson-form").requestSubmit();
};
$("teach-choose").onclick = $("teach-another").onclick = () => choosePicture(takePicture);
$("teach-clear").onclick = () => {
  setPicture();
  $("teach-choose").focus();
};
$("draw").onclick = () => {
  stage.draw();
  fill(
    $("stage-help"),
    "Arrow keys move the box, and with Shift they resize it. Then press Enter. Or drag over the picture.",
  );
};
$("like-box").onclick = () => go("search", { like: picture, box: stage.box });
