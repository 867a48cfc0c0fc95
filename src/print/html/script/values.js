// Follows a value: to its uses, on to what it becomes where a `yield`, a loop or a `goto` hands it over, and back. A word that
// is handed over has the id of what it becomes in `data-to`.

/** The id of its definition. */
let tracedValue = "";
/** The last word from which the reader went on. @type {HTMLElement | undefined} */
let lastHandover;

/** The words that become the traced value. */
const sources = () => all(`[data-to="${CSS.escape(tracedValue)}"]`);
/** The uses by which it becomes another. */
const handovers = () => all(".use[data-to]");

/** Marks a definition and its uses, and says where they lead. @param {string} id @param {HTMLElement | null} [word] One of those. */
function traceValue(id, word) {
  const [definition, uses] = [all(`dfn[id="${CSS.escape(id)}"]`), all(`.inside:not([hidden]) .code ${linksTo(id)}`)];
  tracedValue = id;
  mark("use", [...definition, ...uses]);
  mark("incoming", sources());
  mark("word", word && around(word, ".code") ? [word] : []);
  const name = (definition[0] ?? uses[0])?.textContent;
  if (!name) return say();

  const [stepper, index] = [create("span", { className: "stepper" }), word ? uses.indexOf(word) : -1];
  const count = index < 0 ? `${uses.length} ${uses.length === 1 ? "use" : "uses"}` : `use ${index + 1} of ${uses.length}`;
  stepper.append(...stepButtons("n", "N", "use", count));
  const from = sources().map((source) => create("button", { textContent: source.textContent, onclick: () => goToWord(source) }));
  const to = [...new Map(handovers().map((use) => [use.dataset.to ?? "", use]))].map(([receiver, use]) =>
    create("button", { textContent: byId(receiver)?.textContent ?? "", onclick: () => goOn(use) }),
  );
  const labelled = (/** @type {string} */ label, /** @type {Node[]} */ buttons) => (buttons.length > 0 ? [label, ...buttons] : []);
  say(create("b", { textContent: name }), stepper, ...labelled("comes from", from), ...labelled("becomes", to));
}

/** A constant that is handed over has no definition, so what it becomes stays traced. @param {HTMLElement} word */
function selectWord(word) {
  select(word);
  if (!word.matches("a")) word.tabIndex = -1;
  word.focus({ preventScroll: true });
  traceValue(word.id || targetOf(word) || (word.dataset.to ?? ""), word);
}

/** @param {HTMLElement | null | undefined} word */
function goToWord(word) {
  if (!word) return;
  recordJump(word.id || (around(word, ".line")?.id ?? ""));
  selectWord(word);
}

/** @param {HTMLElement | undefined} handover */
function goOn(handover) {
  lastHandover = handover ?? lastHandover;
  goToWord(byId(handover?.dataset.to ?? ""));
}

/** @param {HTMLElement[]} words @param {HTMLElement | undefined} wanted */
const preferring = (words, wanted) => words.find((word) => word === wanted) ?? words.at(0);

onClick("[data-to]:not(a)", goOn);
// Of a value's several ways on, `>` takes the one that was clicked.
onClick("a[data-to]", (handover) => {
  lastHandover = handover;
  markCurrent(/** @type {HTMLElement} */ (around(handover, ".line")));
  void go(targetOf(handover));
});
onKeyPair("n", "N", "Next or previous use", (step) => goToWord(neighbour(all(".use"), markedAs("word"), step)));
onKeyPair(">", "<", "On to what the value becomes, or back to where it comes from", (step) => {
  const word = markedAs("word");
  if (step > 0) goOn(word?.dataset.to ? word : preferring(handovers(), lastHandover));
  else goToWord(preferring(sources(), lastHandover));
});
