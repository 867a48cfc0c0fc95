// Searches the list of symbols.

const search = /** @type {HTMLInputElement} */ (one("nav input"));

function filterIndex() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const entry of all("nav a")) {
    const names = `${entry.firstChild?.textContent} ${entry.title}`.toLowerCase();
    entry.hidden = !words.every((word) => names.includes(word));
  }
  for (const group of all("nav section, nav section > div")) group.hidden = !one("a:not([hidden])", group);
  all("nav > p").forEach((message) => (message.hidden = one("nav a:not([hidden])") !== null));
}

search.addEventListener("input", filterIndex);
search.addEventListener("keydown", ({ key }) => {
  if (key === "Enter") one("nav a:not([hidden])")?.click();
  if (key === "Enter" || key === "Escape") main.focus();
});
onKey("/", "Search", () => {
  setSwitch(/** @type {HTMLElement} */ (one("[data-switch=index]")), true);
  search.select();
});
