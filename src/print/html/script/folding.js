// Folds regions away, and opens all that hides an element.

/** @param {HTMLElement} opener */
function toggleFold(opener) {
  opener.classList.toggle("folded");
  const lines = all(".line", /** @type {HTMLElement} */ (around(opener, ".ir")));
  let hiddenUntil = 0;
  lines.forEach((line, number) => {
    if (line.hidden !== number < hiddenUntil) line.hidden = number < hiddenUntil;
    if (line.classList.contains("folded")) hiddenUntil = Math.max(hiddenUntil, Number(line.dataset.end));
  });
  // A group that has never been in view would keep the height that was guessed for it.
  for (const group of new Set(lines.map((line) => line.parentElement))) {
    if (group) group.hidden = !one(".line:not([hidden])", group);
  }
}

/** The lines that open the regions around a line, outermost first. @param {HTMLElement} line */
function openers(line) {
  const number = lineNumber(line.id);
  const candidates = all("[data-end]", /** @type {HTMLElement} */ (around(line, ".ir")));
  return candidates.filter((opener) => lineNumber(opener.id) < number && number < Number(opener.dataset.end));
}

/** Opens all that hides an element. @param {HTMLElement} element */
function reveal(element) {
  for (let outer = element.closest("details"); outer && root.contains(outer); ) {
    outer.open = true;
    outer = outer.parentElement?.closest("details") ?? null;
  }
  const line = around(element, ".line");
  if (line?.hidden) openers(line).filter((opener) => opener.matches(".folded")).forEach(toggleFold);
}
