// What the page shows of the machine code, with the stand-ins for ptxas and nvdisasm, and of a run.
import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { current, example, LARGE, line, open, texts, view } from "./pages.js";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const PTXAS = ["--ptxas", "--cuda-bin", inRepository("tests/cli_data/cuda")];
const TILED = ["-k", "*tiled", "--source-dir", inRepository("examples/kernels")];
const paneLine = (page, pane, text) => page.locator(`.${pane} .pane a`, { hasText: text }).first();
const marked = (page, pane) => texts(page.locator(`.${pane} .pane a:is(.linked, .current)`));

test("the machine code is linked with the IR, the PTX and the source, both ways", async (t) => {
  const page = await open(t, view(example("transpose"), ...PTXAS, ...TILED));
  assert.match((await texts(page.locator(".sass p")))[0], /48 registers, 20 bytes of spill stores/);

  await paneLine(page, "sass", "BAR.SYNC <R1>").click();
  await page.locator(".sass .linked").first().waitFor();
  assert.match(await current(page), /^bar\.sync/);
  assert.match((await marked(page, "ptx")).join(), /bar\.sync/);
  assert.match((await marked(page, "source")).join(), /__syncthreads/);

  await paneLine(page, "ptx", "ld.shared").click();
  await page.locator(".sass .linked", { hasText: "LD.SHARED" }).first().waitFor();
  assert.equal((await marked(page, "sass")).length, 2);
});

test("the machine code shows after passes, and in a function that is packed", async (t) => {
  const page = await open(t, view(example("collatz"), ...PTXAS, "-O"));
  await paneLine(page, "sass", "ST.GLOBAL").click();
  await page.locator(".line.current", { hasText: "st.global" }).waitFor();

  const large = await open(t, view(LARGE, ...PTXAS));
  const symbol = large.locator(".symbol", { has: large.locator("h2", { hasText: "large" }) });
  await symbol.locator("summary").click();
  await paneLine(symbol, "sass", "ADD.S32").click();
  await symbol.locator(".line.current", { hasText: "add.s32" }).waitFor();
});

test("a run shows as a heat map with measured accesses, until that is switched off", async (t) => {
  const page = await open(t, view(example("collatz"), "--auto"));
  const colour = (text) => line(page, text).locator(".code").evaluate((code) => getComputedStyle(code).backgroundColor);
  const labels = (text) => line(page, text).locator(".fact:visible").evaluateAll((facts) => facts.map((fact) => fact.dataset.label));
  const plain = await colour("kernel @collatz");
  assert.notEqual(await colour("selp.b32"), plain);
  assert.equal(await colour("cvta.to.global"), plain);
  assert.match((await labels("ld.global")).sort().join(), /^\d+×.*load: [\d.]+ sectors/);

  await page.getByRole("button", { name: "Runs" }).click();
  assert.equal(await colour("selp.b32"), plain);
  assert.deepEqual(await labels("selp.b32"), []);
});
