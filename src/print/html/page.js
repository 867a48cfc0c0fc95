// What a page does beyond links and <details>. It touches nothing outside its own element, so a page may hold several.
"use strict";
{
  const root = /** @type {HTMLElement} */ (document.currentScript?.parentElement);
  const ownsAddress = root.classList.contains("page");
  const KEYS = [
    "j, k   Next or previous line",
    "l, h   Next or previous value in the line",
    "Enter   Go to the definition",
    "n, N   Next or previous use",
    "f   Fold or unfold the region",
    "], [   Next or previous function",
    "i   Explain the instruction",
    "/   Search",
    "t   Light or dark",
    "Esc   Clear the marks",
  ].join("\n");

  /** @param {string} selector @param {ParentNode} within */
  const all = (selector, within = root) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
  /** @param {string} selector @param {ParentNode} within */
  const one = (selector, within = root) => /** @type {HTMLElement | null} */ (within.querySelector(selector));
  /** @param {EventTarget | null | undefined} target @param {string} selector */
  const around = (target, selector) =>
    target instanceof Element ? /** @type {HTMLElement | null} */ (target.closest(selector)) : null;
  /** @param {string} id */
  const byId = (id) => {
    const found = document.getElementById(id);
    return !found || root.contains(found) ? found : one(`[id="${CSS.escape(id)}"]`);
  };
  /** @param {string} id */
  const linksTo = (id) => `a[href="#${CSS.escape(id)}"]`;
  /** @param {Element} link */
  const targetOf = (link) => link.getAttribute("href")?.slice(1) ?? "";
  /** @param {string} id */
  const lineNumber = (id) => Number(id.slice(id.lastIndexOf("-") + 1));

  const main = /** @type {HTMLElement} */ (one("main"));
  const tip = /** @type {HTMLElement} */ (one(":scope > footer"));
  const search = /** @type {HTMLInputElement} */ (one("nav input"));
  const glossary = new Map(all(".glossary dt").map((term) => [term.textContent, term.nextSibling?.textContent]));

  // Marks.

  /** @type {Map<string, Element[]>} */
  const marked = new Map();

  /** Gives a class to these elements, and takes it from those that had it.
   * @param {string} name @param {Element[]} elements */
  function mark(name, elements) {
    marked.get(name)?.forEach((element) => element.classList.remove(name));
    elements.forEach((element) => element.classList.add(name));
    marked.set(name, elements);
  }

  /** The line that the keys act on. */
  const currentLine = () => around(marked.get("current")?.[0], ".line");
  const currentSymbol = () => around(byId(targetOf(one("nav .current") ?? root)), ".symbol");

  /** A line's PTX, its source and its shape in the picture. @param {HTMLElement} line */
  function companions(line) {
    const inside = /** @type {HTMLElement} */ (around(line, ".inside"));
    const ptx = one(".ptx", inside);
    const source = byId(line.dataset.source ?? "");
    // The shapes of a picture each start at a line, and the nearest one above is the one.
    let [shape, start] = [/** @type {Element | null} */ (null), -1];
    for (const other of one(".flow", inside)?.querySelectorAll("a") ?? []) {
      const number = lineNumber(targetOf(other));
      if (number > start && number <= lineNumber(line.id)) [shape, start] = [other, number];
    }
    return [...(ptx ? all(linksTo(line.id), ptx) : []), source, shape].filter((element) => element !== null);
  }

  /** Scrolls only the pane that holds an element. @param {Element} element */
  function bringIntoPane(element) {
    const pane = around(element, ".pane, .flow");
    if (!pane) return;
    const [box, frame, view] = [element, pane, main].map((each) => each.getBoundingClientRect());
    const [top, bottom] = [Math.max(frame.top, view.top), Math.min(frame.bottom, view.bottom)];
    if (box.top < top || box.bottom > bottom) pane.scrollTop += box.top - (top + bottom) / 2;
    if (!pane.matches(".flow")) return;
    if (box.left < frame.left || box.right > frame.right) pane.scrollLeft += box.left - frame.left - frame.width / 2;
  }

  /** @param {HTMLElement} line @param {ScrollLogicalPosition} block */
  function selectLine(line, block = "nearest") {
    const others = companions(line);
    const entry = one(`nav ${linksTo(around(line, ".symbol")?.id ?? "")}`);
    mark("current", [line, ...others, ...(entry ? [entry] : [])]);
    const [box, view] = [line, main].map((each) => each.getBoundingClientRect());
    const isInView = box.top >= view.top + 70 && box.bottom <= view.bottom;
    if (!isInView) line.scrollIntoView({ block });
    others.forEach(bringIntoPane);
  }

  /** Marks a definition and all its uses. @param {string} id */
  function markUses(id) {
    const definition = byId(id);
    const uses = all(`.code ${linksTo(id)}`);
    mark("use", definition?.matches("dfn") ? [definition, ...uses] : uses);
  }

  // Opening and folding.

  /** @type {WeakMap<Element, Promise<void>>} */
  const unpacking = new WeakMap();

  /** Puts a function's compressed markup in its place, once. @param {Element} symbol */
  function unpack(symbol) {
    const packed = one(":scope > .packed", symbol);
    if (packed && !unpacking.has(symbol)) {
      const binary = atob(packed.firstChild?.nodeValue ?? "");
      const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
      const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
      unpacking.set(symbol, new Response(stream).text().then((markup) => void (packed.outerHTML = markup)));
    }
    return unpacking.get(symbol);
  }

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

  // Going places.

  /** @param {string} id */
  async function show(id) {
    const symbol = byId(/^(x[\da-f]+)?s\d+/.exec(id)?.[0] ?? "");
    if (symbol) await unpack(symbol);
    const target = byId(id);
    if (!target) return;
    reveal(target);
    if (!target.matches(".line")) markUses(id);
    const line = around(target, ".line");
    if (line) return selectLine(line, "center");
    target.scrollIntoView({ block: ownsAddress ? "start" : "nearest" });
    mark("current", all(`nav ${linksTo(id)}`));
  }

  /** @param {string} id */
  function go(id) {
    // A sandboxed frame may not write its history, and an address is then of no use anyway.
    if (ownsAddress && window === window.top && location.hash !== `#${id}`) history.pushState(null, "", `#${id}`);
    return show(id);
  }

  const showAddress = () => show(location.hash.slice(1).replace(/%[2-7][\da-f]/gi, decodeURIComponent));

  // Explaining.

  /** @param {string | null | undefined} text @param {Element} [anchor] */
  function explain(text, anchor) {
    tip.hidden = !text;
    if (!text || !anchor) return;
    tip.textContent = text;
    const [box, frame] = [anchor, root].map((each) => each.getBoundingClientRect());
    const fitsBelow = box.bottom + tip.offsetHeight + 8 < frame.bottom;
    tip.style.left = `${Math.max(0, Math.min(box.left - frame.left, frame.width - tip.offsetWidth - 8))}px`;
    tip.style.top = `${(fitsBelow ? box.bottom + 4 : box.top - tip.offsetHeight - 4) - frame.top}px`;
  }

  /** @param {HTMLElement | null} word */
  function explainWord(word) {
    const text = word?.textContent ?? "";
    explain(word?.matches(".where") ? text.trim() : (word?.dataset.detail ?? glossary.get(text)), word ?? undefined);
  }

  // Switches and search.

  /** @param {HTMLElement} button @param {boolean} isOn */
  function setSwitch(button, isOn) {
    button.ariaPressed = root.dataset[button.dataset.switch ?? ""] = String(isOn);
  }

  function toggleTheme() {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
  }

  function filterIndex() {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const entry of all("nav a")) {
      const names = `${entry.firstChild?.textContent} ${entry.title}`.toLowerCase();
      entry.hidden = !words.every((word) => names.includes(word));
    }
    for (const group of all("nav section, nav section > div")) group.hidden = !one("a:not([hidden])", group);
    all("nav > p").forEach((message) => (message.hidden = one("nav a:not([hidden])") !== null));
  }

  // Keys.

  /** The neighbour of an element in a list, which wraps around.
   * @template T @param {T[]} list @param {T | null} from @param {number} step */
  function neighbour(list, from, step) {
    const index = from === null ? -1 : list.indexOf(from);
    return list.at(index < 0 ? Math.min(step, 0) : (index + step) % list.length);
  }

  /** @param {number} step */
  function moveLine(step) {
    const from = currentLine();
    const lines = all(".line:not([hidden], details:not([open]) .line)", from ? root : (currentSymbol() ?? root));
    const line = lines[from ? lines.indexOf(from) + step : 0];
    main.focus({ preventScroll: true });
    if (line) selectLine(line);
  }

  /** @param {HTMLElement | undefined} word */
  function focusWord(word) {
    if (!word) return;
    reveal(word);
    if (word.id) word.tabIndex = -1;
    word.focus({ preventScroll: true });
    markUses(word.id || targetOf(word));
    selectLine(/** @type {HTMLElement} */ (around(word, ".line")));
  }

  /** @param {HTMLElement[]} words @param {number} step */
  const moveAmong = (words, step) => focusWord(neighbour(words, around(document.activeElement, ".code *"), step));
  const wordsOfLine = () => all(".line.current .code :is(a, dfn)");

  /** @param {number} step */
  function moveSymbol(step) {
    const symbol = neighbour(all(".symbol:has(> .packed, .flow)"), currentSymbol(), step);
    if (symbol) void go(symbol.id);
  }

  /** @type {Record<string, () => unknown>} */
  const actions = {
    j: () => moveLine(1),
    k: () => moveLine(-1),
    l: () => moveAmong(wordsOfLine(), 1),
    h: () => moveAmong(wordsOfLine(), -1),
    n: () => moveAmong(all(".use"), 1),
    N: () => moveAmong(all(".use"), -1),
    "]": () => moveSymbol(1),
    "[": () => moveSymbol(-1),
    f() {
      const line = currentLine();
      const opener = line && (line.dataset.end ? line : openers(line).at(-1));
      if (!opener) return;
      toggleFold(opener);
      selectLine(opener);
    },
    i: () => explainWord(one(".line.current .code b") ?? one(".line.current .code strong")),
    "/"() {
      setSwitch(/** @type {HTMLElement} */ (one("[data-switch=index]")), true);
      search.select();
    },
    t: toggleTheme,
    "?": () => explain(KEYS, one("[data-help]") ?? root),
    Escape: () => ["use", "current"].forEach((name) => mark(name, [])),
  };

  // Events.

  (ownsAddress ? document.body : root).addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    explain(null);
    if (event.target === search) {
      if (event.key === "Enter") one("nav a:not([hidden])")?.click();
      if (event.key === "Enter" || event.key === "Escape") main.focus();
    } else if (Object.hasOwn(actions, event.key)) {
      event.preventDefault();
      event.stopPropagation();
      actions[event.key]();
    }
  });

  root.addEventListener("click", (event) => {
    const [button, link, line] = ["button", "a[href], dfn", ".line"].map((selector) => around(event.target, selector));
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    if (button?.dataset.switch) setSwitch(button, button.ariaPressed !== "true");
    else if (button?.hasAttribute("data-theme")) toggleTheme();
    else if (button) actions["?"]();
    else if (link) {
      event.preventDefault();
      const isOnFoldMark = link.matches(".line[data-end] > .number") && event.clientX > link.getBoundingClientRect().right - 18;
      if (line && isOnFoldMark) return toggleFold(line);
      // So that going back returns to the line that was clicked.
      if (line && ownsAddress && window === window.top && link.matches(".code a")) history.replaceState(null, "", `#${line.id}`);
      void go(link.matches("dfn") ? link.id : targetOf(link));
    } else if (line) {
      if (line.matches(".folded")) toggleFold(line);
      selectLine(line);
    }
  });

  /** @type {HTMLElement | null} */
  let hovered = null;
  root.addEventListener("mouseover", ({ target }) => {
    explainWord(around(target, ".code > :is(b, var, strong, .fact, .where), mark > *"));
    const element = around(target, ".line, .pane a[href], .flow a");
    if (element === hovered) return;
    hovered = element;
    if (!element) return mark("related", []);
    if (element.matches(".line")) return mark("related", companions(element));
    const lines = element.id ? all(`[data-source="${CSS.escape(element.id)}"]`) : [byId(targetOf(element))];
    mark("related", lines.filter((line) => line !== null));
  });

  root.addEventListener("mouseleave", () => explain(null));
  main.addEventListener("scroll", () => explain(null), { passive: true });
  search.addEventListener("input", filterIndex);
  for (const symbol of all(".symbol")) symbol.addEventListener("toggle", () => void unpack(symbol));

  all("[data-switch]").forEach((button) => setSwitch(button, button.ariaPressed === "true"));
  all(".switches, nav input").forEach((control) => (control.hidden = false));
  root.classList.add("scripted");
  // A function too large to be written as markup may be the only one.
  const first = one(".symbol:has(> .packed)");
  if (first && !one(".symbol[open] .flow")) first.setAttribute("open", "");
  if (ownsAddress) {
    addEventListener("popstate", showAddress);
    main.focus();
    void showAddress();
  }
}
