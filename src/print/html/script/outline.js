// Ways to see less of a long function: fold a region, fold all straight-line code and long lists, or focus on one loop.

/** @param {HTMLElement} opener */
const isOutlined = (opener) => isOn("outline") && opener.matches("[data-run]");

/** @param {HTMLElement} view */
function applyOutline(view) {
  setFolds(view, all("[data-run]", view), isOutlined);
  abridgeLists(view, isOn("outline"));
}

/** Keeps the line at hand where it is, or else the line that folds it away. */
function toggleOutline() {
  const [line, { offset }] = [lineAtHand(), here()];
  unpackedViews().forEach(applyOutline);
  if (line) void scrollToPut(line.hidden ? (openers(line).findLast((opener) => !opener.hidden) ?? line) : line, offset);
}

/** Folds all that is neither in a loop nor around it. For the loop in focus, it undoes that.
 * @param {HTMLElement | null | undefined} loop */
function toggleFocus(loop) {
  if (!loop) return say("There is no loop here.");
  const [view, isUndone] = [viewOf(loop), loop.matches(".focused")];
  const isOutside = (/** @type {HTMLElement} */ opener) => opener !== loop && !encloses(opener, loop) && !encloses(loop, opener);
  recordJump(loop.id);
  mark("focused", isUndone ? [] : [loop]);
  setFolds(view, all("[data-end]", view), isUndone ? isOutlined : isOutside);
  abridgeLists(view, !isUndone || isOn("outline"));
  reveal(loop);
  void scrollToPut(loop, roomFor(loop).top - main.getBoundingClientRect().top + 3 * MARGIN);
  markCurrent(loop);
  say(isUndone ? "" : "All but this loop is folded. The same key or button unfolds it.");
}

/** The innermost line around the one at hand, or that itself, that fits. @param {string} selector */
function openerAtHand(selector) {
  const line = lineAtHand();
  return line && [...openers(line), line].findLast((opener) => opener.matches(selector));
}

onKey("f", "Fold or unfold the region or the straight-line code", () => {
  const opener = openerAtHand("[data-end]");
  if (!opener) return;
  toggleFold(opener);
  select(opener);
});
onKey("z", "Fold or unfold all straight-line code", () => setSwitch("outline", !isOn("outline")));
onKey("m", "Focus on the main loop", () => toggleFocus(one(".inside:not([hidden]) [data-loop=main]", symbolAtHand())));
onKey("F", "Focus on the loop around the line", () => toggleFocus(openerAtHand("[data-loop]")));
onClick(".dots", spellOut);
switchActions.set("outline", toggleOutline);
forEachUnpacked((view) => isOn("outline") && applyOutline(view));
