// The current line, and going to a line, a value or a symbol.

/** The line that the keys act on. */
const currentLine = () => around(marked.get("current")?.[0], ".line");
const currentSymbol = () => around(byId(targetOf(one("nav .current") ?? root)), ".symbol");

/** @param {HTMLElement} line @param {ScrollLogicalPosition} block */
function selectLine(line, block = "nearest") {
  const others = companions(line);
  const entry = one(`nav ${linksTo(around(line, ".symbol")?.id ?? "")}`);
  mark("linked", []);
  mark("current", [line, ...others, ...(entry ? [entry] : [])]);
  const [box, view] = [line, main].map((each) => each.getBoundingClientRect());
  const isInView = box.top >= view.top + 70 && box.bottom <= view.bottom;
  if (!isInView) line.scrollIntoView({ block });
  others.forEach(bringIntoPane);
}

/** Marks a definition and all its uses. @param {string} id */
function markUses(id) {
  const definition = byId(id);
  const uses = all(`.code ${linksTo(id)}`);
  mark("use", definition?.matches("dfn") ? [definition, ...uses] : uses);
}

/** @param {string} id */
async function show(id) {
  const symbol = byId(/^(x[\da-f]+)?s\d+/.exec(id)?.[0] ?? "");
  if (symbol) await unpack(symbol);
  const target = byId(id);
  if (!target) return;
  reveal(target);
  if (!target.matches(".line")) markUses(id);
  const line = around(target, ".line");
  if (line) return selectLine(line, "center");
  target.scrollIntoView({ block: ownsAddress ? "start" : "nearest" });
  mark("current", all(`nav ${linksTo(id)}`));
}

/** @param {string} id */
function go(id) {
  // A sandboxed frame may not write its history, and an address is then of no use anyway.
  if (ownsAddress && window === window.top && location.hash !== `#${id}`) history.pushState(null, "", `#${id}`);
  return show(id);
}

const showAddress = () => show(location.hash.slice(1).replace(/%[2-7][\da-f]/gi, decodeURIComponent));

onClick("a[href], dfn", (link, event) => {
  const line = around(link, ".line");
  const isOnFoldMark = link.matches(".line[data-end] > .number") && event.clientX > link.getBoundingClientRect().right - 18;
  if (line && isOnFoldMark) return toggleFold(line);
  // So that going back returns to the line that was clicked.
  if (line && ownsAddress && window === window.top && link.matches(".code a")) history.replaceState(null, "", `#${line.id}`);
  void go(link.matches("dfn") ? link.id : targetOf(link));
});

onClick(".line", (line) => {
  if (line.matches(".folded")) toggleFold(line);
  selectLine(line);
});
