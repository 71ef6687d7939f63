// Steps before, during and after the indexing of a large project, and the file and search tools beside ripgrep.
// Usage: npm run build && node test/bench/index.mjs [FILES]
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { rgPath } from "@vscode/ripgrep";
import { buildSync } from "esbuild";

const FILES = Number(process.argv[2] ?? 50_000);
const repository = join(import.meta.dirname, "../..");
const top = mkdtempSync(join(tmpdir(), "mwk-bench-"));
const cwd = join(top, "project");
const samples = new Map();

const fileOf = (n) => `lib/${n % 70}/${n % 71}/file${n}.${n % 3 ? "ts" : "py"}`;
const some = (round) => (round * 7919) % FILES;

function sourceOf(n) {
  const methods = [0, 1, 2, 3, 4].map((m) => [`step${m}Of${n % 900}`, `compute${some(n + m) % 500}`]);
  if (n % 3 === 0) {
    const body = methods.map(
      ([name, used]) => `    def ${name}(self, items):\n        return [${used}(x) for x in items]\n`,
    );
    return `class Service${n}:\n${body.join("\n")}\n\ndef compute${n}(x):\n    return x + ${n}\n`;
  }
  const body = methods.map(
    ([name, used]) => `  ${name}(items: number[]) {\n    return items.map((x) => ${used}(x));\n  }\n`,
  );
  return `export class Service${n} {\n${body.join("\n")}}\n\nexport function compute${n}(x: number) {\n  return x + ${n};\n}\n`;
}

function note(label, ms) {
  samples.set(label, samples.get(label) ?? []);
  samples.get(label).push(ms);
}

/** Yields a label and a tool call, and gets the call's result. */
async function* plan({ call, edit, read }) {
  async function* steps(phase, rounds) {
    for (let round = 0; round < rounds; round++) {
      yield [`read, ${phase}`, read(fileOf(1))];
      yield [`edit, ${phase}`, edit(fileOf(1), ...(round % 2 ? ["x - 1;", "x + 1;"] : ["x + 1;", "x - 1;"]))];
    }
  }
  yield* steps("warming up", 20);
  yield* steps("before indexing", 50);
  const start = performance.now();
  yield ["first lookup", call("symbols", { query: `Service${FILES - 1}` })];
  yield* steps("while indexing", 50);
  while ((yield ["map, while indexing", call("repo_map")]).includes("Indexing goes on")) await sleep(3000);
  note("whole index", performance.now() - start);
  yield* steps("after indexing", 50);
  for (let round = 0; round < 20; round++) {
    if (
      !(yield ["lookup of a name", call("symbols", { query: `Service${some(round)}` })]).includes(fileOf(some(round)))
    )
      throw new Error("A symbol was not found.");
    yield ["lookup of a common part", call("symbols", { query: "e" })];
  }
  for (let round = 0; round < 5; round++) {
    yield ["map", call("repo_map")];
    yield ["glob", call("glob", { pattern: `**/file${some(round)}.*` })];
    yield ["grep, one match", call("grep", { pattern: `Service${some(round)}\\b` })];
    yield ["grep, many matches", call("grep", { pattern: "return" })];
    const before = performance.now();
    execFileSync(rgPath, [`Service${some(round)}\\b`, "."], { cwd });
    note("ripgrep alone, one match", performance.now() - before);
  }
}

try {
  for (let n = 0; n < FILES; n++) {
    mkdirSync(dirname(join(cwd, fileOf(n))), { recursive: true });
    writeFileSync(join(cwd, fileOf(n)), sourceOf(n));
  }
  const outfile = join(top, "model.mjs");
  buildSync({ entryPoints: [join(repository, "test/support/model.ts")], outfile, format: "esm" });
  const support = await import(outfile);
  const steps = plan(support);
  let pending;
  const model = await support.startModel(async ({ results }) => {
    if (pending) note(pending.label, performance.now() - pending.start);
    if (results.at(-1)?.isError) throw new Error(results.at(-1).text);
    const { value: [label, step] = [] } = await steps.next(results.at(-1)?.text);
    pending = { label, start: performance.now() };
    return step;
  });
  const env = { PATH: process.env.PATH, HOME: top, ANTHROPIC_API_KEY: "bench", ANTHROPIC_BASE_URL: model.url };
  const args = [join(repository, "dist/mwk.cjs"), "-p", "go", "--model", support.MODEL];
  await promisify(execFile)(process.execPath, args, { cwd, env }).finally(model.close);
  console.log(`${FILES} files. Each time is a whole step in ms, the scripted model's own work included.`);
  const rows = [...samples].map(([label, times]) => {
    const at = (share) => Number(times.toSorted((a, b) => a - b)[Math.floor(share * (times.length - 1))].toFixed(1));
    return [label, { median: at(0.5), p95: at(0.95), worst: at(1) }];
  });
  console.table(Object.fromEntries(rows));
} finally {
  rmSync(top, { recursive: true, force: true });
}
