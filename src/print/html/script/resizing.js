// Grips that change the width of the index, the picture and each column of panes, in all functions at once.

const NARROWEST = 60;
const KEY_STEP = 20;

/** In pixels, or empty for as wide as the style says. @type {Map<string, string>} */
const widths = new Map();

/** @param {HTMLElement} part */
function applyWidth(part) {
  const name = part.dataset.resized ?? "";
  const width = widths.get(name) ?? recall(`width ${name}`);
  Object.assign(part.style, width ? { width: `min(${width}px, 70vw)`, flex: "none", minWidth: "0" } : { width: "", flex: "", minWidth: "" });
}

/** @param {string} name @param {number | null} pixels */
function setWidth(name, pixels) {
  const width = pixels === null ? "" : String(Math.round(Math.max(NARROWEST, pixels)));
  widths.set(name, width);
  store(`width ${name}`, width);
  all(`[data-resized="${name}"]`).forEach(applyWidth);
}

/** @param {HTMLElement} part @param {string} name @param {"before" | "after"} side */
function addGrip(part, name, side) {
  const title = "Drag to resize; a double click resets";
  const grip = create("div", { className: `grip ${side}`, role: "separator", ariaOrientation: "vertical", tabIndex: 0, title });
  const widen = (/** @type {number} */ width, /** @type {number} */ right) => setWidth(name, width + (side === "after" ? right : -right));
  grip.onpointerdown = ({ pointerId, clientX: start }) => {
    const width = part.offsetWidth;
    grip.setPointerCapture(pointerId);
    grip.onpointermove = ({ clientX }) => widen(width, clientX - start);
  };
  grip.onlostpointercapture = () => (grip.onpointermove = null);
  grip.ondblclick = () => setWidth(name, null);
  grip.onkeydown = ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") widen(part.offsetWidth, key === "ArrowLeft" ? -KEY_STEP : KEY_STEP);
  };
  part.dataset.resized = name;
  part[side](grip);
  applyWidth(part);
}

all(":scope > nav").forEach((index) => addGrip(index, "index", "after"));
forEachUnpacked((view) => {
  all(":scope > .flow", view).forEach((picture) => addGrip(picture, "flow", "after"));
  all(":scope > aside", view).forEach((column, number) => addGrip(column, `panes ${number}`, "before"));
});
