// Which screen is shown. Each is a module with `show(arguments)`, and may have `refresh()` and `takePicture(file)`.

import { $ } from "./dom.js";

export const screens = {};

const stale = new Set();
let current;

export const currentScreen = () => screens[current];

export function go(name, argument) {
  if (location.hash !== `#${name}`) history.pushState(null, "", `#${name}`);
  current = name;
  for (const other of Object.keys(screens)) $(`${other}-view`).hidden = other !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  document.title = `${$(`${name}-title`).textContent} · Blicket`;
  $(`${name}-title`).focus();
  if (stale.delete(name) && !argument) screens[name].refresh?.();
  screens[name].show(argument);
}

/** The words or the indexes have changed. The screen in view is refreshed now, and the others when they are shown. */
export function refreshScreens(cause) {
  for (const name of Object.keys(screens)) if (name !== current) stale.add(name);
  return currentScreen()?.refresh?.(cause);
}
