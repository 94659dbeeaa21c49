// Building elements and wording. Data only ever becomes text nodes and attribute values.

export const $ = (id) => document.getElementById(id);

/** An element. `h("p.aside", {title, onclick}, "text")`. Attributes and children that are false or null are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : printable(value));
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  const shown = children.flat().filter((child) => child !== false && child != null && child !== "");
  element.replaceChildren(...shown.map((child) => (child instanceof Node ? child : printable(child))));
  return element;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.classList.add("icon");
  svg.ariaHidden = true;
  use.setAttribute("href", `#i-${name}`);
  svg.append(use);
  return svg;
}

export function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle(event.submitter);
  });
}

/** The key of an event that may be a shortcut, letters in lower case. Null while typing, or with Ctrl or Alt. */
export function shortcut(event) {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return null;
  if (event.key.length > 1) return event.key;
  return event.repeat ? null : event.key.toLowerCase(); // a held key must not mark a whole row
}

/** A file's name may hold characters that cannot be shown, or that reverse the text after them. */
const printable = (value) => String(value).replace(/[\p{Cs}\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");

export const fileName = (path) => path.split(/[\\/]/).findLast(Boolean) ?? path;
export const pictureName = (picture) => (picture instanceof File ? picture.name : fileName(picture));
export const percent = (probability) => `${Math.round(probability * 100)}%`;
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const note = (...children) => h("div.weakness", null, ...children);

/** A list of files that could not be used, folded away. Each has a `reason` that names it. */
export function skippedFiles(files, what) {
  if (!files?.length) return null;
  const summary = h("summary", null, `${counted(files.length, "file")} ${what}`);
  return h(
    "details",
    null,
    summary,
    h(
      "ul.aside",
      null,
      files.slice(0, 1000).map((file) => h("li", null, file.reason)),
    ),
  );
}
