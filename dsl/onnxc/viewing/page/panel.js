// The details of the selection, or else of the level.

/** @import { Change, Problem } from "./contents.js" */
/** @import { Child } from "./dom.js" */
/** @import { Session } from "./session.js" */
import { addTo, byId, counted, element, link, spelt } from "./dom.js";
import { wordOf } from "./model.js";
import { cutFlags, histogram, manualSection, row, section, withCode } from "./sections.js";

const MANY_VALUES = 8;
const KINDS = {
  model: "model",
  module: "module",
  call: "call",
  turn: "one turn",
  part: "a part of this level",
  sizes: "nodes that work out the sizes written in the other boxes",
  repeat: "repeated",
  flow: "",
  subgraph: "subgraph",
};

export class Panel {
  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    session.listen(() => {
      const { level, item, values } = session.place;
      const parts = values ? this.#values(values) : this.#item(item ?? level);
      byId("panel").replaceChildren(element("div", "", ...parts));
      byId("panel").scrollTop = 0;
    });
  }

  get model() {
    return this.session.model;
  }

  /** @param {number} id @returns {Child[]} */
  #item(id) {
    const { model } = this;
    const item = model.items[id];
    const [operator, ...attributes] = model.contents.operators[item.operator ?? -1] ?? [];
    const manual =
      Object.hasOwn(model.contents.manuals, operator) && model.contents.manuals[operator];
    const members = item.kind && !item.level ? model.childrenOf(id) : [];
    return [
      element("h1", "", model.titleOf(id)),
      element("p", "muted", this.#subtitle(id)),
      ...this.#owner(id),
      this.#notices(id),
      id === 0 && this.#header(),
      this.#cost(id),
      section("Attributes", attributes, ([name, text]) => row(name, element("span", "mono", text))),
      section("Members", members, (each) => this.#itemRow(each)),
      this.#operands("Inputs", item.inputs ?? this.#entering(id), manual ? manual.inputs : []),
      this.#operands("Outputs", item.outputs ?? [], manual ? manual.outputs : []),
      id > 0 && this.#users(item.outputs ?? [], id),
      id > 0 && this.#cuts(id),
      manual && manualSection(manual),
      id === 0 && this.#operators(),
    ];
  }

  /** @param {number} id */
  #subtitle(id) {
    const { contents, items } = this.model;
    const { kind, label, module } = items[id];
    const where = module === undefined ? "" : `in ${contents.texts[module]}`;
    const name = id ? (kind ? this.model.nameOf(id) : label) : contents.file;
    return [name, kind && id ? KINDS[kind] : "", where].filter(Boolean).join(" · ");
  }

  /** A repeat or a flow is never a level, so its members lead to it. @param {number} id */
  #owner(id) {
    const { parent } = this.model.items[id];
    if (parent < 0 || this.model.items[parent].level) return [];
    return [element("p", "muted", "of ", this.#itemLink(parent))];
  }

  #header() {
    const { producer, opsets, ir_version: version, bytes } = this.model.contents.summary;
    const imports = Object.entries(opsets).map(([name, each]) => `${name || "ai.onnx"} ${each}`);
    const rows = [
      ["made by", producer],
      ["opsets", imports.join(", ")],
      ["IR version", `${version ?? ""}`],
      ["weights", bytes ? counted(bytes, "byte") : ""],
    ];
    return section(
      "Model",
      rows.filter(([, text]) => text),
      ([name, text]) => row(name, text),
    );
  }

  /** @param {number} id */
  #cost(id) {
    const { nodes, parameters, macs, formula } = this.model.items[id];
    const { texts, uncounted } = this.model.contents;
    const count =
      formula === undefined ? macs && spelt(macs) : element("span", "mono", texts[formula]);
    const rows = [
      nodes && row("nodes", spelt(nodes)),
      parameters && row("parameters", spelt(parameters)),
      count && row("MACs", count),
      !id && uncounted && element("p", "muted", `MACs leave out ${counted(uncounted, "node")}.`),
    ];
    return section("Cost", rows.filter(Boolean), (each) => /** @type {Node} */ (each));
  }

  /** The values of a level's input ports. @param {number} id */
  #entering(id) {
    const boxes = this.model.items[id].level?.boxes ?? [];
    return boxes
      .slice(
        0,
        boxes.findIndex((each) => typeof each === "number"),
      )
      .flat();
  }

  /** @param {string} title @param {number[]} values @param {string[]} slots */
  #operands(title, values, slots) {
    const given = [...values.entries()].filter(([, value]) => value >= 0);
    if (!slots.length && given.length > MANY_VALUES && title !== "Values") {
      return section(title, this.#families(values), (each) => this.#familyEntry(each));
    }
    return section(title, given, ([at, value]) =>
      this.#valueEntry(value, slots[at] ?? slots.at(-1)),
    );
  }

  /** Such as the keys of a cache, whose names differ in a number. @param {number[]} values */
  #families(values) {
    /** @type {Map<string, number[]>} */
    const families = new Map();
    for (const id of values.filter((each) => each >= 0)) {
      addTo(families, `${familyOf(this.model.values[id].name)} ${this.model.typeOf(id)}`, id);
    }
    return [...families.values()];
  }

  /** @param {number[]} values */
  #familyEntry(values) {
    if (values.length === 1) return this.#valueEntry(values[0]);
    const name = `${familyOf(this.model.values[values[0]].name)} × ${values.length}`;
    const follow = link(name, () => this.session.select({ values }), "mono");
    return element(
      "div",
      "entry",
      row(follow, element("span", "mono", this.model.typeOf(values[0]))),
    );
  }

  /** @param {number} id @param {string} [slot] */
  #valueEntry(id, slot) {
    const { name, elements, statistics } = this.model.values[id];
    const follow = link(name, () => this.session.revealValue(id), "mono");
    return element(
      "div",
      "entry",
      row(
        element("span", "", slot && `${slot} `, follow),
        element("span", "mono", this.model.typeOf(id)),
      ),
      elements && element("div", "mono", `= ${elements}`),
      statistics && histogram(statistics),
    );
  }

  /** @param {number[]} values @param {number} [but] the item that they come from */
  #users(values, but) {
    const readers = new Set(values.flatMap((each) => (each < 0 ? [] : this.model.readersOf(each))));
    const outside = [...readers].filter((each) => !this.model.ancestry(each).includes(but ?? -1));
    return section("Users", outside, (each) => this.#itemRow(each));
  }

  /** @param {number} id */
  #itemLink(id) {
    return link(this.model.titleOf(id), () => this.session.reveal(id));
  }

  /** @param {number} id */
  #itemRow(id) {
    const { module } = this.model.items[id];
    const name = module === undefined ? this.model.nameOf(id) : this.model.contents.texts[module];
    return row(this.#itemLink(id), element("span", "mono muted", name));
  }

  /** @param {number} id */
  #cuts(id) {
    const { path, outputs = [], kind } = this.model.items[id];
    const isInner = this.model
      .ancestry(id)
      .some((each) => this.model.items[each].kind === "subgraph");
    const isValue = this.model.values.some((each) => each.name === path);
    if (path && !isValue && !isInner) return cutFlags([path], [path]);
    return kind !== "subgraph" && this.#valueCuts(outputs);
  }

  /** @param {number[]} ids */
  #valueCuts(ids) {
    const values = ids.filter((each) => each >= 0).map((each) => this.model.values[each]);
    const canCut =
      values.length > 0 && values.length <= 8 && !values.some((each) => each.isInner || each.role);
    if (!canCut) return undefined;
    const names = values.map((each) => each.name);
    const others = this.model.inputsNeededBesides(ids).map((each) => this.model.values[each].name);
    return cutFlags(names, others.length <= MANY_VALUES ? [...names, ...others] : []);
  }

  #operators() {
    const { items, contents } = this.model;
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const { operator } of items) {
      const name = contents.operators[operator ?? -1]?.[0];
      if (name) counts.set(name, (counts.get(name) ?? 0) + 1);
    }
    const commonest = [...counts].sort((a, b) => b[1] - a[1]);
    return section("Operators", commonest, ([name, count]) =>
      row(
        link(name, () => searchFor(name)),
        spelt(count),
      ),
    );
  }

  /** @param {number[]} ids @returns {Child[]} */
  #values(ids) {
    const { model } = this;
    if (ids.length > 1) {
      return [
        element("h1", "", counted(ids.length, "value")),
        this.#operands("Values", ids, []),
        this.#users(ids),
      ];
    }
    const { name, role = "value", elements, statistics } = model.values[ids[0]];
    const maker = model.makerOf(ids[0]);
    const isMade = maker !== undefined && !model.items[maker].isConstant;
    const changes = model.contents.changes.filter(
      (each) => each.weight === name || each.items?.includes(maker ?? -1),
    );
    return [
      element("h1", "", name),
      element("p", "muted", `${role} · `, element("span", "mono", model.typeOf(ids[0]))),
      section("Changes", changes, (each) => this.#notice(each, this.session.place.side)),
      section("Elements", elements ? [elements] : [], (each) => element("div", "mono", each)),
      section("Elements", statistics ? [statistics] : [], histogram),
      section("Made by", isMade ? [maker] : [], (each) => this.#itemRow(each)),
      this.#users(ids),
      this.#valueCuts(ids),
    ];
  }

  /** The whole model lists the changes of both sides. @param {number} id */
  #notices(id) {
    const { data, models, place } = this.session;
    const own = this.model.notesOf(id).map((note) => ({ note, side: place.side }));
    const other = id || !data.changes ? [] : models[1 - place.side].contents.changes;
    const lone = other.filter((each) => each.kind === "added" || each.kind === "removed");
    const all = [...own, ...lone.map((note) => ({ note, side: 1 - place.side }))];
    /** @param {{note: Problem | Change, side: number}} each */
    const draw = ({ note, side }) => this.#notice(note, side);
    const summary = data.changes?.length
      ? data.changes
      : ["The graphs and the weights are the same."];
    return element(
      "div",
      "",
      section(
        "Problems",
        all.filter((each) => "severity" in each.note),
        draw,
      ),
      !id && data.changes && section("Summary", summary, (each) => element("p", "", each)),
      section(
        "Changes",
        all.filter((each) => "kind" in each.note),
        draw,
      ),
    );
  }

  /** @param {Problem | Change} note @param {number} side */
  #notice(note, side) {
    const model = this.session.models[side];
    const item = note.items?.[0];
    const weight = "kind" in note ? note.weight : undefined;
    const follow = () => {
      if (weight)
        this.session.revealValue(
          model.values.findIndex((each) => each.name === weight),
          side,
        );
      else if (item !== undefined) this.session.reveal(item, side);
    };
    const title =
      weight ?? (item === undefined ? "" : `${model.titleOf(item)} ${model.nameOf(item)}`);
    const lines = "kind" in note ? note.details : [note.message, note.help && `help: ${note.help}`];
    const made = element(
      "div",
      "notice",
      element("strong", "", "kind" in note ? note.kind : `${note.severity}[${note.code}]`),
      title && link(title, follow),
      ...lines.map((each) => each && element("div", "", ...withCode(each))),
    );
    made.dataset.mark = wordOf(note);
    return made;
  }
}

/** @param {string} name */
function familyOf(name) {
  return name.replace(/(?<=\.)\d+(?![^.])/g, "*");
}

/** @param {string} text */
function searchFor(text) {
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  search.value = text;
  search.focus();
}
