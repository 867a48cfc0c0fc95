// Links the lines of the IR with those of the panes and with the shapes of the picture. `panes.rs` describes the markup.

/** The lines of the IR that a line of a pane or a shape stands for. @param {HTMLElement} link */
function linkedLines(link) {
  const first = targetOf(link);
  const ids = link.dataset.lines?.split(" ").map((number) => first.replace(/\d+$/, number)) ?? [first];
  return ids.map(byId).filter((line) => line !== null);
}

/** For each view, the lines of its panes by the line of the IR. */
const paneLines = cached((view) => {
  /** @type {Map<HTMLElement, HTMLElement[]>} */
  const links = new Map();
  for (const link of all(".pane a[href]", view)) {
    for (const line of linkedLines(link)) (links.get(line) ?? links.set(line, []).get(line))?.push(link);
  }
  return links;
});

/** What stands for a line in the panes and in the picture. @param {HTMLElement} line */
function companions(line) {
  const view = viewOf(line);
  // The shapes of a picture each start at a line, and the nearest one above is the one.
  let [shape, start] = [/** @type {Element | null} */ (null), -1];
  for (const other of all(".flow a", view)) {
    const number = lineNumber(targetOf(other));
    if (number > start && number <= lineNumber(line.id)) [shape, start] = [other, number];
  }
  return [...(paneLines(view).get(line) ?? []), ...(shape ? [shape] : [])];
}

/** A line that the panes lack, such as the head of a loop, takes them to where the code goes on. @param {HTMLElement} line */
function alignPanes(line) {
  const MOST_SKIPPED_LINES = 20;
  const links = paneLines(viewOf(line));
  const ids = Array.from({ length: MOST_SKIPPED_LINES }, (_, skipped) => line.id.replace(/\d+$/, String(lineNumber(line.id) + skipped)));
  const following = ids.flatMap((id) => links.get(byId(id) ?? line) ?? []);
  for (const [, [first]] of Map.groupBy(following, (link) => around(link, ".pane"))) bringIntoPane(first);
}

onClick(".pane a[href]", (link) => {
  const [lines, links] = [linkedLines(link), paneLines(viewOf(link))];
  recordJump(targetOf(link));
  const pane = /** @type {HTMLElement} */ (around(link, ".pane"));
  const { scrollTop } = pane;
  lines.forEach(reveal);
  select(lines[0]);
  // Another of its lines may stand for that line too, and must not take the clicked one from under the mouse.
  pane.scrollTop = scrollTop;
  mark("linked", [...lines, ...lines.flatMap((line) => links.get(line) ?? [])]);
  if (lines.length === 1) return say();
  const stepper = create("span", { className: "stepper" });
  stepper.append(...stepButtons("s", "S", "line of these", `${lines.length} lines`));
  say(stepper);
});

onKeyPair("s", "S", "Next or previous line of those that a click in a pane marked", (step) => {
  const linked = marked.get("linked") ?? [];
  const line = neighbour(all(".line.linked"), currentLine(), step);
  if (line) select(line);
  mark("linked", linked);
});

/** @type {HTMLElement | null} */
let hovered = null;
root.addEventListener("mouseover", ({ target }) => {
  const element = around(target, ".line, .pane a[href], .flow a");
  if (element === hovered) return;
  hovered = element;
  mark("related", !element ? [] : element.matches(".line") ? companions(element) : linkedLines(element));
});
