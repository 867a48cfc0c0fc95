// Keys that move by lines, words and functions.

/** After a scroll or Esc, the first press takes the first line in view. @param {number} step */
function moveLine(step) {
  const from = lineAtHand();
  const lines = all(".line:not([hidden], :is(details:not([open]), .inside[hidden]) .line)");
  const symbol = symbolAtHand() ?? root;
  const below = () => lines.find((line) => symbol.compareDocumentPosition(line) & Node.DOCUMENT_POSITION_FOLLOWING);
  const line = !from ? below() : from === currentLine() ? lines[lines.indexOf(from) + step] : from;
  main.focus({ preventScroll: true });
  if (line) select(line);
}

/** @param {number} step */
function moveWord(step) {
  const line = lineAtHand();
  const word = line && neighbour(all(".code :is(a, dfn, [data-to])", line), markedAs("word"), step);
  if (word) selectWord(word);
}

/** @param {number} step */
function moveSymbol(step) {
  // The first is the declarations.
  const symbol = neighbour(all(".symbol").slice(1), symbolAtHand(), step);
  if (symbol) void go(symbol.id);
}

onKeyPair("j", "k", "Next or previous line", moveLine);
onKeyPair("l", "h", "Next or previous value in the line; Enter goes to its definition", moveWord);
onKeyPair("]", "[", "Next or previous function", moveSymbol);
onKey("Escape", "Clear the marks", () => {
  traceValue("");
  ["linked", "current"].forEach((name) => mark(name, []));
});
