// Changing the knowledge base, and taking changes back.

import { get, post, server } from "./api.js";
import { $, fill } from "./dom.js";
import { confirm, toast, withToast } from "./feedback.js";
import { refreshScreens } from "./screens.js";

const LOOK_BACK = 200; // events, among which the last change is sought
const CHANGES = {
  taught: "the lesson:",
  imported: "the import of",
  forgotten: "the forgetting of",
  renamed: "the renaming:",
  merged: "the merge of",
  relearned: "the relearning:",
};

let queue = Promise.resolve();
let newest = 0; // the highest number of an event that was seen
const reverts = new Map(); // by event number: what takes a change of ours off the screen again

/**
 * Send a change once those before it are done, so that they are stored in the order of the clicks.
 * `stored` is given the reply before the screens are refreshed. `revert` is called if it fails or is undone.
 */
export function change(path, body, { stored, revert } = {}) {
  const reply = queue.then(() => post(path, body));
  const follow = async (result) => {
    stored?.(result);
    refreshScreens();
    const before = newest;
    await lastChange();
    if (newest > before) reverts.set(newest, revert); // a repeated lesson makes no event
  };
  queue = reply.then(follow, revert).catch(() => {}); // the caller reports a refusal
  return reply;
}

export const isUndoable = (event) => !["undone", "bundled"].includes(event.kind);

/** The newest event that undo would take back, which is also shown beside the button. */
export async function lastChange() {
  const event = (await get("history", { limit: LOOK_BACK })).findLast(isUndoable);
  newest = Math.max(newest, event?.number ?? 0);
  fill($("last-change"), event ? `${event.kind}: ${event.text}` : "Nothing to undo");
  return event;
}

export async function undo() {
  if (server.read_only) return;
  await queue;
  let event;
  try {
    event = await lastChange(); // another client may have changed something since
  } catch (error) {
    return toast(error.message, { failed: true });
  }
  if (!event) return toast("There is nothing to undo.");
  if (!(await confirm("Take back the last change?", `${event.kind}: ${event.text}`, "Undo"))) return;
  await withToast("Undoing…", async () => {
    const events = await post("undo");
    for (const undone of events) reverts.get(undone.number)?.();
    refreshScreens();
    await lastChange();
    const [{ kind, text }, ...others] = events;
    return `Took back ${CHANGES[kind]} ${text}${others.length ? ` (and ${others.length} more with it)` : ""}`;
  });
}

/** Remember something that the user said of a picture. Gives the function that restores what was there before. */
export function remembered(map, key, value) {
  const before = map.get(key);
  map.delete(key);
  map.set(key, value);
  return () => (before === undefined ? map.delete(key) : map.set(key, before));
}
