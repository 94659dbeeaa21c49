// Walking through the folders that the server may read.

import { get, server } from "./api.js";
import { $, counted, fileName, fill, h, icon, onSubmit } from "./dom.js";
import { menuItem, Status } from "./feedback.js";

const MOST = 500; // subfolders in the list. Any other can be typed

const status = new Status($("browser-status"));
let trail; // the folders that were opened on the way here. Empty at the list of the served ones

export function browse() {
  $("browser").hidden = !server.folders.length;
  $("none-served").hidden = server.folders.length > 0;
  open(trail ?? (server.folders.length === 1 ? server.folders : []));
}

async function open(wanted) {
  const path = wanted.at(-1);
  const listing = path
    ? await status.run("Opening…", (signal) => get("folders", { path }, signal))
    : { folders: server.folders };
  if (!listing) return;
  trail = wanted;
  const hadFocus = $("subfolders").contains(document.activeElement);
  const canGoBack = trail.length > 0 && !(server.folders.length === 1 && listing.path === server.folders[0]);
  const back = () => open(trail.length === 1 && server.folders.length === 1 ? server.folders : trail.slice(0, -1));
  const entry = (folder) =>
    menuItem(() => open([...trail, folder]), [icon("folder"), path ? fileName(folder) : folder]);
  fill(
    $("subfolders"),
    canGoBack && menuItem(back, [icon("previous"), "Back"]),
    listing.folders.slice(0, MOST).map(entry),
    listing.folders.length > MOST &&
      h(
        "li.aside",
        null,
        `There are ${counted(listing.folders.length - MOST, "more folder")}. Type a path to open one.`,
      ),
  );
  $("path").value = listing.path ?? "";
  $("chosen-folder").hidden = !path;
  if (path) fill($("folder-size"), size(listing));
  if (hadFocus) $("subfolders").querySelector("button")?.focus();
}

function size({ pictures, folders }) {
  const parts = [
    pictures > 0 && counted(pictures, "picture"),
    folders.length > 0 && counted(folders.length, "subfolder"),
  ];
  return parts.filter(Boolean).join(" and ") || "No pictures";
}

onSubmit($("path-form"), () => open($("path").value ? [...(trail ?? []), $("path").value] : []));
