// Links the lines of the IR with those of the panes and with the shapes of the picture. `panes.rs` describes the markup.

/** The lines of the IR that a line of a pane or a shape stands for. @param {HTMLElement} link */
function linkedLines(link) {
  const first = targetOf(link);
  const ids = link.dataset.lines?.split(" ").map((number) => first.replace(/\d+$/, number)) ?? [first];
  return ids.map(byId).filter((line) => line !== null);
}

/** For each function, the lines of its panes by the line of the IR. */
const paneLines = cached((/** @type {HTMLElement} */ inside) => {
  /** @type {Map<HTMLElement, HTMLElement[]>} */
  const links = new Map();
  for (const link of all(".pane a[href]", inside)) {
    for (const line of linkedLines(link)) links.set(line, [...(links.get(line) ?? []), link]);
  }
  return links;
});

/** What stands for a line in the panes and in the picture. @param {HTMLElement} line */
function companions(line) {
  const inside = /** @type {HTMLElement} */ (around(line, ".inside"));
  // The shapes of a picture each start at a line, and the nearest one above is the one.
  let [shape, start] = [/** @type {Element | null} */ (null), -1];
  for (const other of all(".flow a", inside)) {
    const number = lineNumber(targetOf(other));
    if (number > start && number <= lineNumber(line.id)) [shape, start] = [other, number];
  }
  return [...(paneLines(inside).get(line) ?? []), ...(shape ? [shape] : [])];
}

/** Scrolls only the pane that holds an element. @param {Element} element */
function bringIntoPane(element) {
  const pane = around(element, ".pane, .flow");
  if (!pane) return;
  const [box, frame, view] = [element, pane, main].map((each) => each.getBoundingClientRect());
  const [top, bottom] = [Math.max(frame.top, view.top), Math.min(frame.bottom, view.bottom)];
  if (box.top < top || box.bottom > bottom) pane.scrollTop += box.top - (top + bottom) / 2;
  if (!pane.matches(".flow")) return;
  if (box.left < frame.left || box.right > frame.right) pane.scrollLeft += box.left - frame.left - frame.width / 2;
}

onClick(".pane a[href]", async (link) => {
  const [lines, links] = [linkedLines(link), paneLines(/** @type {HTMLElement} */ (around(link, ".inside")))];
  lines.forEach(reveal);
  await go(targetOf(link));
  mark("linked", [...lines, ...lines.flatMap((line) => links.get(line) ?? [])]);
});

/** @type {HTMLElement | null} */
let hovered = null;
root.addEventListener("mouseover", ({ target }) => {
  const element = around(target, ".line, .pane a[href], .flow a");
  if (element === hovered) return;
  hovered = element;
  mark("related", !element ? [] : element.matches(".line") ? companions(element) : linkedLines(element));
});
