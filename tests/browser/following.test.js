// Following values, loops and findings through code that is longer than the window.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { COLLATZ, HEADER, LARGE, button, current, isInView, line, open, press, said, settled, texts, view } from "./pages.js";
import { scratch } from "./support.js";

const times = (count, text) => Array.from({ length: count }, (_, index) => text(index)).join("\n");
/** A prologue, a small loop, and a main loop whose head is taller than the window. */
const LONG = `${HEADER}.entry long(.param .u64 out) {
.reg .b32 %i, %j, %x, %a<300>; .reg .b64 %out; .reg .pred %p;
ld.param.u64 %out, [out];
mov.u32 %x, %tid.x;
${times(300, (n) => `add.s32 %a${n}, %x, ${n};`)}
bar.sync 0;
mov.u32 %j, 0;
wait: add.s32 %j, %j, 1; setp.lt.u32 %p, %j, %x; @%p bra wait;
mov.u32 %i, 0;
main:
${times(300, (n) => `xor.b32 %a${n}, %a${n}, %i;`)}
add.s32 %i, %i, 1; setp.lt.u32 %p, %i, 8; @%p bra main;
.pragma "unheard of";
${times(300, (n) => `st.global.u32 [%out+${4 * n}], %a${n};`)}
ret; }`;

const word = (page, text, name) => line(page, text).locator(".code").getByText(name, { exact: true }).first();
const scrolled = (page) => page.locator("main").evaluate((main) => main.scrollTop);

test("a yielded value leads on to what it becomes, and back", async (t) => {
  const page = await open(t, view(COLLATZ));
  await word(page, "yield sel1", "r24.4").click();
  assert.equal(await said(page), "r24.4‹2 uses›becomesr24.3");
  await button(page, "r24.3").click();
  assert.equal(await said(page), "r24.3‹1 use›comes fromr24.4undefbecomesr24.2");
  assert.match(await press(page, ">"), /= loop \(r24\.2: b32 = r24,/);
  assert.equal(await press(page, "<"), "repeat if sel0 in #5..=#8 with r24.3, r25.3");
  await page.goBack();
  await page.locator("dfn.word", { hasText: "r24.2" }).waitFor();
  await word(page, "yield #9, r26.4", "#9").click();
  assert.match(await current(page), /^sel0: selector/);
  await button(page, "sel1").click();
  assert.match(await current(page), /^yield sel1/);
});

test("the mouse steps through the uses, and Back undoes each jump", async (t) => {
  const page = await open(t, view(LONG));
  await word(page, "ld.param", "out").click();
  await button(page, "Next use").click();
  assert.match(await current(page), /^st\.global\.u32 \[out\+0\]/);
  await button(page, "Previous use").click();
  await button(page, "Previous use").click();
  await settled(page);
  assert.equal(await said(page), "out‹use 300 of 300›");
  assert.ok(await isInView(page.locator(".word")));

  // No line is current where the reader has only scrolled to.
  await press(page, "Escape");
  await line(page, "add.s32 x, 150").evaluate((element) => element.scrollIntoView({ block: "center" }));
  await settled(page);
  const top = async () => Math.round((await line(page, "add.s32 x, 150").boundingBox()).y);
  const before = await top();
  await page.locator(".flow .pill").click();
  await settled(page);
  assert.equal(await isInView(line(page, "add.s32 x, 150")), false);
  await button(page, "Back").click();
  await page.locator(".line.current").waitFor({ state: "detached" });
  await settled(page);
  assert.equal(await top(), before);
  await page.goBack();
  await page.locator(".line.current", { hasText: "ld.param" }).waitFor();
});

test("straight-line code folds, and all but the main loop does", async (t) => {
  const page = await open(t, view(LONG));
  const folds = () => page.locator(".folded:visible > .code").evaluateAll((cells) => cells.map((cell) => cell.dataset.folded));
  await button(page, "Outline").click();
  assert.deepEqual(await folds(), ["⋯ 303 lines: 1 bar", "⋯ 301 lines", "⋯ 300 lines: 300 st.global"]);
  assert.ok(await isInView(line(page, "return")));

  await press(page, "z m");
  await settled(page);
  assert.match(await current(page), /= loop \(.*i\.2: b32 = i\b/);
  assert.deepEqual(await folds(), ["⋯ 303 lines: 1 bar", "⋯ 3 lines", "⋯ 300 lines: 300 st.global"]);
  assert.ok((await isInView(line(page, "xor.b32"))) && (await isInView(page.locator(".ptx a", { hasText: "xor.b32 %a0," }))));
  // A value inside an abridged list shows when it is gone to.
  await word(page, "a5.4: b32 = xor.b32", "a5.3").click();
  assert.ok(await page.locator("dfn.use").isVisible());
  await button(page, "Main loop").click();
  assert.deepEqual(await folds(), []);
});

test("keys go to the next loop and finding, also in a packed function", async (t) => {
  const page = await open(t, view(LONG + LARGE.replace(HEADER, "").replace(/ret;\n}\n$/, "spin: membar.gl; bra spin; }")));
  assert.match(await press(page, "o"), /^loop \(j\.2/);
  await press(page, "o");
  assert.equal(await said(page), "loop 2 of 2");
  await press(page, "o");
  await page.locator("#s2 .line.current", { hasText: "loop" }).waitFor();
  await press(page, "O O");
  assert.equal(await said(page), "loop 1 of 2");

  assert.match(await press(page, "k e"), /^loop \(j\.2/);
  assert.match(await said(page), /^finding 1 of \d+.*threadIdx\.x/);
  await button(page, "Memory").click();
  await press(page, "e");
  await settled(page);
  assert.match(await said(page), /^finding \d+ of \d+warning unknown pragma/);
  assert.ok(await isInView(page.locator(".line.current .note")));
  await press(page, "c");
  assert.equal(await said(page), "There is no change to go to.");
});

test("j goes on from what is in view, and a word in a tall row is brought into view", async (t) => {
  const page = await open(t, view(LONG));
  await press(page, "j j");
  await line(page, "add.s32 x, 150").evaluate((element) => element.scrollIntoView({ block: "center" }));
  await settled(page);
  const before = await scrolled(page);
  assert.match(await press(page, "j"), /add\.s32 x, 1[34]\d$/);
  assert.match(await press(page, "j j Escape j"), /add\.s32 x, 1[34]\d$/);
  assert.ok(Math.abs((await scrolled(page)) - before) < 100);

  await word(page, "add.s32 x, 150", "a150").click();
  await press(page, "n");
  await settled(page);
  assert.ok((await page.locator(".line.current").boundingBox()).height > 1200);
  assert.ok(await isInView(page.locator(".word")));
});

test("a source line marks all its instructions", async (t) => {
  writeFileSync(join(scratch, "two.cu"), "first\nsecond\n");
  const code = ["add", "sub", "min", "max"].map((name, index) => `.loc 1 ${1 + (index % 2)} 0\n${name}.s32 %r, %r, 1;`);
  const ptx = `${HEADER}.file 1 "two.cu"\n.func f(.reg .b32 %r) {\n${code.join("\n")}\n}`;
  const page = await open(t, view(ptx, "--source-dir", scratch));
  await page.locator(".source a", { hasText: "first" }).click();
  assert.deepEqual(await texts(page.locator(".line.linked b")), ["add.s32", "min.s32"]);
  assert.deepEqual(await texts(page.locator(".ptx .linked")), ["7add.s32 %r, %r, 1;", "11min.s32 %r, %r, 1;"]);
  assert.match(await press(page, "s"), /min\.s32/);
});
