import { execSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

export const MWK = resolve(import.meta.dirname, "../../../dist/mwk.cjs");

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Runs this script again in a network namespace that has only loopback, so that no agent reaches anything else. */
export function sealNetwork() {
  if (process.env.BENCH_SEALED) return;
  const command = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", process.execPath, ...process.execArgv];
  const flags = process.getuid() === 0 ? "-n" : "-rn";
  const env = { ...process.env, BENCH_SEALED: "1" };
  process.exit(spawnSync("unshare", [flags, ...command, ...process.argv.slice(1)], { stdio: "inherit", env }).status);
}

/** A folder that is removed when the script ends. */
export function scratch(parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, "mwk-bench-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function put(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

export const commitAll = (cwd) =>
  execSync(
    "git init -q && git add -A && git -c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm start",
    { cwd },
  );

/** A process and all below it. */
export function processTree(pid) {
  try {
    const children = readdirSync(`/proc/${pid}/task`).flatMap((task) =>
      readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").split(" ").filter(Boolean),
    );
    return [pid, ...children.flatMap(processTree)];
  } catch {
    return [];
  }
}

/** The proportional set size of a process tree, in MiB. */
export function memoryOf(pid) {
  const pss = (one) => {
    try {
      return Number(/^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${one}/smaps_rollup`, "utf8"))[1]);
    } catch {
      return 0;
    }
  };
  return processTree(pid).reduce((sum, one) => sum + pss(one), 0) / 1024;
}
