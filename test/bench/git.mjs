// What the git mirror adds to a command, beside plain git doing the same work. Usage: node test/bench/git.mjs [FILES…]
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const ROUNDS = 9;
const folder = mkdtempSync(join(tmpdir(), "mwk-bench-"));
writeFileSync(join(folder, "hooks.js"), "export const onTestFinished = (work) => globalThis.cleanUps.push(work);");
globalThis.cleanUps = [];
await build({
  entryPoints: [fileURLToPath(new URL("../capabilities/git/rig.ts", import.meta.url))],
  outfile: join(folder, "rig.cjs"),
  alias: { vitest: join(folder, "hooks.js") },
  external: ["piscina"],
  bundle: true,
  platform: "node",
  logLevel: "error",
});
const { rig } = createRequire(import.meta.url)(join(folder, "rig.cjs"));

const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];

async function measure(files) {
  const { root, sh, start } = rig("git init -q && echo TOKEN=1 > .env && echo .env > .gitignore");
  for (let n = 0; n < files; n++) {
    if (n % 50 === 0) mkdirSync(join(root, `d${n / 50}`));
    writeFileSync(join(root, `d${Math.floor(n / 50)}`, `f${n}.ts`), `export const n = ${n % 100};\n`);
  }
  sh("git add -A && git commit -qm first && for n in {1..30}; do git branch b$n; done && git gc -q && git status");
  const agent = start({ masked: [".env"] });
  let spent = 0;
  for (const name of ["view", "beforeCommand", "afterCommand"]) {
    const method = agent.git[name].bind(agent.git);
    agent.git[name] = async (...args) => {
      const began = performance.now();
      const result = await method(...args);
      spent += performance.now() - began;
      return result;
    };
  }
  async function row(name, command, rounds = ROUNDS) {
    const [added, plain] = [[], []];
    for (let round = 0; round < rounds; round++) {
      spent = 0;
      await agent.ok(command);
      added.push(spent);
    }
    for (let round = 0; round < rounds; round++) {
      const began = performance.now();
      sh(command);
      plain.push(performance.now() - began);
    }
    const [ours, theirs] = [median(added), median(plain)];
    return {
      files,
      case: name,
      "added ms": +ours.toFixed(2),
      "plain ms": +theirs.toFixed(1),
      ratio: +(ours / theirs).toFixed(2),
    };
  }
  return [
    await row("first command", "true", 1),
    await row("no git", "true", 41),
    await row("status", "git status -s"),
    await row("add and commit", "echo x >> d0/f0.ts && git add -A && git commit -qm more"),
  ];
}

try {
  const rows = [];
  for (const files of process.argv.length > 2 ? process.argv.slice(2) : [100, 50_000])
    rows.push(...(await measure(Number(files))));
  console.table(rows);
} finally {
  for (const work of globalThis.cleanUps) await work();
  rmSync(folder, { recursive: true });
}
