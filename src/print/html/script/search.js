// Searches the list of symbols.

const search = /** @type {HTMLInputElement} */ (one("nav input"));

/** The names of an entry: as it is listed, as the IR has it, demangled, and as the PTX has it. */
const namesOf = cached((entry) => {
  const heading = byId(targetOf(entry))?.querySelector(":scope > summary > h2");
  return [entry.firstChild?.textContent ?? "", heading?.textContent ?? "", ...entry.title.split(" · ")];
});

/** Shows the entries that have all the words. Enter takes the one of exactly that name, or else the first. */
function filterIndex() {
  const query = search.value.trim().replace(/^@/, "");
  const [words, entries] = [query.toLowerCase().split(/\s+/), all("nav a")];
  for (const entry of entries) {
    const names = namesOf(entry).join(" ").toLowerCase();
    entry.hidden = !words.every((word) => names.includes(word));
  }
  for (const group of all("nav section, nav section > div")) group.hidden = !one("a:not([hidden])", group);
  const found = entries.filter((entry) => !entry.hidden);
  all("nav > p").forEach((message) => (message.hidden = found.length > 0));

  const named = (/** @type {(name: string) => boolean} */ fits) => found.find((entry) => namesOf(entry).some(fits));
  const best = named((name) => name === query) ?? named((name) => name.toLowerCase() === query.toLowerCase()) ?? found.at(0);
  mark("best", best && query ? [best] : []);
  marked.get("best")?.forEach(bringIntoPane);
}

search.addEventListener("input", filterIndex);
search.addEventListener("keydown", ({ key }) => {
  if (key === "Enter") markedAs("best")?.click();
  if (key === "Enter" || key === "Escape") main.focus();
});
onKey("/", "Search", () => {
  if (!isOn("index")) setSwitch("index", true);
  search.select();
});
