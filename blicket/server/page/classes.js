// Choosing the class that pictures move to. The class null is "none of these".

import { fill, h, onSubmit } from "./dom.js";
import { cancelButton, dialog, menuItem } from "./feedback.js";

export const MOST_CLASSES = 50; // in a list

export const nameOf = (concept) => concept ?? "none of these";

/** Gives any of the classes but `current`, or a new name, or undefined if the user cancels. */
export function chooseClass(title, classes, current) {
  return dialog(title, (close) => {
    const list = h("ul.menu");
    const input = h("input", {
      "aria-label": "Class",
      placeholder: "A class, or the name of a new one",
      autocomplete: "off",
      oninput: filter,
    });
    function filter() {
      const typed = input.value.trim();
      const isNamed = (one) => nameOf(one).toLowerCase() === typed.toLowerCase();
      const fitting = classes.filter(
        (one) => one !== current && nameOf(one).toLowerCase().includes(typed.toLowerCase()),
      );
      fitting.sort((a, b) => isNamed(b) - isNamed(a));
      const items = fitting.slice(0, MOST_CLASSES).map((one) => menuItem(() => close(one), nameOf(one)));
      fill(list, items, typed && !classes.some(isNamed) && menuItem(() => close(typed), typed, "a new class"));
    }
    filter();
    const form = h("form.stack", null, input, list);
    onSubmit(form, () => input.value.trim() && list.querySelector("button")?.click());
    return [form, h("div.row.end", null, cancelButton(close))];
  });
}
