// The switches and the theme, which a page keeps over a reload. A switch named `x` sets `data-x` on the root, and shows or
// hides each element with `data-pane="x"`.

/** A fragment leaves the storage of the page around it alone.
 * @template T @param {(storage: Storage) => T} use */
function withStorage(use) {
  try {
    return ownsAddress ? use(localStorage) : null;
  } catch {
    // A sandboxed frame has none, and a full one refuses more.
    return null;
  }
}

/** @param {string} name */
const recall = (name) => withStorage((storage) => storage.getItem(`ptxt ${name}`));
/** @param {string} name @param {string} value */
const store = (name, value) => withStorage((storage) => storage.setItem(`ptxt ${name}`, value));

/** @type {Map<string, () => unknown>} */
const switchActions = new Map();

/** @param {string} name */
const isOn = (name) => root.dataset[name] === "true";

/** @param {ParentNode} within */
function showPanes(within) {
  for (const pane of all("[data-pane]", within)) pane.hidden = !isOn(pane.dataset.pane ?? "");
  for (const column of all("aside", within)) column.hidden = !one(":scope > :not([hidden])", column);
}

/** Overlays are numbered anew in each page, and a page of passes starts with fewer panes. So a switch is kept under its
 * label and the state that it starts in. */
const switchKeys = new Map([...all("[data-switch]")].map((button) => [button, `switch ${button.textContent} ${button.ariaPressed}`]));

/** @param {string} name @param {boolean} state */
function setSwitch(name, state) {
  const button = one(`[data-switch="${name}"]`);
  if (!button) return;
  button.ariaPressed = root.dataset[name] = String(state);
  store(switchKeys.get(button) ?? "", String(state));
  showPanes(root);
  switchActions.get(name)?.();
}

function toggleTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  store("theme", (root.dataset.theme = isDark ? "light" : "dark"));
}

onClick("button[data-switch]", (button) => setSwitch(button.dataset.switch ?? "", button.ariaPressed !== "true"));
onClick("button[data-theme]", toggleTheme);
onKey("t", "Light or dark", toggleTheme);

root.dataset.theme = recall("theme") ?? "";
for (const button of all("[data-switch]")) {
  button.ariaPressed = root.dataset[button.dataset.switch ?? ""] = recall(switchKeys.get(button) ?? "") ?? String(button.ariaPressed);
}
showPanes(root);
forEachUnpacked(showPanes);
