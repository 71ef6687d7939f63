// The cost of judging a command, beside the cost of starting the shell that runs it.
import { spawnSync } from "node:child_process";
import { importSource } from "../../scripts/bundle.mjs";

const { commandRules } = await importSource('export * from "./capabilities/command-rules.ts"');
const project = {
  root: "/home/me/app",
  cwd: "/home/me/app",
  writable: [],
  userHome: "/home/ada",
  home: "/home/ada/.mindweave",
};
const bans = [
  { kind: "command", value: "git push" },
  { kind: "path", value: "data/*.csv" },
];

function milliseconds(work, runs) {
  const times = Array.from({ length: runs }, () => {
    const start = performance.now();
    work();
    return performance.now() - start;
  });
  return times.sort((a, b) => a - b)[runs >> 1];
}

const shell = milliseconds(() => spawnSync("bash", ["-c", "true"]), 30);
const commands = {
  short: "npm test -- --run src/a.test.ts",
  chained: 'cd packages/web && git diff --stat | tail -n 5; for f in src/*.ts; do grep -n "TODO" "$f"; done 2>&1',
  "500 commands": "grep -n x src/a.ts; ".repeat(500),
  "5,000 commands": "grep -n x src/a.ts; ".repeat(5000),
  "500 kB here-document": `cat > a.txt <<'END'\n${"some words\n".repeat(45_000)}END`,
};
console.table(
  Object.entries(commands).map(([name, command]) => {
    const time = (list) =>
      milliseconds(() => commandRules(command, { project, mode: "auto", bans: list }), command.length > 999 ? 5 : 100);
    const [plain, banned] = [time([]), time(bans)];
    return {
      name,
      ms: plain.toFixed(3),
      "ms with bans": banned.toFixed(3),
      "÷ bash -c true": (plain / shell).toFixed(3),
    };
  }),
);
