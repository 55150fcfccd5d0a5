// Elements are built here, and never parsed from a model's text, so that a name stays text.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} classes
 * @param {...Child} children
 */
export function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  for (const child of children) if (child) made.append(child);
  return made;
}

/** @param {string} text @param {() => void} follow */
export function link(text, follow, classes = "") {
  const made = element("button", `link ${classes}`, text);
  made.type = "button";
  made.onclick = follow;
  return made;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {number} count */
export function spelt(count) {
  return count.toLocaleString("en-US");
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${spelt(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @template K, V @param {Map<K, V[]>} lists @param {K} key @param {V} entry */
export function addTo(lists, key, entry) {
  const list = lists.get(key);
  if (list) list.push(entry);
  else lists.set(key, [entry]);
}
