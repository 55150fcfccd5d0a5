// The pieces that the panel is made of.

/** @import { Manual, Value } from "./contents.js" */
/** @import { Child } from "./dom.js" */
import { element, link, spelt } from "./dom.js";

const [FIRST_ROWS, MORE_ROWS] = [8, 200];

/** Nothing for no entries, and only the first of many.
 * @template T @param {string} title @param {T[]} entries @param {(entry: T) => Node} draw */
export function section(title, entries, draw) {
  if (!entries.length) return undefined;
  const made = element("section", "", element("h2", "", title));
  /** @param {number} start @param {number} end */
  const add = (start, end) => {
    made.append(...entries.slice(start, end).map((each) => draw(each)));
    if (end >= entries.length) return;
    const more = link(`${spelt(entries.length - end)} more`, () => {
      more.remove();
      add(end, end + MORE_ROWS);
    });
    made.append(more);
  };
  add(0, entries.length > FIRST_ROWS + 1 ? FIRST_ROWS : entries.length);
  return made;
}

/** @param {Child} left @param {Child} right */
export function row(left, right) {
  return element("div", "row", element("span", "muted", left), element("span", "", right));
}

/** @param {NonNullable<Value["statistics"]>} statistics */
export function histogram({ min, max, bins = [], nonFinite }) {
  const bars = bins.map((height) => {
    const bar = element("i", "");
    bar.style.height = `${height}%`;
    return bar;
  });
  return element(
    "div",
    "mono",
    bars.length > 0 && element("div", "histogram", ...bars),
    min && row(min, element("span", "muted", max)),
    nonFinite > 0 && element("div", "", `${spelt(nonFinite)} NaN or infinite`),
  );
}

/** Each has the names of values, or of a module. @param {string[]} ends @param {string[]} starts */
export function cutFlags(ends, starts) {
  return section("Cut here", starts.length ? ["--to", "--from"] : ["--to"], (flag) => {
    const names = flag === "--to" ? ends : starts;
    const text = names
      .map((name) => `${flag}${name.startsWith("-") ? "=" : " "}${shellWord(name)}`)
      .join(" ");
    const code = element("code", "", text);
    const copy = element("button", "", "Copy");
    copy.onclick = async () => {
      getSelection()?.selectAllChildren(code); // for a browser that forbids the clipboard
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
    };
    return element("div", "flag", code, copy);
  });
}

/** As a POSIX shell reads it back. @param {string} name */
function shellWord(name) {
  return /^[\w./:@%+=,-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
}

/** @param {Manual} manual */
export function manualSection({ origin, doc, sections }) {
  const [first, ...rest] = paragraphsOf(doc);
  const tables = Object.entries(sections).flatMap(([title, rows]) => [
    element("h3", "", title),
    ...rows.map(([name, note]) =>
      element("p", "muted", element("code", "", name), " ", ...inline(note)),
    ),
  ]);
  return element(
    "section",
    "",
    element("h2", "", "Operator"),
    first,
    element("p", "muted", origin),
    element("details", "", element("summary", "", "Full reference"), ...rest, ...tables),
  );
}

/** Of ONNX's Markdown, only paragraphs and code are told apart. @param {string} doc */
function paragraphsOf(doc) {
  return doc.split(/^\s*```.*$/m).flatMap((part, at) => {
    if (at % 2) return [element("pre", "", part.trim())];
    const paragraphs = part.split(/\n\s*\n|\n(?=\s*[-*] )/).filter((each) => each.trim());
    return paragraphs.map(
      (each) => /** @type {HTMLElement} */ (element("p", "doc", ...inline(each))),
    );
  });
}

/** With what stands between backticks as code. @param {string} text */
export function withCode(text) {
  return text.split("`").map((part, at) => (at % 2 ? element("code", "", part) : part));
}

/** @param {string} text */
function inline(text) {
  return withCode(text.replace(/\[([^\]]+)\]\([^)]*\)|\*\*/g, "$1"));
}
