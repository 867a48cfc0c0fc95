// Pages to test, in one browser. No test may see a message on the console, or a request for anything but its page.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";

import { launch, ptxt, scratch } from "./support.js";

export const example = (name) => readFileSync(new URL(`../../examples/kernels/${name}.ptx`, import.meta.url), "utf8");
export const [COLLATZ, BLOCK_SUM] = ["collatz", "block_sum"].map(example);
export const HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n";
export const kernel = (name, length) =>
  `.entry ${name}() {\n.reg .b32 %r;\nmov.u32 %r, %tid.x;\n${"add.s32 %r, %r, 1;\n".repeat(length)}ret;\n}\n`;
export const LARGE = HEADER + kernel("small", 1) + kernel("large", 8100);

const browser = await launch();
after(() => browser.close());

let pageCount = 0;

export function view(ptx, ...flags) {
  const file = join(scratch, `${pageCount++}.html`);
  ptxt(["view", "-", "-o", file, ...flags], ptx);
  return file;
}

/** Starting a tab takes longer than most tests, so they are used again. */
const idleTabs = [];

export async function open(t, file, { hash = "", ...options } = {}) {
  const isPlain = Object.keys(options).length === 0;
  const page = (isPlain && idleTabs.pop()) || (await browser.newPage({ viewport: { width: 1400, height: 600 }, ...options }));
  const [url, faults] = [pathToFileURL(file).href, []];
  page.setDefaultTimeout(15_000);
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("request", (request) => request.url() === url || faults.push(request.url()));
  t.after(async () => {
    await (isPlain ? page.evaluate(() => localStorage.clear()) : page.close());
    if (isPlain) idleTabs.push(page.removeAllListeners());
    assert.deepEqual(faults, []);
  });
  await page.goto(url + hash);
  return page;
}

export const texts = async (locator) => (await locator.allTextContents()).map((text) => text.replace(/\s+/g, " ").trim());
export const line = (page, text) => page.locator(".line", { hasText: text }).first();
export const current = async (page) => (await texts(page.locator(".line.current .code"))).at(-1);
export const hash = (page) => page.evaluate(() => location.hash);
export const isInView = (locator) =>
  locator.evaluate((element) => {
    const box = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(box.left + Math.min(30, box.width / 2), box.top + box.height / 2));
  });

/** Waits until a jump has come to rest. */
export const settled = (page) =>
  page.evaluate(async () => {
    for (let frame = 0; frame < 4; frame++) await new Promise(requestAnimationFrame);
  });

/** Presses keys, and gives the text of the current line. */
export async function press(page, keys) {
  for (const key of keys.split(" ")) await page.keyboard.press(key);
  return current(page);
}

/** What the bar under the code says. */
export const said = async (page) => (await texts(page.locator(".bar output"))).at(0);
export const button = (page, name) => page.getByRole("button", { name, exact: true });
