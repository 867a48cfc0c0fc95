// The bar under the code: what it says, and its buttons.

const barOutput = /** @type {HTMLElement} */ (one(".bar output"));

/** @param {(Node | string)[]} parts */
const say = (...parts) => barOutput.replaceChildren(...parts);

/** Buttons for a pair of keys, with a label between them.
 * @param {string} next @param {string} previous @param {string} noun @param {string} label */
function stepButtons(next, previous, noun, label) {
  const [back, on] = [[previous, "‹", "Previous"], [next, "›", "Next"]].map(([key, textContent, way]) => {
    const button = create("button", { textContent, ariaLabel: `${way} ${noun}`, title: `${way} ${noun} (${key})` });
    button.dataset.key = key;
    return button;
  });
  return [back, create("span", { textContent: label }), on];
}
