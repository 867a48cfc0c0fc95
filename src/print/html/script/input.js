// Hands each key and each click to the file that asked for it.

/** @type {Map<string, {help: string, action: () => unknown}>} */
const keys = new Map();
let isKeyHeld = false;

/** A `<button data-key>` does the same.
 * @param {string} key @param {string} help What the list of keys says. @param {() => unknown} action */
function onKey(key, help, action) {
  keys.set(key, { help, action });
  all(`.bar button[data-key="${key}"]`).forEach((button) => (button.title = `${help} (${key})`));
}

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

onClick("button[data-key]", (button) => keys.get(button.dataset.key ?? "")?.action());

const keyTarget = ownsAddress ? document.body : root;
keyTarget.addEventListener("keyup", () => (isKeyHeld = false));
keyTarget.addEventListener("keydown", (event) => {
  const key = keys.get(event.key);
  // Many keyboards need AltGr for brackets, which Windows reports as Ctrl and Alt.
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (!key || isShortcut || around(event.target, "input[type=search]")) return;
  event.preventDefault();
  event.stopPropagation();
  isKeyHeld = event.repeat;
  key.action();
});

root.addEventListener("click", (event) => {
  const element = around(event.target, clicks.map(({ selector }) => selector).join());
  if (!element || !root.contains(element) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (element.matches("a")) event.preventDefault();
  clicks.findLast(({ selector }) => element.matches(selector))?.action(element, event);
});
