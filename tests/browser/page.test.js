// What a page does in a browser.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { BLOCK_SUM, COLLATZ, HEADER, LARGE, button, current, hash, isInView, line, open, press, settled, texts, view } from "./pages.js";
import { scratch } from "./support.js";

test("a value leads to its definition, marks its uses, and Back returns", async (t) => {
  const page = await open(t, view(COLLATZ));
  await line(page, "setp.lt.s32").locator("a", { hasText: /^r13$/ }).click();
  assert.equal(await current(page), "r13: b32 = ld.param.u32 [@param_0]");
  assert.equal(await hash(page), "#s0.r13");
  assert.ok(await isInView(page.locator(".line.current")));
  assert.deepEqual(await texts(page.locator(".use")), ["r13", "r13", "r13"]);
  await page.goBack();
  await page.locator(".line.current", { hasText: "setp.lt.s32" }).waitFor();
});

test("a call leads to its callee, and a line's address to that line", async (t) => {
  const file = view(BLOCK_SUM);
  const page = await open(t, file);
  await line(page, "call.uni").locator("a", { hasText: "@warp_sum" }).click();
  assert.deepEqual(await texts(page.locator("nav .current span")), ["warp_sum"]);
  assert.ok(await isInView(line(page, "func @warp_sum")));
  await line(page, "atom.global").locator(".number").click();
  const again = await open(t, file, { hash: await hash(page) });
  assert.match(await current(again), /atom\.global/);
  assert.ok(await isInView(again.locator(".line.current")));
});

test("regions fold, and unfold when a link leads inside", async (t) => {
  const page = await open(t, view(COLLATZ));
  const fold = (text) => line(page, text).locator(".number").click({ position: { x: 50, y: 9 } });
  const shown = async () => [await line(page, "cvt.s64").isVisible(), await line(page, "selp").isVisible()];
  await fold("if !p2");
  assert.deepEqual(await shown(), [true, false]);
  await fold("if !p1");
  assert.deepEqual(await shown(), [false, false]);
  await fold("if !p1");
  assert.deepEqual(await shown(), [true, false]);
  await page.locator(".ptx a", { hasText: "selp" }).click();
  assert.deepEqual(await shown(), [true, true]);
  assert.match(await current(page), /selp/);
});

test("the PTX and the picture follow the line, and lead to it", async (t) => {
  const page = await open(t, view(COLLATZ));
  await line(page, "st.global").locator("b").click();
  assert.deepEqual(await texts(page.locator(".ptx .current")), ["72 st.global.u32 [%rd9], %r26;"]);
  assert.ok(await isInView(page.locator(".ptx .current")));
  assert.deepEqual(await texts(page.locator(".flow .current title")), ["6 instructions, with memory accesses"]);
  await page.locator(".flow .test").nth(3).click();
  assert.equal(await current(page), "repeat if p8 with r23.3");
  await page.getByRole("button", { name: "PTX" }).click();
  assert.equal(await page.locator("aside").isVisible(), false);
});

test("search takes short, demangled and mangled names", async (t) => {
  const page = await open(t, view(BLOCK_SUM));
  const found = (words) => page.fill("nav input", words).then(() => texts(page.locator("nav a:visible span")));
  assert.deepEqual(await found("SUM"), ["block_sum", "warp_sum"]);
  assert.deepEqual(await found("const* block"), ["block_sum"]);
  assert.deepEqual(await found("nothing"), []);
  assert.ok(await page.getByText("No symbol matches").isVisible());
  assert.deepEqual(await found("_Z8"), ["warp_sum"]);
  await page.keyboard.press("Enter");
  assert.equal(await hash(page), "#s0");
});

test("search takes the exact name first, and namesakes are listed apart", async (t) => {
  const scans = ["d", "f", "i"].map((type) => `_ZN6detail30DeviceSegmentedScanSweepKernelI${type}EEvPT_`);
  const names = ["fused_add_mul_relu_12", "fused_add_mul_relu_1", ...scans];
  const page = await open(t, view(HEADER + names.map((name) => `.entry ${name}() { ret; }`).join("\n")));
  const found = async (name) => {
    await page.fill("nav input", name);
    await page.keyboard.press("Enter");
    return hash(page);
  };
  const listed = ["", ".2", ".3"].map((suffix) => `DeviceSegmentedScanSweepKernel${suffix}`);
  assert.deepEqual((await texts(page.locator("nav a span"))).slice(2), listed);
  assert.deepEqual(await texts(page.locator("nav a i")), ["double>(double*)", "float>(float*)", "int>(int*)"]);
  assert.ok(await page.locator("nav a span").evaluateAll((all) => all.every((name) => name.scrollWidth <= name.clientWidth)));
  assert.equal(await found(names[1]), "#s1");
  assert.equal(await found(`@detail::${listed[1]}`), "#s3");
  assert.equal(await found(scans[2]), "#s4");
});

test("the keys move, follow, fold and explain", async (t) => {
  const page = await open(t, view(COLLATZ));
  
  assert.equal(await press(page, "j j j k"), "r13: b32 = ld.param.u32 [@param_0]");
  assert.equal(await press(page, "l n"), "p1: pred = setp.ge.s32 r23, r13");
  await press(page, "i");
  assert.match(await page.locator("footer").innerText(), /^Compares two values.* a ≥ b/);
  assert.equal(await press(page, "h Enter"), "r23: b32 = mad.lo.s32 r14, r1, r15");
  assert.equal(await press(page, "j j j j f"), "r16: b32 = mov.u32 %nctaid.x");
  assert.match(await press(page, "j"), /^loop/);
  assert.equal(await press(page, "k k f"), "if !p1 {");
  assert.equal(await press(page, "j j"), "return");
  await press(page, "/ x");
  assert.equal(await page.inputValue("nav input"), "x");
});

test("hovering explains an instruction", async (t) => {
  const page = await open(t, view(BLOCK_SUM));
  await line(page, "shfl.sync").locator("b").hover();
  assert.match(await page.locator("footer").innerText(), /^Reads a register of another lane.* higher lane/);
});

test("the theme follows the system until it is switched", async (t) => {
  const file = view(COLLATZ);
  const isDark = (page) => page.locator(".ptxt").evaluate((root) => getComputedStyle(root).backgroundColor !== "rgb(255, 255, 255)");
  for (const colorScheme of ["light", "dark"]) {
    const page = await open(t, file, { colorScheme });
    assert.equal(await isDark(page), colorScheme === "dark");
    await page.getByRole("button", { name: "Theme" }).click();
    assert.equal(await isDark(page), colorScheme !== "dark");
  }
});

test("the switches, the theme and the widths outlast a reload", async (t) => {
  const page = await open(t, view(COLLATZ));
  const width = (part) => page.locator(part).evaluate((element) => element.offsetWidth);
  const drag = async (grip, right) => {
    const { x } = await page.locator(grip).boundingBox();
    await page.mouse.move(x + 3, 300);
    await page.mouse.down();
    await page.mouse.move(x + 3 + right, 300);
    await page.mouse.up();
  };
  const [flow, panes] = [await width(".flow"), await width("aside")];
  await drag(".grip.before", -40);
  await drag(".flow + .grip", 90);
  for (const name of ["Index", "Divergence", "Outline", "Theme"]) await button(page, name).click();
  await page.reload();
  assert.deepEqual([await width(".flow"), await width("aside"), await width("nav")], [flow + 90, panes + 40, 0]);
  assert.ok(await line(page, "if !p1").locator(".fact:visible").isVisible());
  assert.equal(await line(page, "%ctaid").isVisible(), false);
  assert.equal(await page.locator(".ptxt").getAttribute("data-theme"), "dark");
  await page.locator(".flow + .grip").dblclick({ position: { x: 3, y: 50 } });
  assert.equal(await width(".flow"), flow);
});

test("no label covers another, in the picture or on a line", async (t) => {
  const located = COLLATZ.replace(/^\s*\.visible/m, '.file 1 "a/long/way/down/to/collatz.cu"\n$&').replace(/^\s*ld\.global/m, ".loc 1 7 3\n$&");
  const page = await open(t, view(located));
  for (const overlay of await page.locator("[data-switch^=overlay]").all()) await overlay.click();
  const boxes = await page.locator(".flow text, .fact:visible, .where").evaluateAll((labels) =>
    labels.map((label) => {
      const range = new Range();
      range.selectNodeContents(label);
      return (label.matches(".where") ? range : label).getBoundingClientRect().toJSON();
    }),
  );
  const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  assert.equal(await page.locator(".where").count(), 1);
  assert.deepEqual(boxes.filter((a) => boxes.some((b) => overlap(a, b))), []);
});

test("overlays can be switched on", async (t) => {
  const page = await open(t, view(COLLATZ, "--block", "128"));
  const labels = (text) => line(page, text).locator(".fact:visible").evaluateAll((facts) => facts.map((fact) => fact.dataset.label));
  assert.deepEqual(await labels("if !p1"), []);
  await page.getByRole("button", { name: "Divergence" }).click();
  assert.match(String(await labels("if !p1")), /diverge/);
  assert.deepEqual(await labels("ld.global"), []);
  for (const name of ["Memory", "Pressure"]) await page.getByRole("button", { name }).click();
  assert.match(String(await labels("ld.global")), /^(peak: )?\d+,.*sector/);
  await page.getByRole("button", { name: "Occupancy" }).click();
  const summaries = page.locator("summary > .fact:visible");
  assert.match(await summaries.first().getAttribute("data-label"), /assumes blockDim = \(128, 1, 1\)/);
  await summaries.last().hover();
  assert.match(await page.locator(".ptxt > footer").textContent(), /warps per SM.*128 threads.*estimated/);
});

test("a packed function opens by its heading, and by an address inside it", async (t) => {
  const file = view(LARGE);
  const page = await open(t, file);
  assert.equal(await page.locator("#s1 .line").count(), 0);
  await page.locator("#s1 > summary").click();
  await page.locator("#s1-0").waitFor();
  const again = await open(t, file, { hash: "#s1.r.8000" });
  await again.locator(".line.current", { hasText: "r.8000: b32 = add.s32 r.7999, 1" }).waitFor();
  await settled(again);
  assert.ok(await isInView(again.locator(".line.current")));
  assert.ok(await isInView(again.locator(".ptx .current")));

  const plain = await open(t, file, { javaScriptEnabled: false });
  await plain.locator("#s1 > summary").click();
  assert.match(await plain.locator("#s1 pre").innerText(), /r\.8000: b32 = add\.s32 r\.7999, 1\n/);
});

test("without scripts, links work and no dead control shows", async (t) => {
  const page = await open(t, view(COLLATZ), { javaScriptEnabled: false });
  await line(page, "setp.lt.s32").locator("a", { hasText: /^r13$/ }).click();
  assert.deepEqual(await texts(page.locator("dfn:target")), ["r13"]);
  assert.equal(await page.locator("button:visible, input:visible").count(), 0);
});

test("source lines are linked, and stay text as all else does", async (t) => {
  const evil = `</script><img src=x onerror="alert('&amp;')">`;
  writeFileSync(join(scratch, "<b>&'.cu"), `first\n${evil}\n`);
  const ptx = `${HEADER}.file 1 "<b>&'.cu"\n.entry k() { // ${evil}\n.loc 1 2 0\n.pragma "<script>alert(1)</script>";\nret; }`;
  const page = await open(t, view(ptx, "--source-dir", scratch));
  assert.deepEqual(await texts(page.locator(".source :is(h4, a)")), ["<b>&'.cu", "1first", `2${evil}`]);
  await page.locator(".source a[href]").click();
  const shown = await texts(page.locator(".line.current :is(u, .where, .note)"));
  const pragma = "<script>alert(1)</script>";
  assert.deepEqual(shown, [`"${pragma}"`, "at 1:2:0", `warning unknown pragma \`${pragma}\``]);
  assert.equal(await page.locator("img, script").count(), 1);
});

test("fragments share a page, and leave it alone", async (t) => {
  const [first, second] = [COLLATZ, BLOCK_SUM].map((ptx) => readFileSync(view(ptx, "--fragment"), "utf8"));
  const file = join(scratch, "notebook.html");
  writeFileSync(file, `<!doctype html><meta charset="utf-8"><h1><b>Notes</b></h1>${first}${second}${first}`);
  const page = await open(t, file);
  const fragments = page.locator(".ptxt");
  await line(fragments.last(), "setp.lt.s32").locator("a", { hasText: /^r13$/ }).click();
  assert.deepEqual(await fragments.evaluateAll((all) => all.map((one) => one.querySelectorAll(".use").length)), [0, 0, 3]);
  await button(fragments.last(), "Back").click();
  assert.match(await current(page), /setp\.lt\.s32/);
  assert.deepEqual([await hash(page), await page.evaluate(() => scrollY > 0 && localStorage.length)], ["", 0]);
  assert.equal(await page.locator("h1").first().evaluate((heading) => getComputedStyle(heading).fontSize), "32px");
});
