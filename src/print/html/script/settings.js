// The switches of the toolbar. That named `x` sets `data-x` on the root, and shows or hides each `data-pane="x"`.

/** @param {ParentNode} within */
function showPanes(within) {
  for (const pane of all("[data-pane]", within)) pane.hidden = root.dataset[pane.dataset.pane ?? ""] === "false";
}

/** @param {HTMLElement} button @param {boolean} isOn */
function setSwitch(button, isOn) {
  button.ariaPressed = root.dataset[button.dataset.switch ?? ""] = String(isOn);
  showPanes(root);
}

function toggleTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

onClick("button[data-switch]", (button) => setSwitch(button, button.ariaPressed !== "true"));
onClick("button[data-theme]", toggleTheme);
onKey("t", "Light or dark", toggleTheme);
all("[data-switch]").forEach((button) => setSwitch(button, button.ariaPressed === "true"));
forEachUnpacked(showPanes);
