// What is shown and selected. Every part of the page changes it here, and is told of a change.

/** @import { Data, Place } from "./contents.js" */
import { Model } from "./model.js";

export class Session {
  /** @type {((before: Place | undefined) => void)[]} */
  #listeners = [];
  /** @type {Place[]} */
  #earlier = [];
  // A page within a notebook or an editor must leave their history alone.
  #ownsHistory = window.top === window;

  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.models = data.models.map((each) => new Model(each));
    this.place = this.#placeIn(location.hash);
    addEventListener("popstate", () => this.#show(this.#placeIn(location.hash)));
  }

  get model() {
    return this.models[this.place.side];
  }

  get canGoBack() {
    return this.#ownsHistory ? history.state > 0 : this.#earlier.length > 0;
  }

  /** It is also called at once. @param {(before: Place | undefined) => void} listener */
  listen(listener) {
    this.#listeners.push(listener);
    listener(undefined);
  }

  /** Selecting within a level is no step of the history. @param {Place} place */
  go(place) {
    const isStep = place.level !== this.place.level || place.side !== this.place.side;
    if (!this.#ownsHistory) {
      if (isStep) this.#earlier.push(this.place);
    } else if (isStep) {
      history.pushState((history.state ?? 0) + 1, "", hashOf(place));
    } else {
      history.replaceState(history.state, "", hashOf(place));
    }
    this.#show(place);
  }

  back() {
    if (!this.canGoBack) return;
    const earlier = this.#earlier.pop();
    if (earlier) this.#show(earlier);
    else history.back();
  }

  /** @param {Pick<Place, "item" | "values">} selection */
  select(selection) {
    this.go({ side: this.place.side, level: this.place.level, ...selection });
  }

  /** @param {number} id */
  enter(id) {
    this.go({ side: this.place.side, level: this.model.entranceOf(id) });
  }

  leave() {
    const { parent } = this.model.items[this.place.level];
    if (parent >= 0) this.reveal(this.model.items[parent].level ? this.place.level : parent);
  }

  /** Goes to the level that has the item's box, and selects it. @param {number} id */
  reveal(id, side = this.place.side) {
    const { items } = this.models[side];
    const { parent, isConstant, outputs } = items[id];
    if (isConstant && outputs) this.revealValue(outputs[0], side);
    else if (parent >= 0 && items[parent].level) this.go({ side, level: parent, item: id });
    else this.go({ side, level: id });
  }

  /** Stays on this level, if the value can be seen there. @param {number} value */
  revealValue(value, side = this.place.side) {
    const model = this.models[side];
    const maker = model.makerOf(value);
    const isMade = maker !== undefined && !model.items[maker].isConstant;
    const near = [...(isMade ? [maker] : []), ...model.readersOf(value)];
    const levels = near.map((id) => model.items[id].parent);
    if (model.values[value].role === "input" || !near.length) {
      const owner = model.items.findIndex((each) => each.level && each.inputs?.includes(value));
      levels.unshift(Math.max(owner, 0));
    }
    const isHere = side === this.place.side && levels.includes(this.place.level);
    this.go({ side, level: isHere ? this.place.level : levels[0], values: [value] });
  }

  /** @param {number} side */
  turnTo(side) {
    this.go({ side, level: this.models[side].levelAt(this.model.trailTo(this.place.level)) });
  }

  /** @param {Place} place */
  #show(place) {
    const before = this.place;
    this.place = place;
    for (const listener of this.#listeners) listener(before);
  }

  /** A link that does not fit this page leads to its first level. @param {string} hash @returns {Place} */
  #placeIn(hash) {
    const fields = new URLSearchParams(hash.slice(1));
    /** @param {string} key @param {unknown[]} list */
    const indices = (key, list) =>
      fields
        .getAll(key)
        .map(Number)
        .filter((each) => list[each]);
    const side = indices("side", this.models)[0] ?? this.models.length - 1;
    const { items, values } = this.models[side];
    const level = indices("level", items).find((each) => items[each].level) ?? 0;
    const chosen = indices("value", values);
    return {
      side,
      level,
      item: indices("item", items)[0],
      values: chosen.length ? chosen : undefined,
    };
  }
}

/** @param {Place} place */
function hashOf({ side, level, item, values = [] }) {
  const selection = item === undefined ? values.map((each) => `&value=${each}`) : [`&item=${item}`];
  return `#side=${side}&level=${level}${selection.join("")}`;
}
