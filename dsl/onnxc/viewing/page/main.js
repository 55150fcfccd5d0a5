// Starts each part of the page, and binds the buttons and the keys.

import { showCrumbs } from "./crumbs.js";
import { byId } from "./dom.js";
import { joinEditor } from "./editor.js";
import { Graph } from "./graph.js";
import { Panel } from "./panel.js";
import { Search } from "./search.js";
import { Session } from "./session.js";
import { SourcePane } from "./source.js";

const [ROOM_FOR_SOURCE, ROOM_FOR_PANEL] = [1100, 720];
const [ZOOM_STEP, PAN_STEP] = [1.25, 80];
/** @type {Record<string, [number, number]>} */
const DIRECTIONS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

/** @param {"source" | "panel"} id */
function showPane(id, isShown = Boolean(byId(id).hidden)) {
  byId(id).hidden = !isShown;
  byId(`toggle-${id}`).ariaPressed = `${isShown}`;
  byId("divider").hidden = byId("source").hidden;
}

function followTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const editor = document.body.dataset.vscodeThemeKind;
    document.documentElement.classList.toggle(
      "dark",
      editor ? !editor.endsWith("light") : system.matches,
    );
  };
  system.onchange = apply;
  new MutationObserver(apply).observe(document.body, { attributes: true });
  apply();
}

function bindDivider() {
  const divider = byId("divider");
  divider.onpointerdown = (event) => {
    event.preventDefault();
    divider.setPointerCapture(event.pointerId);
  };
  divider.onpointermove = ({ pointerId, clientX }) => {
    if (!divider.hasPointerCapture(pointerId)) return;
    byId("source").style.width = `${Math.min(Math.max((100 * clientX) / innerWidth, 10), 65)}%`;
  };
}

/** @param {Session} session @param {Graph} graph @param {SourcePane} source */
function bindControls(session, graph, source) {
  const { camera } = graph;
  const colour = /** @type {HTMLSelectElement} */ (byId("colour"));
  colour.onchange = () => graph.colourBy(/** @type {"" | "parameters" | "macs"} */ (colour.value));
  colour.value = "";
  const leave = () => session.leave();
  /** @type {Record<string, () => void>} */
  const keys = {
    "+": () => camera.zoom(ZOOM_STEP),
    "=": () => camera.zoom(ZOOM_STEP),
    "-": () => camera.zoom(1 / ZOOM_STEP),
    0: () => camera.fit(),
    "/": () => /** @type {HTMLInputElement} */ (byId("search")).select(),
    s: () => {
      showPane("source");
      source.update();
    },
    d: () => showPane("panel"),
    t: () => document.documentElement.classList.toggle("dark"),
    Escape: () => (session.place.level ? leave() : session.select({})),
    Backspace: leave,
    Enter: () => {
      const { item } = session.place;
      if (item !== undefined && session.model.items[item].kind) session.enter(item);
    },
  };
  const buttons = {
    "zoom-in": "+",
    "zoom-out": "-",
    "zoom-fit": "0",
    "toggle-source": "s",
    "toggle-panel": "d",
    theme: "t",
  };
  for (const [id, key] of Object.entries(buttons)) byId(id).onclick = keys[key];
  document.onkeydown = (event) => {
    const target = /** @type {Element} */ (event.target);
    const isTaken = target.matches(
      event.key === "Enter" ? "input, select, button, summary" : "input, select",
    );
    if (isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
    const direction = DIRECTIONS[event.key];
    if (direction && event.shiftKey) camera.pan(-PAN_STEP * direction[0], -PAN_STEP * direction[1]);
    else if (direction) graph.step(...direction);
    else if (Object.hasOwn(keys, event.key)) keys[event.key]();
    else return;
    event.preventDefault();
  };
}

function start() {
  const session = new Session(JSON.parse(byId("data").textContent ?? ""));
  followTheme();
  showPane("source", innerWidth >= ROOM_FOR_SOURCE);
  showCrumbs(session);
  new Panel(session);
  new Search(session);
  bindControls(session, new Graph(session), new SourcePane(session));
  bindDivider();
  if (typeof acquireVsCodeApi === "function") {
    joinEditor(session, acquireVsCodeApi(), () => {
      showPane("source", false);
      showPane("panel", innerWidth >= ROOM_FOR_PANEL);
    });
  }
}

start();
