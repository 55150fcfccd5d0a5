// The source beside the graph. Lines are coloured only as they come into sight.

/** @import { Model } from "./model.js" */
/** @import { Session } from "./session.js" */
import { byId, element } from "./dom.js";

const LINES_AT_A_TIME = 100;

/** @typedef {{offset: number, text: string, isCut?: boolean}} Run */
/** @typedef {{number: number, start: number, end: number, runs: Run[]}} Line */
/** @typedef {{lines: Line[], element: HTMLElement, isPainted: boolean}} Block */
/** @typedef {[number, number]} Span */

export class SourcePane {
  /** @type {Block[]} */
  #blocks = [];
  /** @type {Span[]} */
  #selected = [];
  /** Those of the level's own boxes. @type {Span[]} */
  #context = [];
  #isClicked = false;

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    this.pane = byId("source");
    const kinds = Object.entries(session.data.tokens).map(([kind, each]) => `(?<${kind}>${each})`);
    this.tokens = new RegExp([...kinds, "\\w+"].join("|"), "g");
    this.pane.onclick = (event) => this.#click(/** @type {HTMLElement} */ (event.target));
    session.listen((before) => {
      if (before?.side !== session.place.side) this.#load(session.model);
      this.update();
    });
  }

  update() {
    const { model, place } = this.session;
    const boxes = place.level ? model.childrenOf(place.level) : [];
    const drawn = boxes.filter((id) => model.items[id].kind !== "sizes");
    this.#context = drawn.flatMap((id) => model.sourceMap.spansOf(id));
    this.#selected = selectedSpans(this.session);
    const starts = (this.#selected.length ? this.#selected : this.#context).map(([start]) => start);
    const target = starts.sort((a, b) => a - b)[this.#selected.length ? 0 : starts.length >> 1];
    for (const block of this.#blocks) {
      const hasTarget = block.lines.some(({ start, end }) => start <= target && target <= end);
      if (block.isPainted || hasTarget) this.#paint(block);
      if (hasTarget && !this.#isClicked) this.#scrollTo(block, target);
    }
  }

  /** @param {Model} model */
  #load(model) {
    const lines = linesOf(model.contents.source.pieces);
    this.#blocks = [];
    for (let at = 0; at < lines.length; at += LINES_AT_A_TIME) {
      const own = lines.slice(at, at + LINES_AT_A_TIME);
      const plain = own.map(({ runs }) => runs.map((each) => each.text).join("")).join("\n");
      const block = { lines: own, element: element("div", "unpainted", plain), isPainted: false };
      const watcher = new IntersectionObserver(
        (entries) =>
          entries.some((each) => each.isIntersecting) && !block.isPainted && this.#paint(block),
        { root: this.pane, rootMargin: "400px" },
      );
      watcher.observe(block.element);
      this.#blocks.push(block);
    }
    this.pane.replaceChildren(...this.#blocks.map((each) => each.element));
  }

  /** @param {Block} block */
  #paint(block) {
    block.isPainted = true;
    block.element.className = "";
    block.element.replaceChildren(...block.lines.map((each) => this.#line(each)));
  }

  /** @param {Line} line */
  #line({ number, start, end, runs }) {
    const problems = this.session.model.contents.problems.filter(
      ({ span }) => span && overlaps(span, start, end),
    );
    const selected = this.#selected.filter((each) => overlaps(each, start, end));
    const made = element("div", "line");
    made.classList.toggle(
      "context",
      this.#context.some((each) => overlaps(each, start, end)),
    );
    Object.assign(made.dataset, { line: number, start, end });
    for (const { offset, length, text, kind } of runs.flatMap((each) => [
      ...this.#tokensOf(each),
    ])) {
      const token = element("span", kind && `t-${kind}`, text);
      const problem = problems.find(({ span }) => span && overlaps(span, offset, offset + length));
      token.dataset.offset = `${offset}`;
      token.classList.toggle(
        "selected",
        selected.some((each) => overlaps(each, offset, offset + length)),
      );
      if (problem) token.dataset.mark = problem.severity;
      token.title =
        problem?.message ?? (kind === "cut" ? "The page holds no weights and no stack traces" : "");
      made.append(token);
    }
    return made;
  }

  /** @param {Run} run */
  *#tokensOf({ offset, text, isCut }) {
    if (isCut) {
      yield { offset, length: 1, text, kind: "cut" };
      return;
    }
    let [done, at] = [0, offset];
    /** @param {string} part @param {string} kind */
    const token = (part, kind) => {
      const length = [...part].length;
      at += length;
      return { offset: at - length, length, text: part, kind };
    };
    for (const found of [...text.matchAll(this.tokens), undefined]) {
      const gap = text.slice(done, found?.index);
      for (const part of gap.match(/\s+|\S/gu) ?? []) yield token(part, "");
      if (!found) return;
      yield token(found[0], Object.entries(found.groups ?? {}).find(([, each]) => each)?.[0] ?? "");
      done = found.index + found[0].length;
    }
  }

  /** @param {Block} block @param {number} offset */
  #scrollTo(block, offset) {
    const at = block.lines.findIndex(({ end }) => offset <= end);
    const line = block.element.children[at].getBoundingClientRect();
    const pane = this.pane.getBoundingClientRect();
    const margin = this.#selected.length ? 0 : pane.height / 4;
    if (line.top < pane.top + margin || line.bottom > pane.bottom - margin) {
      this.pane.scrollTop += line.top - pane.top - pane.height / 2.5;
    }
  }

  /** @param {HTMLElement} target */
  #click(target) {
    const line = /** @type {HTMLElement | null} */ (target.closest(".line"));
    if (!line || !getSelection()?.isCollapsed) return;
    const offset = Number(target.dataset.offset ?? line.dataset.start);
    this.#isClicked = true;
    revealOffset(this.session, offset, Number(line.dataset.end), target.textContent ?? "");
    this.#isClicked = false;
  }
}

/** @param {Session} session @param {number} offset @param {number} lineEnd @param {string} word */
export function revealOffset(session, offset, lineEnd, word) {
  const { model, place } = session;
  const item = model.sourceMap.nearest(offset, lineEnd, place.level);
  const { inputs = [], outputs = [] } = model.items[0];
  const value = [...inputs, ...outputs].find((id) => model.values[id]?.name === word);
  if (item !== undefined) session.reveal(item);
  else if (value !== undefined) session.revealValue(value);
}

/** @param {Session} session @returns {Span[]} */
export function selectedSpans({ model, place }) {
  const makers = (place.values ?? []).map((id) => model.makerOf(id) ?? model.readersOf(id)[0]);
  const items = [place.item, ...makers].filter((each) => each !== undefined);
  return items.flatMap((id) => model.sourceMap.spansOf(id));
}

/** @param {Span} span @param {number} start @param {number} end */
function overlaps(span, start, end) {
  return span[0] < end && start < span[1];
}

/** @param {[number, number, string][]} pieces */
function linesOf(pieces) {
  /** @type {Line[]} */
  const lines = [];
  for (const [first, number, piece] of pieces) {
    let offset = first;
    lines.at(-1)?.runs.push({ offset: first - 1, text: "…", isCut: true });
    for (const [at, text] of piece.split("\n").entries()) {
      if (at || !lines.length) lines.push({ number: number + at, start: offset, end: 0, runs: [] });
      const line = lines[lines.length - 1];
      line.runs.push({ offset, text });
      line.end = offset + [...text].length;
      offset = line.end + 1;
    }
  }
  return lines;
}
