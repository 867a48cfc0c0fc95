// Keys that move through the code.

/** The neighbour of an element in a list, which wraps around.
 * @template T @param {T[]} list @param {T | null} from @param {number} step */
function neighbour(list, from, step) {
  const index = from === null ? -1 : list.indexOf(from);
  return list.at(index < 0 ? Math.min(step, 0) : (index + step) % list.length);
}

/** @param {number} step */
function moveLine(step) {
  const from = currentLine();
  const lines = all(".line:not([hidden], details:not([open]) .line)", from ? root : (currentSymbol() ?? root));
  const line = lines[from ? lines.indexOf(from) + step : 0];
  main.focus({ preventScroll: true });
  if (line) selectLine(line);
}

/** @param {HTMLElement | undefined} word */
function focusWord(word) {
  if (!word) return;
  reveal(word);
  if (word.id) word.tabIndex = -1;
  word.focus({ preventScroll: true });
  markUses(word.id || targetOf(word));
  selectLine(/** @type {HTMLElement} */ (around(word, ".line")));
}

/** @param {HTMLElement[]} words @param {number} step */
const moveAmong = (words, step) => focusWord(neighbour(words, around(document.activeElement, ".code *"), step));
const wordsOfLine = () => all(".line.current .code :is(a, dfn)");

/** @param {number} step */
function moveSymbol(step) {
  const symbol = neighbour(all(".symbol:has(> .packed, .flow)"), currentSymbol(), step);
  if (symbol) void go(symbol.id);
}

onKeyPair("j", "k", "Next or previous line", moveLine);
onKeyPair("l", "h", "Next or previous value in the line", (step) => moveAmong(wordsOfLine(), step));
onKeyPair("n", "N", "Next or previous use", (step) => moveAmong(all(".use"), step));
onKeyPair("]", "[", "Next or previous function", moveSymbol);
onKey("f", "Fold or unfold the region", () => {
  const line = currentLine();
  const opener = line && (line.dataset.end ? line : openers(line).at(-1));
  if (!opener) return;
  toggleFold(opener);
  selectLine(opener);
});
onKey("Escape", "Clear the marks", () => ["use", "linked", "current"].forEach((name) => mark(name, [])));
