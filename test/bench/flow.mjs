// The cost of a code node, beside starting its script with no sandbox, as a flow grows from 100 to 1,000 nodes.
// Usage: npm run build && node test/bench/flow.mjs
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const SIZES = [100, 300, 1000];
const MWK = join(import.meta.dirname, "../../dist/mwk.cjs");
const top = mkdtempSync(join(tmpdir(), "mwk-bench-"));
const cwd = join(top, "app");
const env = { PATH: process.env.PATH, HOME: join(top, "home") };
const peak = join(top, "peak.cjs");
mkdirSync(cwd);
execFileSync("git", ["init", "-q"], { cwd });
writeFileSync(
  peak,
  'process.on("exit", () => require("fs").writeSync(2, "\\npeak " + process.resourceUsage().maxRSS));',
);
// Each node adds one to the count, so that no two artifacts are the same.
writeFileSync(join(cwd, "step.sh"), "IFS=':}' read -r _ n; echo $((n + 1))");

/** A chain, so that nothing overlaps. */
function throughMwk(size) {
  const nodes = Array.from({ length: size }, (_, at) => {
    const n = at === 0 ? 0 : `"\${{ nodes.n${at - 1} }}"`;
    return `  n${at}: { use: code, script: step.sh, with: { n: ${n} } }\n`;
  });
  writeFileSync(
    join(cwd, "flow.yaml"),
    `name: chain\nnodes:\n${nodes.join("")}outputs:\n  n: \${{ nodes.n${size - 1} }}\n`,
  );
  const mwk = (...args) =>
    spawnSync(process.execPath, ["-r", peak, MWK, "flow", ...args], { cwd, env, encoding: "utf8", maxBuffer: 2 ** 28 });
  mwk("plan", "flow.yaml", "--approve", mwk("plan", "flow.yaml").stdout.trim().slice(-64));
  const began = performance.now();
  const { stdout, stderr } = mwk("run", "flow.yaml");
  const ms = performance.now() - began;
  if (stdout !== `n: ${size}\n`) throw new Error(stderr.slice(-500));
  return { ms, megabytes: Number(stderr.split(" ").at(-1)) / 1024 };
}

async function bare(size) {
  const began = performance.now();
  for (let n = 0; n < size; n++) {
    const child = spawn("bash", ["step.sh"], { cwd, env });
    child.stdin.end(JSON.stringify({ n }));
    child.stdout.resume();
    await once(child, "close");
  }
  return performance.now() - began;
}

const rows = [];
for (const nodes of SIZES) {
  const [{ ms, megabytes }, alone] = [throughMwk(nodes), await bare(nodes)];
  rows.push({
    nodes,
    "run ms": Math.round(ms),
    "scripts alone ms": Math.round(alone),
    "overhead ms a node": +((ms - alone) / nodes).toFixed(1),
    "peak MB": Math.round(megabytes),
  });
}
console.table(rows);
rmSync(top, { recursive: true, force: true });
