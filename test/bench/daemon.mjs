// Sessions at once in one daemon, each writing a file, running a command and reading the file back.
// Usage: npm run build && node test/bench/daemon.mjs [SESSIONS]
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { importSource } from "../../scripts/bundle.mjs";

const count = Number(process.argv[2] ?? 50);
const mwk = fileURLToPath(new URL("../../dist/mwk.cjs", import.meta.url));
const { bash, read, write, startModel, connectToDaemon } = await importSource(
  'export * from "./test/support/model.ts"; export * from "./kernel/cli/daemon/client.ts";',
);
const folder = mkdtempSync(join(tmpdir(), "mwk-bench-"));
const [cwd, home] = [join(folder, "app"), join(folder, "mwk")];
mkdirSync(cwd);
execFileSync("git", ["init", "-q"], { cwd });

const megabytes = (pid, field = "Rss") =>
  Number(new RegExp(`^${field}: +(\\d+)`, "m").exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))[1]) / 1024;
const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);

// No session gets its last answer until all have asked for it, so they really are open at once.
let [arrived, failures, peak, release] = [0, 0, 0, undefined];
const everyone = new Promise((resolve) => {
  release = resolve;
});
const model = await startModel(async ({ raw, results }) => {
  const file = `${/task-\d+/.exec(raw)[0]}.txt`;
  const step = [write(file, "hello\n"), bash(`echo again >> ${file}`), read(file)][results.length];
  if (step) return step;
  if (results.some(({ isError }) => isError) || !results[2].text.includes("again")) failures++;
  if (++arrived === count) {
    peak = childrenOf(daemon.pid).reduce((sum, pid) => sum + megabytes(pid, "Pss"), 0);
    release();
  }
  return everyone.then(() => "done");
});
const env = { PATH: process.env.PATH, HOME: join(folder, "home"), MWK_HOME: home };
const daemon = spawn(process.execPath, [mwk, "daemon"], {
  env: { ...env, ANTHROPIC_API_KEY: "none", ANTHROPIC_BASE_URL: model.url },
  stdio: ["ignore", "pipe", "inherit"],
});

try {
  await once(daemon.stdout, "data");
  await sleep(1000);
  const idle = megabytes(daemon.pid);
  const client = await connectToDaemon(home);
  const began = performance.now();
  const runs = await Promise.all(
    Array.from({ length: count }, async (_, index) => {
      const { id } = await client.call("open", { cwd });
      await client.call("start", { id, job: { prompt: `task-${index}` } });
      return client.call("watch", { id }).finally(release);
    }),
  );
  const seconds = (performance.now() - began) / 1000;
  client.close();
  while (childrenOf(daemon.pid).length > 0) await sleep(100);
  await sleep(1000);
  const after = megabytes(daemon.pid);
  const done = runs.filter(({ state }) => state === "done").length;
  console.log(`${done} of ${count} sessions finished in ${seconds.toFixed(1)} s, ${failures} with a failed step`);
  console.log(`each open session's process: ${(peak / count).toFixed(0)} MB (proportional set size)`);
  console.log(`daemon: ${idle.toFixed(0)} MB idle, ${after.toFixed(0)} MB after (${(after / idle).toFixed(2)}×)`);
  execFileSync(process.execPath, [mwk, "audit", "verify"], { cwd, env, stdio: "inherit" });
  if (done < count || failures > 0) process.exitCode = 1;
} finally {
  daemon.kill();
  await once(daemon, "exit");
  model.close();
  rmSync(folder, { recursive: true, force: true });
}
