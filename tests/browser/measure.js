// PTXT=target/release/ptxt node tests/browser/measure.js FILE.ptx
// Times the writing of a module's page against its round trip, and then the page in a browser.
import { statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

import { launch, ptxt, scratch } from "./support.js";

async function seconds(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

const [input, file] = [process.argv[2], join(scratch, "page.html")];
const best = { opt: Infinity, view: Infinity };
for (let round = 0; round < 5; round++) {
  for (const command of ["opt", "view"]) {
    best[command] = Math.min(best[command], await seconds(() => ptxt([command, input, "--jobs", "1", "-o", file])));
  }
}
const report = (what, time) => console.log(`${time.toFixed(2).padStart(6)} s  ${what}`);
report("round trip, on one thread", best.opt);
report(`page of ${(statSync(file).size / 1e6).toFixed(1)} MB, ${(best.view / best.opt).toFixed(1)} times as long`, best.view);

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
const painted = () => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
report("loaded and painted, with its script running", await seconds(() => page.goto(pathToFileURL(file).href).then(painted)));
const largest = await page.evaluate(() => {
  const size = (entry) => Number(entry.lastChild.textContent.replaceAll(",", "")) || 0;
  const entries = [...document.querySelectorAll("nav section:first-of-type a")];
  return entries.sort((a, b) => size(b) - size(a))[0].getAttribute("href");
});
const openLargest = async () => {
  await page.evaluate((href) => document.querySelector(`nav a[href="${href}"]`).click(), largest);
  await page.waitForFunction((id) => document.getElementById(`${id}-0`), largest.slice(1));
  await painted();
};
report("its largest kernel opened", await seconds(openLargest));
await browser.close();
