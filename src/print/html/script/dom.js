// Finding elements, and marking them. Nothing outside `root` is touched, so a page may hold several.

const root = /** @type {HTMLElement} */ (document.currentScript?.parentElement);
const ownsAddress = root.classList.contains("page");

/** @param {string} selector @param {ParentNode} within */
const all = (selector, within = root) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
/** @param {string} selector @param {ParentNode} within */
const one = (selector, within = root) => /** @type {HTMLElement | null} */ (within.querySelector(selector));
/** @param {EventTarget | null | undefined} target @param {string} selector */
const around = (target, selector) =>
  target instanceof Element ? /** @type {HTMLElement | null} */ (target.closest(selector)) : null;
/** @param {string} id */
const byId = (id) => {
  const found = document.getElementById(id);
  return !found || root.contains(found) ? found : one(`[id="${CSS.escape(id)}"]`);
};
/** @param {string} id */
const linksTo = (id) => `a[href="#${CSS.escape(id)}"]`;
/** @param {Element} link */
const targetOf = (link) => link.getAttribute("href")?.slice(1) ?? "";
/** @param {string} id */
const lineNumber = (id) => Number(id.slice(id.lastIndexOf("-") + 1));

const main = /** @type {HTMLElement} */ (one("main"));

/** @type {Map<string, Element[]>} */
const marked = new Map();

/** Gives a class to these elements, and takes it from those that had it.
 * @param {string} name @param {Element[]} elements */
function mark(name, elements) {
  marked.get(name)?.forEach((element) => element.classList.remove(name));
  elements.forEach((element) => element.classList.add(name));
  marked.set(name, elements);
}

/** Computes something once for each element.
 * @template T @param {(element: HTMLElement) => T} compute @returns {(element: HTMLElement) => T} */
function cached(compute) {
  const known = new WeakMap();
  return (element) => known.get(element) ?? known.set(element, compute(element)).get(element);
}

/** The element with a mark, or the first of several. @param {string} name */
const markedAs = (name) => /** @type {HTMLElement | undefined} */ (marked.get(name)?.[0]);

/** The view that an element is in: the rows of one function, with their picture and panes. @param {Element} element */
const viewOf = (element) => /** @type {HTMLElement} */ (around(element, ".inside"));

/** @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties */
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** The neighbour of an item in a list, which wraps around.
 * @template T @param {T[]} list @param {T | null | undefined} from @param {number} step */
function neighbour(list, from, step) {
  const index = from ? list.indexOf(from) : -1;
  return list.at(index < 0 ? Math.min(step, 0) : (index + step) % list.length);
}
