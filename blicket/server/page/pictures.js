// Pictures with their boxes. An <img> cannot send the token, so each is fetched, once it is nearly in view.

import { connection, request } from "./api.js";
import { $, h, percent } from "./dom.js";

export const LIKELY = 0.5;
export const SMALL = 400;
export const LARGE = 1600;
const AT_ONCE = 3; // a browser opens six connections, and a click must not wait for one

const loaders = new WeakMap();
const waiting = [];
let running = 0;

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(target);
      if (target.closest("dialog")) waiting.unshift(target);
      else waiting.push(target);
    }
    loadNext();
  },
  { rootMargin: "400px" },
);

function loadNext() {
  while (running < AT_ONCE && waiting.length) {
    const element = waiting.shift();
    if (!element.checkVisibility()) {
      observer.observe(element); // it has left the screen meanwhile
      continue;
    }
    running++;
    loaders
      .get(element)()
      .finally(() => {
        running--;
        loadNext();
      });
  }
}

/** Fetch `image` when `element` comes into view. `loaded` is given the response. */
export function loadLazily(element, image, path, query, loaded) {
  loaders.set(element, async () => {
    try {
      const response = await request("GET", path, { query });
      image.src = URL.createObjectURL(await response.blob());
      await image.decode().finally(() => URL.revokeObjectURL(image.src));
      loaded?.(response);
    } catch (error) {
      if (error.kind === "gone")
        return connection.addEventListener("reached", () => observer.observe(element), { once: true });
      element.classList.add("unreadable");
      element.title = error.message;
    }
  });
  observer.observe(element);
}

/** A picture that fits its element, with boxes over it. They are in the original's pixels. */
export class Picture {
  #boxes = [];

  constructor(alt = "") {
    this.image = h("img", { alt, draggable: "false" });
    this.frame = h("span.frame", null, this.image);
    this.element = h("span.picture", null, this.frame);
  }

  static ofFile(path, side, alt) {
    const picture = new Picture(alt);
    loadLazily(picture.element, picture.image, "picture", { path, side }, (response) =>
      picture.#setSize(response.headers.get("Picture-Size").split(",").map(Number)),
    );
    return picture;
  }

  /** From a reply of POST /see. */
  static ofScene({ preview, size }, alt) {
    const picture = new Picture(alt);
    picture.image.src = preview;
    picture.#setSize(size);
    return picture;
  }

  /** A box gets its probability as a label, if that is given. */
  setBoxes(boxes, probabilities = []) {
    this.#boxes = boxes.map((box, place) => [box, probabilities[place]]);
    if (this.size) this.#draw();
    return this;
  }

  place(element, [x0, y0, x1, y1]) {
    const [width, height] = this.size;
    element.style.inset = [y0 / height, 1 - x1 / width, 1 - y1 / height, x0 / width]
      .map((part) => `${100 * part}%`)
      .join(" ");
    element.classList.toggle("at-top", y0 < 0.12 * height);
    element.classList.toggle("at-right", x0 > 0.8 * width);
    return element;
  }

  #setSize(size) {
    this.size = size;
    this.frame.style.setProperty("--ratio", size[0] / size[1]);
    this.element.classList.add("loaded");
    this.#draw();
  }

  #draw() {
    const isWhole = ([x0, y0, x1, y1]) => x1 - x0 >= this.size[0] && y1 - y0 >= this.size[1];
    const outlines = this.#boxes
      .filter(([box]) => !isWhole(box))
      .map(([box, probability]) => {
        const label = probability !== undefined && h("span", null, percent(probability));
        return this.place(h(`span.outline${probability < LIKELY ? ".doubtful" : ""}`, null, label), box);
      });
    for (const old of this.frame.querySelectorAll(".outline")) old.remove();
    this.frame.append(...outlines.reverse()); // the likeliest lies on top
  }
}

/** Open the browser's file dialog, and pass on the file if one is chosen. */
export function choosePicture(take) {
  const input = $("picture-file");
  input.value = "";
  input.onchange = () => input.files.length && take(input.files[0]);
  input.click();
}
