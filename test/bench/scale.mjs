// Each subcommand and file tool on a small input and a large one, as a multiple of starting Node.
// Usage: npm run bench -- scale
import { execFileSync } from "node:child_process";
import { copyFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { bash, call, edit, read } from "../support/model.ts";
import { drive } from "./support/agents.mjs";
import { commitAll, MWK, median, put, scratch } from "./support/measure.mjs";

const top = scratch();
const outfile = join(top, "journal.mjs");
buildSync({
  entryPoints: [join(import.meta.dirname, "../../kernel/journal.ts")],
  outfile,
  bundle: true,
  platform: "node",
  format: "esm",
});
const { Journal } = await import(outfile);

function timed(argv, options) {
  const once = () => {
    const began = performance.now();
    execFileSync(process.execPath, argv, { ...options, stdio: "ignore" });
    return performance.now() - began;
  };
  once();
  return median([once(), once(), once()]);
}

async function measure(size, { lines, files, sessions, records }) {
  const [cwd, home] = [join(top, size, "app"), join(top, size, "home")];
  put(join(cwd, ".gitignore"), "node_modules\n");
  put(
    join(cwd, "data.txt"),
    Array.from({ length: lines }, (_, n) => `${"some words ".repeat(8)}line ${n};\n`).join(""),
  );
  for (let n = 0; n < files; n++)
    put(
      join(cwd, n % 4 ? "node_modules" : "src", `p${n % 397}/d${n % 31}/f${n}.js`),
      `export const name${n} = ${n};\n`,
    );
  commitAll(cwd);

  const steps = {
    "read the long file": read("data.txt"),
    "edit it": edit("data.txt", "line 7;", "line seven;"),
    "grep the tree": call("grep", { pattern: "name96 " }),
    "glob the tree": call("glob", { pattern: "**/f96.js" }),
    "run a command": bash("echo hello"),
  };
  const runs = [];
  for (const [from, to] of [
    [7, "seven"],
    ["seven", 7],
    [7, "seven"],
    ["seven", 7],
  ]) {
    const script = Object.values({ ...steps, "edit it": edit("data.txt", `line ${from};`, `line ${to};`) });
    runs.push(await drive("mwk", { cwd, home, steps: script }));
  }
  const later = runs.slice(1);
  const figures = {
    "first run in the project": runs[0].wall,
    "later run": median(later.map(({ wall }) => wall)),
    "  its first request": median(later.map(({ first }) => first)),
    ...Object.fromEntries(
      Object.keys(steps).map((name, index) => [`  ${name}`, median(later.map(({ gaps }) => gaps[index]))]),
    ),
  };

  const state = join(home, ".mindweave");
  const saved = join(state, "projects", readdirSync(join(state, "projects"))[0], "sessions");
  const [session] = readdirSync(saved);
  for (let n = 0; n < sessions; n++) copyFileSync(join(saved, session), join(saved, `copy-${n}.jsonl`));
  for (let written = 0; written < records; written += 1000) {
    const journal = new Journal(state, cwd, (text) => text);
    const usage = { input: 1000, output: 50, cacheRead: 0, cacheWrite: 0 };
    for (let n = 0; n < 500; n++) {
      journal.append("spend", { session: "s", plugin: "agent", model: "anthropic/m", usage, usd: 0.01 });
      journal.append("decision", {
        session: "s",
        plugin: "files",
        summary: `read f${n}`,
        rule: "grant",
        allowed: true,
        by: "guard",
      });
    }
    journal.dispose();
  }
  const commands = [
    "--version",
    "--help",
    "doctor",
    "config",
    "sessions",
    "spend",
    "audit",
    "audit verify",
    "approvals",
    "grants",
    "forbid list",
    "plugin list",
    "mcp list",
  ];
  for (const command of commands)
    figures[`mwk ${command}`] = timed([MWK, ...command.split(" ")], {
      cwd,
      env: { HOME: home, PATH: process.env.PATH },
    });
  return figures;
}

const small = await measure("small", { lines: 100, files: 200, sessions: 1, records: 1000 });
const large = await measure("large", { lines: 100_000, files: 200_000, sessions: 1000, records: 1_000_000 });
const node = timed(["-e", ""]);
console.log(
  `Small: a 10 KB file, 200 files, 1,000 records. Large: 10 MB, 200,000 files, 1,000 sessions, 1,000,000 records.`,
);
console.log(`Starting Node takes ${Math.round(node)} ms.`);
const cells = (ms) => `${Math.round(ms)} ms (${(ms / node).toFixed(1)}x)`;
console.table(
  Object.fromEntries(
    Object.keys(small).map((name) => [name, { small: cells(small[name]), large: cells(large[name]) }]),
  ),
);
