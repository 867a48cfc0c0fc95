// Pages of passes, and of two builds.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { COLLATZ, HEADER, button, isInView, open, press, said, texts, view } from "./pages.js";
import { ptxt, scratch } from "./support.js";

const INVARIANT = `${HEADER}.entry k(.param .u64 out, .param .u32 n) {
.reg .b32 %i, %n, %unread, %a, %b, %c, %copy; .reg .b64 %out; .reg .pred %p;
ld.param.u64 %out, [out];
ld.param.u32 %n, [n];
not.b32 %unread, %n;
mov.u32 %i, %tid.x;
again:
mul.lo.s32 %a, %n, %n;
xor.b32 %b, %a, 5;
min.s32 %c, %b, %n;
add.s32 %i, %i, %c;
mov.b32 %copy, %i;
st.global.u32 [%out], %copy;
setp.lt.s32 %p, %i, %n;
@%p bra again;
ret; }`;

const shown = (page, selector) => page.locator(`#s0 > .inside:not([hidden]) ${selector}`);
const labels = (locator) => locator.evaluateAll((all) => all.map((label) => label.dataset.label));

function diff(name, old, changed) {
  const [first, second, page] = ["old.ptx", "new.ptx", "html"].map((end) => join(scratch, `${name}.${end}`));
  writeFileSync(first, old);
  writeFileSync(second, changed);
  try {
    ptxt(["diff", first, second, "--html", page]);
  } catch (error) {
    assert.equal(error.status, 1);
  }
  return page;
}

test("a slider shows what each pass removed, changed and moved, in two columns", async (t) => {
  const page = await open(t, view(INVARIANT, "-p", "remove-dead-code,hoist-invariants,propagate-copies"));
  const legend = async (pass) => {
    await shown(page, ".names").getByText(`after ${pass}`).waitFor();
    return texts(shown(page, ".names i"));
  };
  assert.deepEqual(await texts(page.locator(".passes b")), ["All passes", "remove-dead-code", "hoist-invariants", "propagate-copies"]);
  assert.deepEqual(await legend("all passes"), ["2 removed", "0 added", "1 changed", "3 moved"]);
  assert.ok(await page.locator("main").evaluate((main) => main.scrollWidth === main.clientWidth));
  assert.deepEqual(await labels(shown(page, ".removed .credit")), ["remove-dead-code", "propagate-copies"]);

  await page.getByRole("slider").fill("2");
  assert.deepEqual(await legend("hoist-invariants"), ["0 removed", "0 added", "0 changed", "3 moved"]);
  assert.deepEqual(await texts(shown(page, ".moved:last-child b")), ["mul.lo.s32", "xor.b32", "min.s32"]);
  await shown(page, ".moved:last-child .move").first().click();
  assert.deepEqual(await texts(page.locator(".line.current .moved:not(:last-child) b")), ["mul.lo.s32"]);

  await press(page, ".");
  assert.deepEqual(await legend("propagate-copies"), ["1 removed", "0 added", "1 changed", "0 moved"]);
  assert.deepEqual(await texts(shown(page, "mark")), ["copy", "i.3"]);
});

test("a line leads to the pass that removed it, which has an address, and Back returns", async (t) => {
  const page = await open(t, view(INVARIANT, "-O"));
  await shown(page, ".removed:has-text('not.b32') .credit").click();
  await page.locator("#s0v1 .line.current", { hasText: "not.b32" }).waitFor();
  await page.reload();
  await page.locator("#s0v1 .line.current").waitFor();
  assert.equal(await page.getByRole("slider").inputValue(), "1");
  await button(page, "Back").click();
  await page.locator("#s0v0 .line.current", { hasText: "not.b32" }).waitFor();
});

test("a diff marks the words of both sides, numbers their lines, and steps through the changes", async (t) => {
  const changed = `// One more line.\n${COLLATZ}`.replace("%r24, 3, 1", "%r24, 5, 1").replace("st.global.u32", "st.global.cs.u32");
  const page = await open(t, diff("changed", COLLATZ, changed));
  assert.deepEqual(await texts(page.locator("mark")), ["3", "5", "st.global.u32", "st.global.cs.u32"]);
  assert.ok(await page.locator(".same > summary").first().isVisible());
  assert.match(await press(page, "c"), /mad\.lo\.s32 r24\.2, 5, 1/);
  await button(page, "Next change").click();
  assert.equal(await said(page), "change 2 of 2");
  assert.deepEqual(await texts(page.locator(".line.current .number")), ["72", "73"]);
  assert.ok(await isInView(page.locator(".line.current")));
  assert.equal(await page.locator(".verdict").count(), 0);
});

test("a page says when nothing differs", async (t) => {
  const same = await open(t, diff("same", COLLATZ, COLLATZ.replaceAll("%rd", "%x")));
  assert.match(await same.locator(".verdict").innerText(), /^No differences\. .*old\.ptx and .*new\.ptx mean the same/);
  const idle = await open(t, view(COLLATZ, "-p", "inline-calls"));
  assert.match(await idle.locator(".verdict").innerText(), /No pass changed/);
});
