// One model's contents, with the links that run the other way.

/** @import { Change, Contents, Problem } from "./contents.js" */
import { addTo } from "./dom.js";
import { SourceMap } from "./source-map.js";

/** The most urgent first. */
const MARKS = /** @type {const} */ (["error", "warning", "removed", "added", "changed", "rewired"]);

export class Model {
  /** @type {Map<number, number[]>} */
  #children = new Map();
  /** @type {Map<number, number[]>} */
  #readers = new Map();
  /** @type {Map<number, number>} */
  #makers = new Map();
  /** The problems and changes of each item, with those within it. @type {Map<number, (Problem | Change)[]>} */
  #notes = new Map();

  /** @param {Contents} contents */
  constructor(contents) {
    this.contents = contents;
    this.items = contents.items;
    this.values = contents.values;
    this.items.forEach((item, id) => {
      addTo(this.#children, item.parent, id);
      if (item.kind && item.kind !== "flow") return;
      for (const value of new Set(item.inputs)) addTo(this.#readers, value, id);
      for (const value of item.outputs ?? []) this.#makers.set(value, id);
    });
    this.sourceMap = new SourceMap(this);
    this.#placeNotes();
  }

  #placeNotes() {
    const { problems, changes } = this.contents;
    /** @type {Map<string, number[]>} */
    const named = new Map();
    if (changes.length)
      for (const [id, value] of this.values.entries()) addTo(named, value.name, id);
    for (const problem of problems) {
      problem.items ??= problem.span ? this.sourceMap.itemsAt(...problem.span) : [];
    }
    for (const change of changes) {
      change.items ??= (named.get(change.weight ?? "") ?? []).flatMap((id) => this.readersOf(id));
    }
    for (const note of [...problems, ...changes]) {
      const around = (note.items ?? []).flatMap((id) => this.ancestry(id));
      for (const id of new Set([0, ...around])) addTo(this.#notes, id, note);
    }
  }

  /** @param {number} id */
  childrenOf(id) {
    return this.#children.get(id) ?? [];
  }

  /** @param {number} value */
  readersOf(value) {
    return this.#readers.get(value) ?? [];
  }

  /** @param {number} value */
  makerOf(value) {
    return this.#makers.get(value);
  }

  /** @param {number} id */
  notesOf(id) {
    return this.#notes.get(id) ?? [];
  }

  /** The word that colours an item, if it has a problem or a change. @param {number} id */
  markOf(id) {
    const words = new Set(this.notesOf(id).map(wordOf));
    const mark = MARKS.find((each) => words.has(each));
    const isMixed = words.size > 1 && (mark === "added" || mark === "removed");
    return isMixed ? "changed" : mark;
  }

  /** The model's inputs that its outputs would still need, were these values given.
   * @param {number[]} given */
  inputsNeededBesides(given) {
    const { inputs = [], outputs = [] } = this.items[0];
    const needed = new Set(outputs);
    for (const value of needed) {
      const maker = given.includes(value) ? undefined : this.makerOf(value);
      for (const id of maker === undefined ? [] : this.within(maker)) {
        const { inputs: read = [], outputs: results = [], kind } = this.items[id];
        for (const each of kind === "subgraph" ? results : read) needed.add(each);
      }
    }
    return inputs.filter((each) => needed.has(each) && !given.includes(each));
  }

  /** From the whole model down to the item. @param {number} id */
  ancestry(id) {
    const chain = [];
    for (let at = id; at >= 0; at = this.items[at].parent) chain.push(at);
    return chain.reverse();
  }

  /** The item and all within it. @param {number} id */
  within(id) {
    const all = [id];
    for (const each of all) for (const child of this.childrenOf(each)) all.push(child);
    return all;
  }

  /** @param {number} id */
  titleOf(id) {
    const item = this.items[id];
    return item.title ?? this.contents.operators[item.operator ?? 0]?.[0] ?? "";
  }

  /** Which one it is: a group's name, or a node's label or first result. @param {number} id */
  nameOf(id) {
    const item = this.items[id];
    if (item.kind) return item.path ?? item.name ?? "";
    return item.label ?? this.values[item.outputs?.[0] ?? -1]?.name ?? "";
  }

  /** @param {number} value */
  typeOf(value) {
    return this.contents.texts[this.values[value].type];
  }

  /** A repeat or a flow is entered at its first member, or its first marked one. @param {number} id */
  entranceOf(id) {
    if (this.items[id].level) return id;
    const members = this.childrenOf(id);
    return members.find((each) => this.markOf(each)) ?? members[0];
  }

  /** Names that find a level again in another version of the model. @param {number} id */
  trailTo(id) {
    return this.ancestry(id)
      .slice(1)
      .map((each) => this.#keyOf(each));
  }

  /** The deepest level along a trail. @param {string[]} trail */
  levelAt(trail, from = 0) {
    let at = from;
    for (const key of trail) {
      const next = this.childrenOf(at).find((id) => this.items[id].kind && this.#keyOf(id) === key);
      if (next === undefined) break;
      at = next;
    }
    return this.entranceOf(at);
  }

  /** @param {number} id */
  #keyOf(id) {
    const { kind, name, title } = this.items[id];
    return `${kind} ${name ?? title}`;
  }
}

/** @param {Problem | Change} note */
export function wordOf(note) {
  return "severity" in note ? note.severity : note.kind;
}
