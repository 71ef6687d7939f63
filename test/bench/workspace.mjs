// What a large project adds to a short run, beside `git status` on the same tree, and how fast text is redacted.
// Usage: npm run build && node test/bench/workspace.mjs [FILES]
import { execFile, execSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { buildSync } from "esbuild";

const FILES = Number(process.argv[2] ?? 50_000);
const ROUNDS = 5;
const repository = join(import.meta.dirname, "../..");
const top = mkdtempSync(join(tmpdir(), "mwk-bench-"));
const run = promisify(execFile);

async function load(source) {
  const outfile = join(top, `${source.replaceAll("/", "-")}.mjs`);
  buildSync({ entryPoints: [join(repository, source)], outfile, bundle: true, platform: "node", format: "esm" });
  return import(outfile);
}

async function time(work) {
  const start = performance.now();
  await work();
  return Math.round(performance.now() - start);
}

function project(files) {
  const cwd = join(top, `project-${files}`);
  for (let n = 0; n < files; n++) {
    const path = join(cwd, `lib/${n % 70}/${files > 1000 ? n % 71 : 0}/file${n}.js`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `export const value = ${n};\n`.repeat(40));
  }
  execSync("git init -q && git add -A && git -c user.name=b -c user.email=b@b -c gc.auto=0 commit -qm start", { cwd });
  return cwd;
}

const { bash, MODEL, startModel } = await load("test/support/model.ts");
async function mwk(cwd, args) {
  const model = await startModel([bash("date +%N > out.log")]);
  const env = {
    PATH: process.env.PATH,
    HOME: join(top, "home"),
    ANTHROPIC_API_KEY: "bench",
    ANTHROPIC_BASE_URL: model.url,
  };
  const ms = await time(() =>
    run(process.execPath, [join(repository, "dist/mwk.cjs"), ...args], { cwd, env }).finally(model.close),
  );
  if (model.results[0]?.isError) throw new Error(model.results[0].text);
  return ms;
}

try {
  mkdirSync(join(top, "home"));
  const [small, large] = [project(200), project(FILES)];
  const turn = ["-p", "go", "--model", MODEL];
  const { Redactor } = await load("sandbox/secrets/redactor.ts");
  const redactor = new Redactor();
  for (let n = 0; n < 50; n++) redactor.learn(crypto.randomUUID(), "KEY");
  const source = readFileSync(join(repository, "package-lock.json"), "utf8");
  const text = Buffer.from(source.repeat(50e6 / source.length)).toString();
  const cases = {
    "one command, 200 files": () => mwk(small, turn),
    [`one command, ${FILES} files`]: () => mwk(large, turn),
    [`undo, ${FILES} files`]: () => mwk(large, ["undo"]),
    [`git status, ${FILES} files`]: () => time(() => run("git", ["status"], { cwd: large })),
    "redact 50 MB, 50 known values": () => time(() => redactor.text(text)),
  };
  const times = Object.fromEntries(Object.keys(cases).map((name) => [name, []]));
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [name, measure] of Object.entries(cases)) times[name].push(await measure());
  }
  const row = ([first, ...later]) => ({ firstMs: first, medianMs: later.sort((a, b) => a - b)[ROUNDS >> 1] });
  console.table(Object.fromEntries(Object.entries(times).map(([name, list]) => [name, row(list)])));
} finally {
  rmSync(top, { recursive: true, force: true });
}
