// Runs the ptxt that PTXT names, and starts the chromium on the PATH.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { chromium } from "playwright-core";

export const scratch = mkdtempSync(join(tmpdir(), "ptxt-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

export const ptxt = (words, input) => execFileSync(process.env.PTXT, words, { input, stdio: "pipe" });

export function launch() {
  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-background-networking"] });
}
