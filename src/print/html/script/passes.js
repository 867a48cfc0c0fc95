// The slider over the passes of a function, which shows one of its views at a time.

/** @param {Element} symbol */
const viewsOf = (symbol) => all(":scope > .inside", symbol);

/** @param {HTMLElement} view */
function showView(view) {
  const symbol = /** @type {HTMLElement} */ (view.parentElement);
  const [views, passes] = [viewsOf(symbol), all(".passes a", symbol)];
  const [step, slider] = [views.indexOf(view), /** @type {HTMLInputElement} */ (one(".passes input", symbol))];
  views.forEach((other) => (other.hidden = other !== view));
  passes.forEach((pass, index) => (pass.ariaCurrent = String(index === step)));
  slider.valueAsNumber = step;
  slider.ariaValueText = passes[step].title;
  slider.parentElement?.scrollTo({ left: passes[step].offsetLeft - slider.parentElement.clientWidth / 2 });
}

// A view may take longer to unpack than the slider to move on.
root.addEventListener("input", async ({ target: slider }) => {
  if (!(slider instanceof HTMLInputElement && slider.matches(".passes input"))) return;
  const step = slider.valueAsNumber;
  const view = viewsOf(/** @type {HTMLElement} */ (around(slider, ".symbol")))[step];
  await unpack(view);
  if (step === slider.valueAsNumber) void show(view.id);
});

onKeyPair(".", ",", "Next or previous pass", (step) => {
  const slider = one(".passes input", symbolAtHand());
  if (!(slider instanceof HTMLInputElement)) return say("There is no other pass that changed this function.");
  slider.stepUp(step);
  slider.dispatchEvent(new Event("input", { bubbles: true }));
});
