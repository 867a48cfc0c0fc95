// Steps through the loops, the findings and the changes of all functions.

/** Gives an element on each line to stop at, in order. @typedef {(view: HTMLElement) => HTMLElement[]} FindStops */

/** The next stop after the line at hand, in this function or a later one, and at the end again from the start.
 * @param {string} kind @param {FindStops} findStops @param {number} step */
async function moveToStop(kind, findStops, step) {
  const [from, symbol, views] = [lineAtHand(), symbolAtHand(), all(".inside:not([hidden])")];
  const start = views.findIndex((view) => view.parentElement === symbol);
  const isAhead = (/** @type {HTMLElement} */ stop) => {
    const distance = step * (lineNumber(around(stop, ".line")?.id ?? "") - lineNumber(from?.id ?? ""));
    return !from || distance > 0 || (distance === 0 && from !== currentLine());
  };
  for (let passed = 0; passed <= views.length; passed++) {
    const view = views.at((start + passed * step) % views.length);
    if (!view?.dataset.stops?.includes(kind)) continue;
    await unpack(view);
    const stops = findStops(view);
    const stop = (passed === 0 ? stops.filter(isAhead) : stops).at(Math.min(step, 0));
    if (!stop) continue;
    recordJump(around(stop, ".line")?.id ?? "");
    traceValue("");
    select(stop);
    const words = stop.matches(".fact") ? `${stop.dataset.label}: ${stop.dataset.detail}` : stop.matches(".note") ? stop.textContent : "";
    return say(create("b", { textContent: `${kind} ${stops.indexOf(stop) + 1} of ${stops.length}` }), words ?? "");
  }
  say(`There is no ${kind} to go to.`);
}

/** @param {string} kind @param {string} next @param {string} previous @param {FindStops} findStops */
function defineStops(kind, next, previous, findStops) {
  one(`.bar [data-stop=${kind}]`)?.append(...stepButtons(next, previous, kind, kind));
  onKeyPair(next, previous, `Next or previous ${kind}`, (step) => moveToStop(kind, findStops, step));
}

defineStops("loop", "o", "O", (view) => all("[data-loop]", view));

// Notes and diagnostics, and the findings of the overlays that are on, or of all if none is.
defineStops("finding", "e", "E", (view) => {
  const chosen = all("[data-switch^=overlay][aria-pressed=true]").map((button) => `.${button.dataset.switch}`);
  const found = all(`.note, [data-finding]:is(${chosen.join() || "*"})`, view);
  return [...new Map(found.map((finding) => [around(finding, ".line"), finding])).values()];
});

// Changed lines in a row are one change.
defineStops("change", "c", "C", (view) => {
  const lines = all(".line:has(> :is(.removed, .added, .changed, .moved))", view);
  return lines.filter((line, index) => index === 0 || lineNumber(lines[index - 1].id) + 1 < lineNumber(line.id));
});
