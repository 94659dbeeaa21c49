// Starting the page: the token, the connection, and what works on every screen.

import { connection, get, hasToken, server, setToken } from "./api.js";
import * as ask from "./ask.js";
import { lastChange, undo } from "./changes.js";
import { $, fileName, fill, onSubmit, shortcut } from "./dom.js";
import { toast } from "./feedback.js";
import * as folders from "./folders.js";
import * as events from "./history.js";
import { currentScreen, go, refreshScreens, screens } from "./screens.js";
import * as search from "./search.js";
import * as sort from "./sort.js";
import * as teach from "./teach.js";
import * as words from "./words.js";

const RETRY_MS = 2000;

Object.assign(screens, { folders, search, teach, ask, sort, words, history: events });
let retry;

async function connect() {
  if (location.hash.startsWith("#token=")) {
    setToken(location.hash);
    history.replaceState(null, "", location.pathname);
  }
  if (!hasToken()) return askForToken();
  try {
    Object.assign(server, await get("status"));
  } catch (error) {
    if (error.kind !== "gone" && $("gate").hidden) toast(error.message, { failed: true });
    return;
  }
  const indexes = await get("indexes").catch(() => []);
  const wasShown = !$("app").hidden;
  document.body.classList.toggle("read-only", server.read_only);
  fill($("about"), `${fileName(server.kb)} · ${fileName(server.model)}`);
  $("read-only").hidden = !server.read_only;
  $("gate").hidden = true;
  $("app").hidden = false;
  if (!screenInAddress())
    history.replaceState(null, "", indexes.some((index) => index.searchable) ? "#search" : "#folders");
  await folders.watchJobs();
  if (currentScreen()) refreshScreens();
  if (!wasShown || currentScreen() !== screens[screenInAddress()]) go(screenInAddress());
  lastChange().catch(() => {});
}

function screenInAddress() {
  const name = location.hash.slice(1);
  return Object.hasOwn(screens, name) && !(name === "teach" && server.read_only) ? name : undefined;
}

function askForToken() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  fill(
    $("gate-title"),
    hasToken() ? "The token is wrong, or the server has a new one" : "This page needs the server’s token",
  );
  $("app").hidden = $("gone").hidden = true;
  $("gate").hidden = false;
  $("token").select();
}

/** A dropped or pasted picture goes to the screen in view, if that takes one. */
function takePicture(file) {
  if ($("app").hidden || document.querySelector("dialog[open]")) return;
  if (currentScreen().takePicture) currentScreen().takePicture(file);
  else go(server.read_only ? "ask" : "teach", { picture: file });
}

connection.addEventListener("refused", askForToken);
connection.addEventListener("reached", () => ($("gone").hidden = true));
connection.addEventListener("gone", () => {
  $("gone").hidden = false;
  clearTimeout(retry);
  retry = setTimeout(connect, RETRY_MS);
});
onSubmit($("gate"), () => {
  setToken($("token").value.trim());
  connect();
});

addEventListener("hashchange", () => (screenInAddress() && !$("app").hidden ? go(screenInAddress()) : connect()));
addEventListener("keydown", (event) => {
  if ($("app").hidden || document.querySelector("dialog[open]")) return;
  const key = shortcut(event);
  if (key === "u") undo();
  if (key !== "/") return;
  event.preventDefault();
  go("search");
  $("search-text").select();
});
addEventListener("paste", ({ clipboardData: { files, types } }) => {
  const isText = types.includes("text/html") && types.includes("text/plain"); // office programs add a picture of the text
  if (files.length && !isText) takePicture(files[0]);
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  if (event.dataTransfer.items[0].webkitGetAsEntry()?.isDirectory)
    toast("To add a folder, choose “Upload a folder” under Folders.");
  else takePicture(event.dataTransfer.files[0]);
});
$("undo").onclick = undo;

connect();
