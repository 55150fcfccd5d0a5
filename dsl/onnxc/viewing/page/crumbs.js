// The way from the whole model to the current level, and the choice between two models.

/** @import { Session } from "./session.js" */
import { byId, element, link } from "./dom.js";

/** @param {Session} session */
export function showCrumbs(session) {
  const back = /** @type {HTMLButtonElement} */ (byId("back"));
  back.onclick = () => session.back();
  session.listen(() => {
    const { model, place } = session;
    const ids = model.ancestry(place.level).filter((id) => model.items[id].level);
    const crumbs = ids.flatMap((id) => [element("span", "muted", "›"), ...crumbOf(session, id)]);
    byId("crumbs").replaceChildren(...crumbs.slice(1));
    back.disabled = !session.canGoBack;
    if (session.models.length > 1) showSides(session);
  });
}

/** A member of a repeat or of a flow comes with a choice of the others.
 * @param {Session} session @param {number} id */
function crumbOf(session, id) {
  const { model, place } = session;
  const { parent, kind, name } = model.items[id];
  const isMember = parent >= 0 && !model.items[parent].level;
  const isNamed = kind === "module" && !isMember;
  const text = id
    ? (isNamed && name) || model.titleOf(kind === "subgraph" ? parent : id)
    : model.contents.file;
  const crumb = link(text, () => session.enter(id));
  if (id === place.level) crumb.ariaCurrent = "location";
  return isMember ? [crumb, memberChoice(session, id)] : [crumb];
}

/** @param {Session} session @param {number} id */
function memberChoice(session, id) {
  const { model, place } = session;
  const members = model.childrenOf(model.items[id].parent);
  const options = members.map((each, at) => {
    const { name, kind, title } = model.items[each];
    const text = name ?? (kind === "subgraph" ? title : `${at + 1} of ${members.length}`);
    const mark = model.markOf(each);
    return new Option(mark ? `${text} (${mark})` : text, `${each}`, false, each === id);
  });
  const choice = element("select", "", ...options);
  choice.ariaLabel = "Which one";
  choice.onchange = () => {
    // The same place, in the other member.
    const below = model.trailTo(place.level).slice(model.trailTo(id).length);
    session.enter(model.levelAt(below, Number(choice.value)));
    byId("canvas").focus();
  };
  return choice;
}

/** @param {Session} session */
function showSides(session) {
  const buttons = ["Before", "After"].map((word, side) => {
    const button = element("button", "", word);
    button.title = session.models[side].contents.file;
    button.ariaPressed = `${side === session.place.side}`;
    button.onclick = () => session.turnTo(side);
    return button;
  });
  byId("sides").replaceChildren(...buttons);
  byId("sides").hidden = false;
}
