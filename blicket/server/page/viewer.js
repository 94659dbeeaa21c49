// The large view of a grid's pictures, with the grid's own actions and keys.

import { $, fileName, fill, h, icon, percent, shortcut } from "./dom.js";
import { LARGE, Picture } from "./pictures.js";
import { go } from "./screens.js";

const viewer = $("viewer");
let grid, pictures, place, item;

/** It goes through the pictures in the order that they have now, however the ranking changes behind it. */
export function openViewer(source, picture) {
  grid = source;
  pictures = [...source.items];
  fill($("viewer-actions"), grid.actions.filter((action) => action.icon).map(actionButton));
  viewer.showModal();
  show(pictures.findIndex((one) => one.picture === picture));
}

function show(wanted) {
  if (!pictures[wanted]) return;
  place = wanted;
  item = grid.item(pictures[place].picture) ?? pictures[place];
  const name = fileName(item.picture);
  const facts = [
    `${place + 1} of ${pictures.length}`,
    item.probability !== undefined && percent(item.probability),
    item.badge?.text,
  ];
  fill($("viewer-name"), name).title = item.picture;
  fill($("viewer-caption"), facts.filter(Boolean).join(" · "));
  fill(
    $("viewer-picture"),
    Picture.ofFile(item.picture, LARGE, name).setBoxes(item.boxes, item.box_probabilities).element,
  );
  $("viewer-previous").ariaDisabled = place === 0;
  $("viewer-next").ariaDisabled = place === pictures.length - 1;
}

async function act(action) {
  if ((await action.run(item, { alone: true })) === false) return;
  if (place + 1 < pictures.length) show(place + 1);
  else viewer.close();
}

function leaveFor(screen, argument) {
  grid = null;
  viewer.close();
  go(screen, argument);
}

function actionButton(action) {
  const key = h("kbd", { "aria-hidden": "true" }, action.key.toUpperCase());
  return h(`button.${action.name}`, { onclick: () => act(action) }, icon(action.icon), action.label, key);
}

viewer.addEventListener("keydown", (event) => {
  const key = shortcut(event);
  const action = grid.actions.find((one) => one.key === key && one.key !== " ");
  if (key === "ArrowLeft" || key === "ArrowRight") show(place + (key === "ArrowLeft" ? -1 : 1));
  else if (action) act(action);
  else return;
  event.preventDefault();
});
viewer.addEventListener("close", () => {
  document.body.append($("announcement"));
  if (!viewer.open) grid?.focus(grid.item(item.picture)?.picture);
});
$("viewer-previous").onclick = () => show(place - 1);
$("viewer-next").onclick = () => show(place + 1);
$("viewer-close").onclick = () => viewer.close();
$("viewer-like").onclick = () => leaveFor("search", { like: item.picture, box: item.boxes[0] });
$("viewer-ask").onclick = () => leaveFor("ask", { picture: item.picture });
$("viewer-teach").onclick = () => leaveFor("teach", { picture: item.picture, box: item.boxes[0] });
