// A whole sandboxed step, from the model's answer to its next request, beside starting bash with no sandbox.
// Usage: npm run build && node test/bench/shell.mjs
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";

const WORK = [
  ["echo hello", 60],
  ["echo hello | tee out.log", 60],
  ["seq 2000000", 7],
];
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];

const folder = mkdtempSync(join(tmpdir(), "mwk-bench-"));
const cwd = join(folder, "app");
mkdirSync(cwd);
execFileSync("git", ["init", "-q"], { cwd });
writeFileSync(join(cwd, ".env"), "TOKEN=a1b2c3d4e5f6a7b8\n");
await build({ entryPoints: [here("../support/model.ts")], outfile: join(folder, "model.mjs"), logLevel: "error" });
const { bash, MODEL, startModel } = await import(join(folder, "model.mjs"));

async function throughMwk(command, rounds) {
  const times = [];
  const model = await startModel(({ index }) => {
    times.push(performance.now());
    return index < rounds ? bash(command) : "done";
  });
  const env = {
    PATH: process.env.PATH,
    HOME: join(folder, "home"),
    ANTHROPIC_API_KEY: "none",
    ANTHROPIC_BASE_URL: model.url,
  };
  await promisify(execFile)(process.execPath, [here("../../dist/mwk.cjs"), "-p", "go", "--model", MODEL], { cwd, env });
  model.close();
  if (model.results.length !== rounds || model.results.some(({ isError }) => isError))
    throw new Error(`${command} failed`);
  return median(times.slice(1).map((time, at) => time - times[at]));
}

async function bare(command, rounds) {
  const times = [];
  while (times.length < rounds) {
    const began = performance.now();
    const child = spawn("bash", ["--norc", "-c", command], { cwd, stdio: ["ignore", "pipe", "ignore"] });
    child.stdout.resume();
    await once(child, "close");
    times.push(performance.now() - began);
  }
  return median(times);
}

const rows = [];
for (const [command, rounds] of WORK) {
  const [mwk, bashAlone] = [await throughMwk(command, rounds), await bare(command, rounds)];
  rows.push({
    command,
    "step ms": +mwk.toFixed(1),
    "bash ms": +bashAlone.toFixed(1),
    ratio: +(mwk / bashAlone).toFixed(2),
  });
}
console.table(rows);
rmSync(folder, { recursive: true, force: true });
