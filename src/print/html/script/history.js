// Going back after a jump. A page uses the browser's history; a fragment or a frame has none of its own, and keeps a list.

/** What was marked, and which element was how far below the top of the view.
 * @typedef {{current?: string, value: string, anchor?: string, offset: number}} Place */

const hasHistory = ownsAddress && window === window.top;
const backButton = /** @type {HTMLButtonElement} */ (one(".bar [data-key=Backspace]"));
/** @type {Place[]} */
const places = [];

/** @returns {Place} */
function here() {
  const anchor = lineAtHand() ?? symbolAtHand();
  const offset = (anchor ?? main).getBoundingClientRect().top - main.getBoundingClientRect().top;
  return { current: markedAs("current")?.id, value: tracedValue, anchor: anchor?.id, offset };
}

/** @param {Place} place */
async function returnTo({ current = "", value, anchor = "", offset }) {
  const [line, shown] = await Promise.all([current, anchor].map(unpackedById));
  if (shown?.matches(".line")) reveal(shown);
  if (shown) void scrollToPut(shown, offset);
  traceValue(value, line && one(`[id="${CSS.escape(value)}"], ${linksTo(value)}`, line));
  if (line) markCurrent(line);
  else ["current", "linked"].forEach((name) => mark(name, []));
}

/** Call it just before a jump. @param {string} address The id of the target. */
function recordJump(address) {
  // A held key makes one jump: browsers refuse a flood of them.
  if (isKeyHeld) return;
  backButton.disabled = false;
  if (!hasHistory) return void places.push(here());
  history.replaceState({ ...history.state, place: here() }, "");
  history.pushState({ followsJump: true }, "", `#${address}`);
}

function goBack() {
  if (hasHistory) return history.state?.followsJump && history.back();
  const place = places.pop();
  backButton.disabled = places.length === 0;
  return place && returnTo(place);
}

function showAddress() {
  backButton.disabled = !history.state?.followsJump;
  const address = location.hash.slice(1).replace(/%[2-7][\da-f]/gi, decodeURIComponent);
  return history.state?.place ? returnTo(history.state.place) : show(address);
}

onKey("Backspace", "Back to before the last jump", goBack);
