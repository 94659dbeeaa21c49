// A grid of pictures. It keeps each picture's tile from ranking to ranking, and is one stop for the Tab key.

import { server } from "./api.js";
import { fileName, fill, h, icon, percent, shortcut } from "./dom.js";
import { LIKELY, Picture, SMALL } from "./pictures.js";
import { openViewer } from "./viewer.js";

const MOVE_MS = 250;
// Labels hide much of a small picture, so only a few unsure boxes have them. The large view has them all.
const MOST_LABELS = 3;
const SURE = 0.9;

/**
 * An item is {picture, probability?, boxes, box_probabilities?, badge?: {text, tone}}.
 * An action is {name, label, key, run(item), enabled?()}, and has a button on each tile if it has an `icon`.
 */
export class Grid {
  items = [];
  #tiles = new Map();
  #current;

  /** `decorate(element, picture)` may add to each new tile. */
  constructor(list, { actions = [], decorate } = {}) {
    Object.assign(this, { list, decorate, allActions: actions });
    list.addEventListener("keydown", (event) => this.#onKey(event));
    list.addEventListener("focusin", (event) => this.#setCurrent(this.#pictureAt(event.target)));
  }

  get actions() {
    return server.read_only ? [] : this.allActions.filter((action) => action.enabled?.() ?? true);
  }

  item(picture) {
    return this.items.find((item) => item.picture === picture);
  }

  element(picture) {
    return this.#tiles.get(picture)?.element;
  }

  /** Show these items. The focus stays with its picture, or else at its place. */
  show(items) {
    const focused = this.list.contains(document.activeElement) && document.activeElement;
    const place = Math.max(0, this.#placeOf(this.#current));
    const before = new Map(
      [...this.list.children].map((element) => [element, [element.offsetLeft, element.offsetTop]]),
    );
    const tiles = new Map(items.map(({ picture }) => [picture, this.#tiles.get(picture) ?? this.#tile(picture)]));
    for (const [picture, tile] of this.#tiles) if (!tiles.has(picture)) tile.element.remove();
    [this.items, this.#tiles] = [items, tiles];
    items.forEach((item, index) => {
      const { element } = this.#update(item);
      if (this.list.children[index] !== element) this.list.insertBefore(element, this.list.children[index] ?? null);
    });
    this.#setCurrent(tiles.has(this.#current) ? this.#current : items[Math.min(place, items.length - 1)]?.picture);
    if (focused) {
      const target = focused.isConnected ? focused : tiles.get(this.#current)?.opener;
      target?.focus({ preventScroll: !target.matches(".opener") || !this.list.classList.contains("by-keys") });
    }
    this.#animate(before);
  }

  focus(picture = this.#current) {
    this.#tiles.get(picture)?.opener.focus();
  }

  /** Focus the picture that is so many places on, if there is one. */
  step(picture, places) {
    const item = this.items[this.#placeOf(picture) + places];
    if (item) this.focus(item.picture);
  }

  #tile(picture) {
    const name = fileName(picture);
    const view = Picture.ofFile(picture, SMALL);
    const opener = h("button.opener", { tabindex: -1, onclick: () => openViewer(this, picture) }, view.element);
    const [score, badge] = [h("b.score"), h("span.badge")];
    const buttons = this.allActions
      .filter((action) => action.icon)
      .map((action) => {
        const onclick = ({ detail }) => detail < 2 && action.run(this.item(picture)); // a double click would hit the next picture too
        const labels = {
          "aria-label": `${action.label}: ${name}`,
          title: `${action.label} (${action.key.toUpperCase()})`,
        };
        return [action, h(`button.quiet.${action.name}`, { tabindex: -1, onclick, ...labels }, icon(action.icon))];
      });
    const caption = h(
      "div.caption",
      null,
      score,
      h("span.file", { title: picture }, name),
      buttons.map(([, button]) => button),
    );
    const element = h(
      "li.tile",
      { onpointerdown: () => this.list.classList.remove("by-keys") },
      opener,
      badge,
      caption,
    );
    this.decorate?.(element, picture);
    return { element, view, opener, score, badge, buttons };
  }

  #update(item) {
    const tile = this.#tiles.get(item.picture);
    const chance = item.probability === undefined ? "" : percent(item.probability);
    const isLabelled = item.boxes.length > 1 && item.boxes.length <= MOST_LABELS;
    const labels = item.box_probabilities?.map((probability) =>
      isLabelled && probability < SURE ? probability : undefined,
    );
    tile.view.setBoxes(item.boxes, labels);
    tile.opener.ariaLabel = [fileName(item.picture), chance, item.badge?.text].filter(Boolean).join(", ");
    tile.element.classList.toggle("doubtful", item.probability < LIKELY);
    tile.element.dataset.tone = item.badge?.tone ?? "";
    fill(tile.score, chance);
    fill(tile.badge, item.badge?.text);
    const { actions } = this;
    for (const [action, button] of tile.buttons) button.hidden = !actions.includes(action);
    return tile;
  }

  #animate(before) {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    const moves = [...before].map(([element, [x, y]]) => [element, x - element.offsetLeft, y - element.offsetTop]);
    for (const [element, x, y] of moves) {
      if (element.isConnected && (x || y))
        element.animate({ translate: [`${x}px ${y}px`, "0 0"] }, { duration: MOVE_MS, easing: "ease-out" });
    }
  }

  #setCurrent(picture) {
    for (const [which, tabIndex] of [
      [this.#current, -1],
      [picture, 0],
    ]) {
      for (const control of this.element(which)?.querySelectorAll("button, input") ?? []) control.tabIndex = tabIndex;
    }
    this.#current = picture;
  }

  #placeOf(picture) {
    return this.items.findIndex((item) => item.picture === picture);
  }

  #pictureAt(target) {
    return this.items.find(({ picture }) => this.element(picture).contains(target))?.picture;
  }

  #onKey(event) {
    const [key, picture] = [shortcut(event), this.#current];
    const columns = getComputedStyle(this.list).gridTemplateColumns.split(" ").length;
    const place = this.#placeOf(picture);
    const steps = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -columns,
      ArrowDown: columns,
      Home: -place,
      End: this.items.length - 1 - place,
    };
    const isButtonPress = key === " " && event.target.matches(".caption button");
    const action = !isButtonPress && this.actions.find((one) => one.key === key);
    this.list.classList.add("by-keys");
    if (!(key in steps) && !action) return;
    event.preventDefault();
    if (!action) return this.step(picture, steps[key]);
    if (action.advances) this.step(picture, 1); // now, so that the next key is not for a picture that has just moved in
    action.run(this.item(picture));
  }
}
