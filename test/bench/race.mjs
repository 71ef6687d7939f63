// mwk beside its peers on the same scripted work.
// Usage: npm run bench -- race [--agents mwk,pi,claude,codex] [--work start,shell,mixed,large,long] [--runs 5]
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { AGENTS, drive } from "./support/agents.mjs";
import { commitAll, median, put, scratch, sealNetwork } from "./support/measure.mjs";

sealNetwork();
const WORK = {
  start: { kinds: [], rounds: 0 },
  shell: { kinds: ["bash"], rounds: 40 },
  mixed: { kinds: ["read", "edit", "bash"], rounds: 20 },
  large: { kinds: ["read", "edit", "bash"], rounds: 20, files: 50_000 },
  long: { kinds: ["read", "edit", "bash"], rounds: 200 },
};
const TOUCHED = 200;
const list = (fallback) => ({ type: "string", default: fallback.join() });
const { values } = parseArgs({
  options: { agents: list(Object.keys(AGENTS)), work: list(Object.keys(WORK)), runs: list([5]) },
});
const names = values.agents.split(",");
// Outside the temporary folder, which Codex does not accept as a home.
const top = scratch(process.env.PEERS);

const pathOf = (cwd, n) => join(cwd, n < TOUCHED ? `src/${n % 10}` : `vendor/${n % 70}/${n % 71}`, `module${n}.js`);
const contentOf = (n) =>
  `// old ${n}\n${Array.from({ length: 30 }, (_, line) => `export const item${line} = "words-${n}-${line}";\n`).join("")}`;

const made = new Set();
function project(files = TOUCHED) {
  const cwd = join(top, `project-${files}`);
  for (let n = 0; n < (made.has(cwd) ? TOUCHED : files); n++) put(pathOf(cwd, n), contentOf(n));
  put(join(cwd, ".env"), "DATABASE_PASSWORD=bench-5f1c9a27d3e8\n");
  put(join(cwd, ".gitignore"), ".env\n");
  rmSync(join(cwd, "out.log"), { force: true });
  if (!made.has(cwd)) commitAll(cwd);
  made.add(cwd);
  return cwd;
}

/** A call, and how to see that it really happened: a refusal must not win. */
function stepFor(agent, kind, cwd, n) {
  const path = pathOf(cwd, n);
  if (kind === "read") return [agent.read(path), (next) => next.includes(`words-${n}-29`)];
  if (kind === "bash")
    return [agent.bash(`echo total-$((${n}+5000)) | tee out.log`), (next) => next.includes(`total-${n + 5000}`)];
  return [agent.edit(path, `// old ${n}`, `// new ${n}`), () => readFileSync(path, "utf8").startsWith("// new")];
}

async function timeOnce(name, { kinds, rounds, files }, weigh) {
  const cwd = project(files);
  const script = Array.from({ length: rounds }, (_, n) =>
    kinds.map((kind) => stepFor(AGENTS[name], kind, cwd, n)),
  ).flat();
  const { requests, gaps, ...run } = await drive(name, {
    cwd,
    home: join(top, name),
    steps: script.map(([step]) => step),
    weigh,
  });
  const failed = script.findIndex(([, happened], index) => !happened(requests[index + 1].body));
  if (failed >= 0) throw new Error(`${name} did not carry out step ${failed}`);
  return { ...run, step: median(gaps) };
}

const FIGURES = {
  wall: "wall ms",
  first: "first request ms",
  step: "step ms",
  mib: "MiB",
  bytes: "first request bytes",
};
for (const work of values.work.split(",")) {
  const runs = Object.fromEntries(names.map((name) => [name, []]));
  // One round warms the caches and one weighs memory. The agents take turns, so that drift hits all alike.
  for (let round = 0; round < Number(values.runs) + 2; round++)
    for (const name of names) runs[name].push(await timeOnce(name, WORK[work], round === 1));
  const figure = (name, key) =>
    key === "mib" ? runs[name][1].mib : median(runs[name].slice(2).map((run) => run[key]));
  const row = (of) => Object.fromEntries(Object.entries(FIGURES).map(([key, label]) => [label, of(key)]));
  const table = Object.fromEntries(
    names.map((name) => [name, row((key) => Math.round(figure(name, key) * 10) / 10 || null)]),
  );
  const peers = names.filter((name) => name !== "mwk");
  if (peers.length > 0 && runs.mwk)
    table["mwk / best peer"] = row(
      (key) => Number((figure("mwk", key) / Math.min(...peers.map((name) => figure(name, key)))).toFixed(2)) || null,
    );
  console.log(work);
  console.table(table);
}
