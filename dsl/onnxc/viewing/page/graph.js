// Shows the drawing of the current level, with its selection, its marks and its colours.

/** @import { Level, Place } from "./contents.js" */
/** @import { Session } from "./session.js" */
import { Camera } from "./camera.js";
import { byId, counted } from "./dom.js";
import { wordOf } from "./model.js";

const SVG = "http://www.w3.org/2000/svg";

export class Graph {
  /** @type {"" | "parameters" | "macs"} */
  #measure = "";
  /** @type {SVGGElement[]} */
  #boxes = [];
  /** @type {SVGGElement[]} */
  #arrows = [];
  /** How each level was last seen. @type {Map<Level, {x: number, y: number, scale: number}>} */
  #views = new Map();
  /** @type {Level | undefined} */
  #shown;

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    this.scene = byId("scene");
    this.camera = new Camera(byId("canvas"), this.scene);
    byId("canvas").onclick = (event) => this.#click(/** @type {Element} */ (event.target));
    session.listen(() => {
      if (this.level !== this.#shown) this.#draw();
      this.#showSelection(session.place);
    });
  }

  get level() {
    return /** @type {Level} */ (this.session.model.items[this.session.place.level].level);
  }

  /** @param {"" | "parameters" | "macs"} measure */
  colourBy(measure) {
    this.#measure = measure;
    this.#decorate();
  }

  /** Selects the nearest box in a direction. @param {number} dx @param {number} dy */
  step(dx, dy) {
    const from = this.#boxes.find((each) => each.classList.contains("selected"));
    const start = from ? centreOf(from) : undefined;
    const costs = this.#boxes.map((box) => {
      const { x, y } = centreOf(box);
      if (!start) return y;
      const ahead = (x - start.x) * dx + (y - start.y) * dy;
      const aside = Math.abs((x - start.x) * dy + (y - start.y) * dx);
      return ahead > 1 ? ahead + aside * (dx ? 4 : 0.5) : Infinity;
    });
    const least = Math.min(...costs);
    if (least < Infinity) this.session.select(selectionOf(this.level.boxes[costs.indexOf(least)]));
  }

  #draw() {
    const { camera, level, session } = this;
    if (this.#shown)
      this.#views.set(this.#shown, { x: camera.x, y: camera.y, scale: camera.scale });
    this.#shown = level;
    const template = /** @type {HTMLTemplateElement} */ (
      byId(`drawing-${session.place.side}-${level.drawing}`)
    );
    const drawing = /** @type {SVGSVGElement} */ (template.content.children[0].cloneNode(true));
    const [width, height] = [drawing.width.baseVal.value, drawing.height.baseVal.value];
    this.scene.replaceChildren(...drawing.children);
    this.#boxes = [...this.scene.querySelectorAll("g")].filter((each) => each.dataset.box);
    this.#arrows = [...this.scene.querySelectorAll("g")].filter((each) => each.dataset.arrow);
    for (const [at, arrow] of this.#arrows.entries()) {
      const reach = /** @type {Element} */ (arrow.children[0].cloneNode());
      reach.setAttribute("class", "reach");
      arrow.append(reach, svgText("title", this.#described(level.arrows[at].slice(2))));
    }
    camera.open(width, height, session.place.level === 0);
    Object.assign(camera, this.#views.get(level));
    camera.pan(0, 0);
    this.#decorate();
  }

  /** @param {number[]} values */
  #described(values) {
    const { model } = this.session;
    const lines = values.slice(0, 6).map((id) => `${model.values[id].name}: ${model.typeOf(id)}`);
    return lines.join("\n") + (values.length > 6 ? `\nand ${values.length - 6} more` : "");
  }

  #decorate() {
    const { model } = this.session;
    const measure = this.#measure;
    const amounts = this.level.boxes.map((box) =>
      measure && typeof box === "number" ? (model.items[box][measure] ?? 0) : 0,
    );
    const [total, most] = [amounts.reduce((a, b) => a + b, 0), Math.max(...amounts)];
    for (const [at, box] of this.level.boxes.entries()) {
      const drawn = this.#boxes[at];
      drawn.querySelector(".badge")?.remove();
      drawn.style.setProperty("--heat", `${80 * Math.sqrt(amounts[at] / (most || 1))}%`);
      if (typeof box !== "number") continue;
      const mark = model.markOf(box);
      if (mark) drawn.dataset.mark = mark;
      const words = [mark && this.#tally(box, mark), amounts[at] && percent(amounts[at] / total)];
      if (words.some(Boolean)) addBadge(drawn, words.filter(Boolean).join(" · "));
    }
    this.scene.classList.toggle("heated", Boolean(measure));
    this.scene.classList.toggle("compared", this.session.models.length > 1);
    byId("legend").hidden = !measure;
    byId("legend").textContent = this.#legend(total);
  }

  /** @param {number} id @param {string} mark */
  #tally(id, mark) {
    const notes = this.session.model.notesOf(id);
    if (mark === "error" || mark === "warning") {
      return counted(notes.filter((each) => wordOf(each) === mark).length, mark);
    }
    const changes = notes.filter((each) => "kind" in each).length;
    return this.session.model.items[id].kind ? counted(changes, "change") : mark;
  }

  /** @param {number} total */
  #legend(total) {
    const { assumedSizes, uncounted } = this.session.model.contents;
    const noun = this.#measure === "macs" ? "MACs" : "parameters";
    let text = total ? `Share of this level's ${noun}` : `This level has no known ${noun}`;
    if (this.#measure !== "macs") return text;
    const sizes = Object.entries(assumedSizes).map(([name, size]) => `${name} = ${size}`);
    if (total && sizes.length) text += `, with ${sizes.slice(0, 6).join(", ")}`;
    return uncounted ? `${text}. ${counted(uncounted, "node")} could not be counted.` : text;
  }

  /** @param {Place} place */
  #showSelection({ item, values = [] }) {
    const { boxes, arrows } = this.level;
    const chosen = new Set(values);
    const carries = arrows.map(([, , ...own]) => own.some((each) => chosen.has(each)));
    // A constant has no arrow, so the boxes that it is written in stand for it.
    const readers = carries.includes(true) ? [] : values.flatMap((id) => this.#near(id));
    const isSelected = boxes.map((box) =>
      typeof box === "number"
        ? box === item || readers.includes(box)
        : box.some((id) => chosen.has(id)),
    );
    for (const [at, box] of this.#boxes.entries()) box.classList.toggle("selected", isSelected[at]);
    for (const [at, [start, end]] of arrows.entries()) {
      const touches = item !== undefined && (isSelected[start] || isSelected[end]);
      this.#arrows[at].classList.toggle("selected", carries[at] || touches);
    }
    const first = this.#boxes[isSelected.indexOf(true)] ?? this.#arrows[carries.indexOf(true)];
    if (first) this.camera.bringIntoView(first);
  }

  /** @param {number} value */
  #near(value) {
    const { model } = this.session;
    return [model.makerOf(value) ?? -1, ...model.readersOf(value)];
  }

  /** @param {Element} target */
  #click(target) {
    if (this.camera.wasDragged) return;
    const { box, arrow } = target.closest("g")?.dataset ?? {};
    const hit = box ? this.level.boxes[Number(box)] : undefined;
    if (typeof hit === "number" && this.session.model.items[hit].kind) this.session.enter(hit);
    else if (hit !== undefined) this.session.select(selectionOf(hit));
    else this.session.select(arrow ? { values: this.level.arrows[Number(arrow)].slice(2) } : {});
  }
}

/** @param {number | number[]} box */
function selectionOf(box) {
  return typeof box === "number" ? { item: box } : { values: box };
}

/** Of its outline, which a badge would shift. @param {Element} box */
function centreOf(box) {
  const outline = box.querySelector("rect:not(.sheet)") ?? box;
  const { x, y, width, height } = outline.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

/** @param {string} tag @param {string} text */
function svgText(tag, text) {
  const made = document.createElementNS(SVG, tag);
  made.textContent = text;
  return made;
}

/** Below the box, where it hides no arrowhead. @param {Element} box @param {string} text */
function addBadge(box, text) {
  const made = svgText("text", text);
  made.setAttribute("class", "badge");
  const height = box.querySelector("rect")?.height.baseVal.value ?? 0;
  made.setAttribute("y", `${height + (box.querySelector(".sheet") ? 21 : 13)}`);
  box.append(made);
}

/** @param {number} share */
function percent(share) {
  return share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}
