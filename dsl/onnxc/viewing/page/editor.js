// Within VS Code: keeps the level across edits, and ties the selection to the editor's cursor.

/** @import { Host } from "./contents.js" */
/** @import { Session } from "./session.js" */
import { revealOffset, selectedSpans } from "./source.js";

/** @param {Session} session @param {Host} host @param {() => void} hidePanes */
export function joinEditor(session, host, hidePanes) {
  let isFollowing = false;
  session.enter(session.model.levelAt(host.getState()?.trail ?? []));
  session.listen(() => {
    host.setState({ trail: session.model.trailTo(session.place.level) });
    const [span] = selectedSpans(session);
    if (span && !isFollowing) host.postMessage({ span });
  });
  addEventListener("message", ({ data }) => {
    if (data.previewOf) {
      session.model.contents.file = data.previewOf;
      hidePanes();
      session.go(session.place);
    }
    if (typeof data.offset !== "number") return;
    isFollowing = true;
    revealOffset(session, data.offset, data.lineEnd, data.word);
    isFollowing = false;
  });
  host.postMessage({ isReady: true });
}
