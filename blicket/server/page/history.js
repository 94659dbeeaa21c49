// The list of changes, and the backup.

import { download, get, server } from "./api.js";
import { isUndoable, undo } from "./changes.js";
import { $, fileName, fill, h, icon } from "./dom.js";
import { Status, withToast } from "./feedback.js";

const PAGE = 100;
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

const status = new Status($("history-status"));
let limit = PAGE;

export const show = () => refresh();

export async function refresh() {
  const events = await status.run("Reading the history…", (signal) => get("history", { limit }, signal));
  if (!events) return;
  const last = events.findLast(isUndoable);
  const hadFocus = $("events").contains(document.activeElement);
  fill(
    $("events"),
    events.reverse().map((event) => row(event, event === last)),
  );
  $("more-events").hidden = events.length < limit;
  if (hadFocus) ($("events").querySelector("button") ?? $("history-title")).focus();
}

function row({ kind, text, time }, isLast) {
  return h(
    "li.row",
    null,
    h("span.event-kind", { "data-kind": kind }, kind),
    h("span.grow.detail", null, kind === "bundled" ? `The model “${fileName(text)}”` : text),
    isLast && h("button.changes", { onclick: undo }, icon("undo"), "Undo this"),
    h("time.aside", { datetime: time }, TIME.format(new Date(time))),
  );
}

$("more-events").onclick = () => {
  limit += 5 * PAGE;
  refresh();
};
$("backup").onclick = () => {
  const name = `${fileName(server.kb).replace(/\.kb$/, "")}-${new Date().toISOString().slice(0, 10)}.kb`;
  withToast("Copying…", () => download(name, "GET", "backup").then(() => `Downloaded ${name}.`));
};
