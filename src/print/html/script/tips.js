// Explains a word when it is hovered, and lists the keys.

const tip = /** @type {HTMLElement} */ (one(":scope > footer"));
const glossary = new Map(all(".glossary dt").map((term) => [term.textContent, term.nextSibling?.textContent]));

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
  const handover = word?.dataset.to && `Becomes ${byId(word.dataset.to)?.textContent}`;
  explain(word?.matches(".where") ? text.trim() : (handover ?? word?.dataset.detail ?? glossary.get(text)), word ?? undefined);
}

function listKeys() {
  const rows = [...Map.groupBy(keys, ([, { help }]) => help)].map(([help, group]) => `${group.map(([key]) => key).join(", ")}\t${help}`);
  explain(rows.join("\n"), one("[data-help]") ?? root);
}

onKey("i", "Explain the instruction", () => explainWord(one(".line.current .code b") ?? one(".line.current .code strong")));
onKey("?", "List the keys", listKeys);
onClick("button[data-help]", listKeys);
root.addEventListener("mouseover", ({ target }) => explainWord(around(target, ".code > :is(b, var, strong, .fact, .where, [data-to]), mark > *, summary > .fact")));
root.addEventListener("mouseleave", () => explain(null));
keyTarget.addEventListener("keydown", () => explain(null), { capture: true });
main.addEventListener("scroll", () => explain(null), { passive: true });
