// What is in view, and bringing things there. Only `main` and the panes scroll, never the page around a fragment.

/** How near to the edge of the view a line is brought, in pixels. */
const MARGIN = 20;

/** Where the view starts and ends for an element, without the headings that stick above it. @param {Element} element */
function roomFor(element) {
  const { top, bottom } = main.getBoundingClientRect();
  const symbol = around(element.parentElement, ".symbol");
  const headings = symbol ? all(":scope > :is(summary, .passes), :scope > :not([hidden]) > .ir > .names", symbol) : [];
  return { top: headings.reduce((sum, heading) => sum + heading.offsetHeight, top), bottom };
}

/** Whether some of it shows. @param {Element} element @param {{top: number, bottom: number}} room */
function isInView(element, room = roomFor(element)) {
  if (!element.checkVisibility()) return false;
  const box = element.getBoundingClientRect();
  return box.bottom > room.top + 1 && box.top < room.bottom - 1;
}

const symbolsInView = () => all(".symbol").filter((symbol) => isInView(symbol, main.getBoundingClientRect()));

/** Asks the groups first, since asking a line makes the browser lay out its group. @param {HTMLElement} symbol */
function firstLineInView(symbol) {
  const groups = all(":scope > :not([hidden]) > .ir :has(> .line)", symbol);
  const room = roomFor(groups[0] ?? symbol);
  const lines = groups.filter((group) => isInView(group, room)).flatMap((group) => all(".line", group));
  return lines.find((line) => isInView(line, room));
}

/** @type {Element | null} */
let settling = null;

/** Scrolls until an element is this far below the top of the view. @param {Element} element @param {number} offset */
async function scrollToPut(element, offset) {
  const align = () => (main.scrollTop += element.getBoundingClientRect().top - main.getBoundingClientRect().top - offset);
  const isFar = !isInView(element);
  align();
  // The heights of the groups around a far element were guessed, and change as those come into view.
  settling = isFar ? element : null;
  for (let frame = 0; frame < 3; frame++) {
    await new Promise(requestAnimationFrame);
    if (settling === element) align();
  }
}

/** Scrolls as little as will do if it is near, and else to the upper third. Of a tall one, the start shows.
 * @param {Element} element */
function bringIntoView(element) {
  const [box, { top, bottom }, origin] = [element.getBoundingClientRect(), roomFor(element), main.getBoundingClientRect().top];
  if (box.top >= top && box.bottom <= bottom) return void (settling = null);
  const [highest, lowest] = [top + MARGIN, bottom - MARGIN - box.height];
  const isNear = box.bottom > top - MARGIN && box.top < bottom + MARGIN;
  const wanted = isNear ? box.top : top + (bottom - top) / 3;
  void scrollToPut(element, Math.max(highest, Math.min(wanted, lowest)) - origin);
}

/** Scrolls only the pane that holds an element. @param {Element} element */
function bringIntoPane(element) {
  const pane = around(element, ".pane, .flow, nav");
  if (!pane?.checkVisibility()) return;
  const [box, frame, view] = [element, pane, main].map((each) => each.getBoundingClientRect());
  const [top, bottom] = [Math.max(frame.top, view.top), Math.min(frame.bottom, view.bottom)];
  if (box.top < top || box.top + Math.min(box.height, MARGIN) > bottom) pane.scrollTop += box.top - (top + bottom) / 2;
  if (!pane.matches(".flow")) return;
  if (box.left < frame.left || box.right > frame.right) pane.scrollLeft += (box.left + box.right - frame.left - frame.right) / 2;
}
