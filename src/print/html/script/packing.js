// Unpacks a compressed view when it is first needed.

/** @type {((view: HTMLElement) => unknown)[]} */
const preparers = [];

const unpackedViews = () => all(".inside:has(> .ir)");

/** Runs on each view whose markup is there, now and as more are unpacked. @param {(view: HTMLElement) => unknown} prepare */
function forEachUnpacked(prepare) {
  preparers.push(prepare);
  unpackedViews().forEach(prepare);
}

/** Puts a view's markup in its place, once. */
const unpack = cached(async (view) => {
  const packed = one(":scope > .packed", view);
  if (!packed) return;
  const binary = atob(packed.firstChild?.nodeValue ?? "");
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  packed.outerHTML = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  preparers.forEach((prepare) => prepare(view));
});

/** As `byId`, but the element may be in a packed view. `mod.rs` describes the ids. @param {string} id */
async function unpackedById(id) {
  const [, symbol, step = "v0"] = /^((?:x[\da-f]+)?(?:s\d+|m))(v\d+)?/.exec(id) ?? [];
  const view = byId(symbol + step);
  if (view) await unpack(view);
  return byId(id);
}

for (const symbol of all(".symbol")) {
  symbol.addEventListener("toggle", () => all(":scope[open] > .inside:not([hidden])", symbol).forEach(unpack));
}
