// The current line, and going to a line, a value or a symbol.

const currentLine = () => around(markedAs("current"), ".line");

/** The symbol that keys act on: the one that was last gone to, unless the reader has scrolled away from it. */
function symbolAtHand() {
  const [shown, chosen] = [symbolsInView(), around(markedAs("current"), ".symbol")];
  return shown.find((symbol) => symbol === chosen) ?? shown.find((symbol) => symbol.matches("[open]")) ?? shown.at(0);
}

/** Likewise the current line, or else the first in view. */
function lineAtHand() {
  const [line, symbol] = [currentLine(), symbolAtHand()];
  return line && isInView(line) ? line : symbol && firstLineInView(symbol);
}

/** Marks a line or a symbol, with all that stands for it elsewhere. @param {HTMLElement} element */
function markCurrent(element) {
  const entry = all(`nav ${linksTo(around(element, ".symbol")?.id ?? element.id)}`);
  const others = [...(element.matches(".line") ? companions(element) : []), ...entry];
  mark("linked", []);
  mark("current", [element, ...others]);
  others.filter((other) => !around(other, ".pane")).forEach(bringIntoPane);
  if (element.matches(".line")) alignPanes(element);
}

/** Makes an element's line the current one. That may be taller than the view, so it is the element that has to show.
 * @param {HTMLElement} element */
function select(element) {
  const line = /** @type {HTMLElement} */ (around(element, ".line"));
  reveal(element);
  const isTall = line.offsetHeight > main.offsetHeight / 3;
  bringIntoView(isTall && element.checkVisibility() ? element : line);
  markCurrent(line);
}

/** @param {string} id */
async function show(id) {
  const target = await unpackedById(id);
  if (!target) return;
  if (!target.matches(".line")) traceValue(id, target);
  if (around(target, ".line")) return select(target);
  reveal(target);
  const symbol = /** @type {HTMLElement} */ (around(target, ".symbol") ?? target);
  // The slider must not slip from under the mouse.
  if (target === symbol || symbol.getBoundingClientRect().top < main.getBoundingClientRect().top) void scrollToPut(symbol, 0);
  markCurrent(symbol);
}

/** As `show`, in a way that Back undoes. @param {string} id */
function go(id) {
  recordJump(id);
  return show(id);
}

onClick(".line", (line) => {
  if (line.matches(".folded")) toggleFold(line);
  markCurrent(line);
});

onClick("a[href], dfn", (link) => {
  const line = around(link, ".line");
  // So that Back returns to the line that was clicked.
  if (line) markCurrent(line);
  void go(link.matches("dfn") ? link.id : targetOf(link));
});

onClick(".line[data-end] > .number:first-child", (number, { clientX }) => {
  const [line, isOnArrow] = [/** @type {HTMLElement} */ (number.parentElement), clientX > number.getBoundingClientRect().right - 18];
  return isOnArrow ? toggleFold(line) : go(line.id);
});
