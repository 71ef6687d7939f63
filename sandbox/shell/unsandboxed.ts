// Programs that run with the person's own authority. Only their end is still enforced.
import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { isAlive } from "../disk.ts";
import { MwkError } from "../errors.ts";
import { jobOf, listPids } from "./processes.ts";
import { follow, GRACE_MS, type OnOutput, type Running, reportExit } from "./running.ts";

/** Each line lists the process groups in use. The input ends when mwk does, however that comes about. */
const WATCHDOG = `while read -r line; do groups=$line; done
kill -KILL -- $groups
for file in $(grep -lsa "MWK_JOB=$1" /proc/[0-9]*/environ); do file=\${file%/*}; kill -KILL \${file##*/}; done`;

const newId = () => randomUUID().replaceAll("-", "").slice(0, 12);

export interface Place {
  cwd: string;
  env: Record<string, string | undefined>;
}

export class HostProcesses {
  readonly #id = newId();
  readonly #groups = new Set<number>();
  #watchdog?: ChildProcess;

  constructor(private readonly bash: string) {}

  /** In a session of its own, so without the terminal. */
  async start(argv: readonly string[], { cwd, env }: Place, id = this.#id + newId()) {
    const { execa } = await import("execa");
    const [program = "", ...args] = argv;
    const options = { cwd, env: { ...env, MWK_JOB: id }, extendEnv: false, detached: true, windowsHide: true };
    // The watchdog comes first, or a kill just now would leave the program with nobody to end it.
    this.#watch(() => {});
    const child = execa(program, args, { ...options, buffer: false, reject: false });
    const { pid } = child;
    if (!pid) throw new MwkError("failed", `${program} could not be started (${(await child).code}). Is it installed?`);
    const group = process.platform === "win32" ? pid : -pid;
    this.#watch(() => this.#groups.add(group));
    // Where there is a /proc, a daemon that left the group is found by its environment.
    const strays = () => listPids("/proc").filter((other) => jobOf("/proc", other) === id);
    const isRunning = () => {
      if (this.#groups.has(group) && !isAlive(group)) this.#watch(() => this.#groups.delete(group));
      return this.#groups.has(group) || strays().length > 0;
    };
    const kill = async () => {
      for (const signal of ["SIGTERM", "SIGKILL"]) {
        if (!isRunning()) return;
        for (const target of this.#groups.has(group) ? [group, ...strays()] : strays()) send(target, signal);
        for (const end = Date.now() + GRACE_MS; Date.now() < end && isRunning(); ) await sleep(20);
      }
    };
    return { child: child as unknown as ChildProcess, isAlive: isRunning, kill };
  }

  async run(command: string, place: Place, onOutput: OnOutput): Promise<Running> {
    const id = this.#id + newId();
    // `cat` turns Node's socket into a pipe, on which /dev/stdout can be opened.
    const wrapper = `{ trap : HUP INT QUIT TERM; "$BASH" --norc -c "$1" bash; ${reportExit(id)}; } </dev/null 2>&1 | { trap '' HUP INT QUIT TERM; cat; }`;
    const { child, ...rest } = await this.start([this.bash, "--norc", "-c", wrapper, "mwk", command], place, id);
    child.stderr?.resume();
    return { ...rest, exited: follow(child.stdout as NonNullable<ChildProcess["stdout"]>, id, onOutput) };
  }

  #watch(change: () => void): void {
    change();
    if (!this.#watchdog) {
      const args = ["--norc", "-c", WATCHDOG, "mwk", this.#id];
      const env = { PATH: "/usr/bin:/bin" };
      this.#watchdog = spawn(this.bash, args, { env, cwd: "/", detached: true, stdio: ["pipe", "ignore", "ignore"] });
      this.#watchdog.on("error", () => {}).stdin?.on("error", () => {});
    }
    this.#watchdog.stdin?.write(`${[...this.#groups].join(" ")}\n`);
  }

  dispose(): void {
    for (const group of this.#groups) send(group, "SIGKILL");
    this.#watchdog?.stdin?.end();
  }
}

function send(target: number, signal: string): void {
  try {
    process.kill(target, signal);
  } catch {
    // It has already gone.
  }
}
