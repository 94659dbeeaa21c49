// Telling what goes on: progress, errors, short messages, and questions to the user.

import { $, fill, h, note } from "./dom.js";

const SLOW_MS = 4000;
const TOAST_MS = 6000;

/** A place that shows one call's progress, and then its error if it fails. */
export class Status {
  #controller;

  constructor(element) {
    this.element = element;
    element.setAttribute("aria-live", "polite");
  }

  /** Run `work(signal)` in place of the call before, whose reply is then dropped. Gives undefined if it fails. */
  async run(label, work) {
    this.clear();
    const { signal } = (this.#controller = new AbortController());
    const text = h("span", null, label);
    const timer = setTimeout(() => text.append(" The first time takes longest, while the model loads."), SLOW_MS);
    fill(this.element, h("div.busy", null, h("span.spinner"), text));
    try {
      const result = await work(signal);
      if (signal.aborted) return undefined;
      fill(this.element);
      return result;
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }

  advise(text) {
    fill(this.element, note(text));
  }

  #fail(error) {
    const pointsAtText = error.message.includes("^"); // the caret needs letters of one width
    fill(this.element, h(`div.weakness.failure${pointsAtText ? ".verbatim" : ""}`, { role: "alert" }, error.message));
    this.element.scrollIntoView({ block: "nearest" });
    if (!error.kind) reportError(error);
  }

  clear() {
    this.#controller?.abort();
    fill(this.element);
  }
}

let toastTimer;

/** A short message above everything, dialogs too. */
export function toast(text, { failed = false, busy = false } = {}) {
  const element = fill($("toast"), busy && h("span.spinner"), h("span", null, text));
  element.classList.toggle("failed", failed);
  element.togglePopover(false);
  element.showPopover();
  (document.querySelector("dialog[open]#viewer") ?? document.body).append($("announcement")); // all else is inert
  fill($("announcement"), text);
  clearTimeout(toastTimer);
  if (!busy) toastTimer = setTimeout(() => element.togglePopover(false), failed ? 2 * TOAST_MS : TOAST_MS);
}

/** Run something that has no place of its own for progress. `work` gives the message for its end. */
export async function withToast(label, work) {
  const timer = setTimeout(() => toast(label, { busy: true }), 400);
  try {
    toast(await work());
    return true;
  } catch (error) {
    toast(error.message, { failed: true });
    if (!error.kind) reportError(error);
    return false;
  } finally {
    clearTimeout(timer);
  }
}

/** A modal dialog. `content(close)` gives its children. Resolves to what `close` is given, or undefined if cancelled. */
export function dialog(title, content) {
  return new Promise((resolve) => {
    const close = (value) => {
      element.close();
      element.remove();
      resolve(value);
    };
    const element = h(
      "dialog.stack",
      { "aria-label": title, onclose: () => close() },
      h("h2", null, title),
      content(close),
    );
    document.body.append(element);
    element.showModal();
  });
}

export const cancelButton = (close) => h("button.quiet", { type: "button", onclick: () => close() }, "Cancel");

export function confirm(title, detail, action) {
  return dialog(title, (close) => [
    h("p.detail", null, detail),
    h(
      "div.row.end",
      null,
      cancelButton(close),
      h("button.primary", { autofocus: true, onclick: () => close(true) }, action),
    ),
  ]);
}

/** Ask for one of several options, each {label, hint}. */
export function choose(title, options, advice) {
  return dialog(title, (close) => [
    h(
      "ul.menu.options",
      null,
      options.map((option) => menuItem(() => close(option), option.label, option.hint)),
    ),
    advice && h("p.aside", null, advice),
    h("div.row.end", null, cancelButton(close)),
  ]);
}

export function menuItem(onclick, label, hint) {
  return h(
    "li",
    null,
    h("button", { type: "button", onclick }, h("span.grow", null, label), hint && h("span.aside", null, hint)),
  );
}

/** Ask which file is wanted, and fetch it with `fetchFile(option)`. Each option also has the file's `name`. */
export async function offerFiles(title, options, fetchFile) {
  const option = await choose(title, options);
  if (option) await withToast("Preparing the file…", () => fetchFile(option).then(() => `Downloaded ${option.name}.`));
}
