// Folds regions and straight-line code away, and opens all that hides an element. A line with `data-end` can fold those
// that follow it, up to that number.

/** @param {HTMLElement} opener @param {Element} line */
const encloses = (opener, line) => lineNumber(opener.id) < lineNumber(line.id) && lineNumber(line.id) < Number(opener.dataset.end);

/** The lines that can fold a line away, outermost first. @param {HTMLElement} line */
const openers = (line) => all("[data-end]", viewOf(line)).filter((opener) => encloses(opener, line));

/** @param {HTMLElement} view @param {HTMLElement[]} changed @param {(opener: HTMLElement) => boolean} isFolded */
function setFolds(view, changed, isFolded) {
  for (const opener of changed) {
    if (!opener.classList.toggle("folded", isFolded(opener))) continue;
    const count = Number(opener.dataset.end) - lineNumber(opener.id) - 1;
    const label = `⋯ ${count} ${count === 1 ? "line" : "lines"}${opener.dataset.run ? `: ${opener.dataset.run}` : ""}`;
    opener.lastElementChild?.setAttribute("data-folded", label);
  }
  let hiddenUntil = 0;
  all(".line", view).forEach((line, number) => {
    if (line.hidden !== number < hiddenUntil) line.hidden = number < hiddenUntil;
    if (line.classList.contains("folded")) hiddenUntil = Math.max(hiddenUntil, Number(line.dataset.end));
  });
  // The height that is guessed for a group out of view holds only if it shows all its lines.
  for (const group of all(".ir .lazy", view)) group.classList.toggle("sparse", one(":scope > [hidden]", group) !== null);
}

/** @param {HTMLElement} opener */
const toggleFold = (opener) => setFolds(viewOf(opener), [opener], () => !opener.matches(".folded"));

/** Opens all that hides an element. @param {HTMLElement} element */
function reveal(element) {
  for (let outer = element.closest("details"); outer && root.contains(outer); ) {
    outer.open = true;
    outer = outer.parentElement?.closest("details") ?? null;
  }
  if (around(element, ".inside[hidden]")) showView(viewOf(element));
  if (around(element, ".rest")) spellOut(element);
  const line = around(element, ".line");
  if (line?.hidden) setFolds(viewOf(line), openers(line), () => false);
}
