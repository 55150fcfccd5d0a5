// Finds modules, nodes, weights and values by a part of their name, and nodes by their operator.

/** @import { Model } from "./model.js" */
/** @import { Session } from "./session.js" */
import { byId, element, spelt } from "./dom.js";

const MOST_FOUND = 100;

/** @typedef {{sort: string, title: string, where: string, words: string[], go: () => void}} Entry */

export class Search {
  /** @type {Map<Model, Entry[]>} */
  #indexes = new Map();
  /** @type {Entry[]} */
  #found = [];
  #chosen = 0;

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    this.input = /** @type {HTMLInputElement} */ (byId("search"));
    this.list = byId("found");
    this.input.oninput = this.input.onfocus = () => this.#find();
    this.input.onblur = () => this.#setOpen(false);
    this.input.onkeydown = (event) => this.#key(event);
    this.list.onmousedown = (event) => event.preventDefault(); // the input keeps the focus
  }

  /** @param {boolean} isOpen */
  #setOpen(isOpen) {
    this.list.hidden = !isOpen;
    this.input.ariaExpanded = `${isOpen}`;
  }

  #index() {
    const { model } = this.session;
    const index = this.#indexes.get(model) ?? entriesOf(this.session);
    this.#indexes.set(model, index);
    return index;
  }

  /** Each word must occur. A whole name comes first, and then the start of one. */
  #find() {
    const asked = this.input.value.trim().toLowerCase();
    const parts = asked.split(/\s+/);
    /** @param {Entry} entry */
    const rank = ({ words }) =>
      words.includes(asked) ? 0 : words.some((each) => each.startsWith(asked)) ? 1 : 2;
    const all = this.#index().filter(({ words }) =>
      parts.every((part) => words.some((each) => each.includes(part))),
    );
    this.#found = all.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_FOUND);
    const rest = all.length - this.#found.length;
    const note = all.length ? rest > 0 && `and ${spelt(rest)} more` : "Nothing has that name";
    const options = this.#found.map((each) => this.#option(each));
    this.list.replaceChildren(...options, ...(note ? [element("div", "muted", note)] : []));
    this.#setOpen(Boolean(asked));
    this.#choose(0);
  }

  /** @param {Entry} entry */
  #option(entry) {
    const option = element(
      "div",
      "",
      element("span", "sort muted", entry.sort),
      element("span", "", entry.title),
      element("span", "where mono muted", entry.where),
    );
    option.role = "option";
    option.onclick = () => this.#follow(entry);
    return option;
  }

  /** @param {number} at */
  #choose(at) {
    this.#chosen = Math.max(Math.min(at, this.#found.length - 1), 0);
    for (const [place, option] of [...this.list.querySelectorAll("[role]")].entries()) {
      option.ariaSelected = `${place === this.#chosen}`;
      if (place === this.#chosen) option.scrollIntoView({ block: "nearest" });
    }
  }

  /** @param {Entry | undefined} entry */
  #follow(entry) {
    entry?.go();
    byId("canvas").focus();
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    if (event.key === "ArrowDown") this.#choose(this.#chosen + 1);
    else if (event.key === "ArrowUp") this.#choose(this.#chosen - 1);
    else if (event.key === "Enter" && !this.list.hidden) this.#follow(this.#found[this.#chosen]);
    else if (event.key === "Escape") this.#follow(undefined);
    else return;
    event.preventDefault();
  }
}

/** @param {Session} session @returns {Entry[]} */
function entriesOf(session) {
  const { model } = session;
  const items = model.items.flatMap(({ kind, operator, module, label, isConstant }, id) => {
    if (isConstant || (operator === undefined && kind !== "module" && kind !== "call")) return [];
    const [title, name] = [model.titleOf(id), model.nameOf(id)];
    const path = model.contents.texts[module ?? -1];
    const sort = kind === "module" || kind === "call" ? kind : "node";
    const words = lowered(
      title,
      kind ? name : label,
      path,
      model.contents.operators[operator ?? -1]?.[0],
    );
    return [{ sort, title, where: path ?? name, words, go: () => session.reveal(id) }];
  });
  const values = model.values.map(({ name, role = "value" }, id) => ({
    sort: role,
    title: name,
    where: model.typeOf(id),
    words: lowered(name),
    go: () => session.revealValue(id),
  }));
  return [...items, ...values];
}

/** @param {...(string | undefined)} words */
function lowered(...words) {
  return words.flatMap((each) => (each ? [each.toLowerCase()] : []));
}
