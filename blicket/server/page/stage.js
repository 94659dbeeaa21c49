// A picture in which one box is chosen: by a click, by dragging, or by keys.

import { h } from "./dom.js";
import { Picture } from "./pictures.js";

const DRAG_PIXELS = 6; // a shorter drag is a click
const STEP = 0.02; // of the picture's side, for each key press
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const area = ([x0, y0, x1, y1]) => (x1 - x0) * (y1 - y0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Stage {
  /** The chosen box. */
  box;
  #own;

  /** `scene` is a reply of POST /see, and `box` is chosen at first. `onChoose` is called when the user has settled on a box. */
  constructor(scene, name, box, onChoose) {
    this.picture = Picture.ofScene(scene, name);
    this.element = this.picture.element;
    this.onChoose = onChoose;
    const bySize = scene.boxes.toSorted((a, b) => area(b) - area(a));
    const buttons = scene.boxes.map((found, place) => {
      const button = this.#button(`Object ${place + 1}`, () => found);
      button.style.zIndex = bySize.indexOf(found) + 1; // a small box can be clicked inside a large one
      return this.picture.place(button, found);
    });
    this.picture.frame.append(...buttons);
    this.picture.frame.addEventListener("pointerdown", (event) => this.#drag(event));
    const first = box
      ? scene.boxes.findIndex((found) => found.every((side, axis) => Math.abs(side - box[axis]) < 1))
      : scene.prominent;
    if (buttons[first]) this.#choose(buttons[first], scene.boxes[first]);
    else if (box) this.#setOwn(box);
  }

  /** Choose a box that need not be one of the detector's. */
  #setOwn(box) {
    if (!this.#own) {
      const button = this.#button("Your box. Arrow keys move it, and with Shift they resize it", () => this.#own.box);
      button.addEventListener("keydown", (event) => this.#nudge(event));
      this.picture.frame.append(button);
      this.#own = { button };
    }
    this.#own.box = box;
    this.#choose(this.picture.place(this.#own.button, box), box);
  }

  /** Start a box for the keys to move, from the chosen one. */
  draw() {
    const [width, height] = this.picture.size;
    this.#setOwn(this.box ?? [0.3 * width, 0.3 * height, 0.7 * width, 0.7 * height]);
    this.#own.button.focus();
  }

  #button(label, box) {
    const onclick = () => {
      this.#choose(button, box());
      this.onChoose();
    };
    const button = h("button.outline", { "aria-label": label, "aria-pressed": "false", onclick });
    return button;
  }

  #choose(button, box) {
    this.box = box;
    for (const other of this.element.querySelectorAll("button")) other.ariaPressed = other === button;
  }

  #drag(down) {
    if (down.button !== 0) return;
    const { frame } = this.picture;
    const [start, listening] = [this.#point(down), new AbortController()];
    let isDrawn = false;
    const move = (event) => {
      const end = this.#point(event);
      const isLarge =
        Math.min(Math.abs(event.clientX - down.clientX), Math.abs(event.clientY - down.clientY)) >= DRAG_PIXELS;
      const box = [Math.min, Math.max].flatMap((pick) => [pick(start[0], end[0]), pick(start[1], end[1])]);
      if (!isLarge || !area(box)) return;
      isDrawn = true;
      frame.setPointerCapture(event.pointerId); // also keeps the click from the box underneath
      this.#setOwn(box);
    };
    const end = () => {
      listening.abort();
      if (isDrawn) this.onChoose();
    };
    for (const [type, listener] of [
      ["pointermove", move],
      ["pointerup", end],
      ["pointercancel", end],
    ]) {
      addEventListener(type, listener, { signal: listening.signal });
    }
  }

  #point({ clientX, clientY }) {
    const { left, top, width, height } = this.picture.frame.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map(
      (part, axis) => clamp(part, 0, 1) * this.picture.size[axis],
    );
  }

  #nudge(event) {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const box = [...this.#own.box];
    this.picture.size.forEach((side, axis) => {
      const step = ARROWS[event.key][axis] * STEP * side;
      if (event.shiftKey) {
        box[axis + 2] = clamp(box[axis + 2] + step, box[axis] + STEP * side, side);
      } else {
        const shift = clamp(step, -box[axis], side - box[axis + 2]);
        box[axis] += shift;
        box[axis + 2] += shift;
      }
    });
    this.#setOwn(box);
  }
}
