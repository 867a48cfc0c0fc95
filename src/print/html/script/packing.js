// Unpacks a compressed function when it is first needed.

/** @type {WeakMap<Element, Promise<void>>} */
const unpacking = new WeakMap();

/** Puts a function's compressed markup in its place, once. @param {HTMLElement} symbol */
function unpack(symbol) {
  const packed = one(":scope > .packed", symbol);
  if (packed && !unpacking.has(symbol)) {
    const binary = atob(packed.firstChild?.nodeValue ?? "");
    const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    const put = (/** @type {string} */ markup) => {
      packed.outerHTML = markup;
      preparers.forEach((prepare) => prepare(symbol));
    };
    unpacking.set(symbol, new Response(stream).text().then(put));
  }
  return unpacking.get(symbol);
}

/** @type {((symbol: HTMLElement) => unknown)[]} */
const preparers = [];

/** Runs on each function whose markup is there, now and as more are unpacked. @param {(symbol: HTMLElement) => unknown} prepare */
function forEachUnpacked(prepare) {
  preparers.push(prepare);
  all(".symbol:has(> .inside)").forEach(prepare);
}

for (const symbol of all(".symbol")) symbol.addEventListener("toggle", () => void unpack(symbol));
