// Hands each key and each click to the file that asked for it.

/** @type {Map<string, {help: string, action: () => unknown}>} */
const keys = new Map();

/** @param {string} key @param {string} help What the list of keys says. @param {() => unknown} action */
const onKey = (key, help, action) => keys.set(key, { help, action });

/** Two keys that move by 1 and by -1.
 * @param {string} next @param {string} previous @param {string} help @param {(step: number) => unknown} move */
function onKeyPair(next, previous, help, move) {
  onKey(next, help, () => move(1));
  onKey(previous, help, () => move(-1));
}

/** @typedef {(element: HTMLElement, event: MouseEvent) => unknown} ClickAction */
/** @type {{selector: string, action: ClickAction}[]} */
const clicks = [];

/** A click goes to the innermost element that has an action, and to the last action that fits that.
 * @param {string} selector @param {ClickAction} action */
const onClick = (selector, action) => clicks.push({ selector, action });

const keyTarget = ownsAddress ? document.body : root;
keyTarget.addEventListener("keydown", (event) => {
  const key = keys.get(event.key);
  if (!key || event.ctrlKey || event.metaKey || event.altKey || around(event.target, "input[type=search]")) return;
  event.preventDefault();
  event.stopPropagation();
  key.action();
});

root.addEventListener("click", (event) => {
  const element = around(event.target, clicks.map(({ selector }) => selector).join());
  if (!element || !root.contains(element) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (element.matches("a")) event.preventDefault();
  clicks.findLast(({ selector }) => element.matches(selector))?.action(element, event);
});
