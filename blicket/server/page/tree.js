// The words as a tree. A branch is fetched when it is opened, and a long one is shown a page at a time.

import { counted, fill, h, icon, number } from "./dom.js";

const PAGE = 200;

export class Tree {
  /** The IRI of the chosen word. */
  chosen;
  #root = branch();
  #rows = [];
  #opened = new Set();

  /** `load(iri)` gives a word's branches, as GET /concepts/tree does. `onChoose` is given its IRI. */
  constructor(list, load, onChoose) {
    Object.assign(this, { list, load, onChoose });
    list.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** A small tree is shown open, as far as it was given. */
  async show(branches) {
    const root = (this.#root = nest(branches, branches.length <= PAGE));
    this.#draw();
    const reopen = async (node) => {
      for (const child of node.children.slice(0, node.limit)) {
        if (this.#root === root && this.#opened.has(child.concept.iri)) await this.#toggle(child, true);
        if (child.isOpen) await reopen(child);
      }
    };
    await reopen(root);
  }

  async #toggle(node, isOpen) {
    if (isOpen && node.hidden) {
      const branches = await this.load(node.concept.iri);
      if (!branches) return;
      Object.assign(node, { children: nest(branches).children[0].children, hidden: 0 });
    }
    node.isOpen = isOpen;
    this.#opened[isOpen ? "add" : "delete"](node.concept.iri);
    this.#draw();
  }

  #draw() {
    const focused = [...this.list.children].indexOf(document.activeElement);
    this.#rows = [...visible(this.#root, 0)];
    fill(
      this.list,
      this.#rows.map((row) => this.#element(row)),
    );
    const place = focused >= 0 ? focused : this.#rows.findIndex(({ node }) => node?.concept.iri === this.chosen);
    const current = this.list.children[Math.min(Math.max(place, 0), this.#rows.length - 1)];
    if (current) current.tabIndex = 0;
    if (focused >= 0) current?.focus();
  }

  #element(row) {
    const { node, parent, depth } = row;
    const attributes = { role: "treeitem", tabindex: -1, "aria-level": depth + 1, onclick: () => this.#activate(row) };
    const element = h("li", attributes);
    element.style.setProperty("--depth", depth);
    if (!node)
      return fill(element, h("span.twisty"), h("span.link", null, `Show more of ${number(parent.children.length)}`));
    const { name, iri, examples } = node.concept;
    const onclick = (event) => {
      event.stopPropagation();
      this.#toggle(node, !node.isOpen);
    };
    element.ariaSelected = iri === this.chosen;
    if (hasChildren(node)) element.ariaExpanded = node.isOpen;
    const twisty = hasChildren(node) ? h("span.twisty", { onclick }, icon("next")) : h("span.twisty");
    return fill(
      element,
      twisty,
      h("span.grow", null, name),
      examples > 0 && h("span.aside", null, counted(examples, "example")),
    );
  }

  #activate({ node, parent }) {
    if (node) this.onChoose((this.chosen = node.concept.iri));
    else parent.limit += PAGE;
    if (node && hasChildren(node)) this.#toggle(node, true);
    else this.#draw();
  }

  #onKey(event) {
    const place = [...this.list.children].indexOf(event.target);
    const row = this.#rows[place];
    const { node, parent } = row;
    const focus = (other) => {
      if (!this.list.children[other]) return;
      event.target.tabIndex = -1;
      Object.assign(this.list.children[other], { tabIndex: 0 }).focus();
    };
    const action = {
      ArrowDown: () => focus(place + 1),
      ArrowUp: () => focus(place - 1),
      Home: () => focus(0),
      End: () => focus(this.#rows.length - 1),
      ArrowRight: () => node && hasChildren(node) && (node.isOpen ? focus(place + 1) : this.#toggle(node, true)),
      ArrowLeft: () =>
        node?.isOpen ? this.#toggle(node, false) : focus(this.#rows.findIndex((other) => other.node === parent)),
      Enter: () => this.#activate(row),
      " ": () => this.#activate(row),
    }[event.key];
    if (!action || event.altKey) return;
    event.preventDefault();
    action();
  }
}

const branch = (concept, hidden = 0) => ({ concept, hidden, children: [], limit: PAGE, isOpen: false });
const hasChildren = (node) => node.hidden > 0 || node.children.length > 0;

function nest(branches, isOpen = false) {
  const path = [branch()];
  for (const { depth, concept, hidden } of branches) {
    path[depth].children.push((path[depth + 1] = branch(concept, hidden)));
    path[depth].isOpen = isOpen;
  }
  return path[0];
}

/** The rows under a node. One without a `node` offers more of its parent's children. */
function* visible(parent, depth) {
  for (const node of parent.children.slice(0, parent.limit)) {
    yield { node, parent, depth };
    if (node.isOpen) yield* visible(node, depth + 1);
  }
  if (parent.children.length > parent.limit) yield { parent, depth };
}
