// From items to places in the source, and back. One place in a def stands for all its calls.

/** @import { Model } from "./model.js" */
import { addTo } from "./dom.js";

/** A call stands for a group if so much of it is within: exporters move a few nodes about. */
const NEARLY_ALL = 0.75;

export class SourceMap {
  /** The nodes in each nest, with those in the nests within it. @type {Map<number, number[]>} */
  #members = new Map();

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.nests = model.contents.source.nests;
    model.items.forEach((item, id) => {
      if (item.isUnspelt || item.isConstant) return;
      for (const nest of this.#outwards(item.nest)) addTo(this.#members, nest, id);
    });
  }

  /** @param {number | undefined} nest */
  *#outwards(nest) {
    for (let at = nest ?? -1; at >= 0; at = this.nests[at][2]) yield at;
  }

  /** The fewest spans that cover an item. @param {number} id @returns {[number, number][]} */
  spansOf(id) {
    const { items } = this.model;
    const own = items[id].nest;
    const nests = own === undefined ? this.#covering(this.model.within(id)) : [own];
    const spans = new Map(nests.map((each) => [this.nests[each].slice(0, 2).join(), each]));
    return [...spans.values()].map((each) => [this.nests[each][0], this.nests[each][1]]);
  }

  /** @param {number[]} ids */
  #covering(ids) {
    const items = ids.map((id) => this.model.items[id]).filter((each) => each.nest !== undefined);
    const spelt = items.filter((each) => !each.isUnspelt && !each.isConstant);
    /** @type {Map<number, number>} */
    const counts = new Map();
    for (const item of spelt) {
      for (const nest of this.#outwards(item.nest)) counts.set(nest, (counts.get(nest) ?? 0) + 1);
    }
    /** @param {number} nest */
    const isFull = (nest) =>
      (counts.get(nest) ?? 0) >= NEARLY_ALL * (this.#members.get(nest)?.length ?? 1);
    return (spelt.length ? spelt : items).map((item) => {
      const around = [...this.#outwards(item.nest)];
      return around.findLast(isFull) ?? around[0];
    });
  }

  /** Each use of the shortest span that holds this one. @param {number} start @param {number} end */
  #nestsAt(start, end) {
    /** @param {number} nest */
    const length = (nest) => this.nests[nest][1] - this.nests[nest][0];
    const holding = [...this.#members.keys()].filter(
      (nest) => this.nests[nest][0] <= start && end <= this.nests[nest][1],
    );
    const shortest = holding.reduce((least, each) => Math.min(least, length(each)), Infinity);
    return holding.filter((each) => length(each) === shortest);
  }

  /** The item of each use of a place. @param {number} start @param {number} end */
  itemsAt(start, end) {
    return this.#nestsAt(start, end).map((nest) => this.#itemOf(nest));
  }

  /** The item nearest to a level, at an offset or else on the rest of its line.
   * @param {number} offset @param {number} lineEnd @param {number} level */
  nearest(offset, lineEnd, level) {
    const later = [...this.#members.keys()]
      .map((each) => this.nests[each])
      .filter(([start]) => offset < start && start < lineEnd)
      .sort((a, b) => a[0] - b[0] || b[1] - a[1]);
    let found = this.itemsAt(offset, offset + 1);
    const isTarget = later.length && found.every((id) => this.model.items[id].kind === "flow");
    if (isTarget) found = this.itemsAt(later[0][0], later[0][1]);
    const here = new Set(this.model.ancestry(level));
    /** @param {number} id */
    const shared = (id) => this.model.ancestry(id).filter((each) => here.has(each)).length;
    return found.sort((a, b) => shared(b) - shared(a) || a - b).at(0);
  }

  /** The node that was written there, or else the group that holds most of a call.
   * @param {number} nest */
  #itemOf(nest) {
    const members = this.#members.get(nest) ?? [];
    const own = members.findLast((id) => this.model.items[id].nest === nest);
    if (own !== undefined) return own;
    /** @type {Map<number, number>} */
    const counts = new Map();
    for (const member of members) {
      for (const id of this.model.ancestry(member)) counts.set(id, (counts.get(id) ?? 0) + 1);
    }
    const holders = [...counts].filter(([, count]) => count >= NEARLY_ALL * members.length);
    return Math.max(...holders.map(([id]) => id));
  }
}
