// Abridges long lists of values, such as the accumulators that a loop carries. Those can fill a screen.

const SHOWN_VALUES = 2;
const LONGEST_WHOLE_LIST = 10;

/** Wraps the middle of each long list of a line. Keywords and opcodes stand between lists. */
const wrapLists = cached((line) => {
  const lists = [/** @type {HTMLElement[]} */ ([])];
  for (const word of all(".code > :is(strong, b, a, dfn, u)", line)) {
    if (word.matches("strong, b")) lists.push([]);
    else lists.at(-1)?.push(word);
  }
  for (const list of lists.filter(({ length }) => length > LONGEST_WHOLE_LIST)) {
    const [range, rest, dots] = [new Range(), create("span", { className: "rest" }), create("span", { className: "dots" })];
    range.setStartBefore(list[SHOWN_VALUES]);
    range.setEndAfter(list[list.length - SHOWN_VALUES - 1]);
    range.surroundContents(rest);
    dots.dataset.label = "⋯";
    rest.before(dots);
  }
});

/** Beside another version, that could hide a change. @param {HTMLElement} view @param {boolean} isAbridged */
function abridgeLists(view, isAbridged) {
  const lines = isAbridged ? all(`.ir:not(.columns) .line:has(> .code > :nth-child(${LONGEST_WHOLE_LIST + 1}))`, view) : all(".abridged", view);
  for (const line of lines) {
    wrapLists(line);
    line.classList.toggle("abridged", isAbridged);
  }
}

/** @param {HTMLElement} element */
const spellOut = (element) => around(element, ".abridged")?.classList.remove("abridged");
