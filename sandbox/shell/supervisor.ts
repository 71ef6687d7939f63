// A warm sandbox. Its process 1 is a small shell loop that starts each command's shell ahead of need.
// The loop has no more authority than the commands, and which processes are alive is read from /proc.
import { randomUUID } from "node:crypto";
import { closeSync, constants, fstatSync, openSync } from "node:fs";
import { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Mount, Profile } from "../bubblewrap/argv.ts";
import { type Launched, launch } from "../bubblewrap/launch.ts";
import { MwkError } from "../errors.ts";
import { quote } from "../syntax/quote.ts";
import { listPids, type Owner, ownedBy } from "./processes.ts";
import { follow, GRACE_MS, type OnOutput, type Running, reportExit } from "./running.ts";

/** Real pipes, because /dev/stdout cannot be opened on the sockets that Node gives a child. */
const PIPES = "/mwk/pipes";
const SLOTS = 32;
const KILL_MS = 2000;
const POLL_MS = 10;

/** These could load code from the project into the loop, or into a shell whose command is not yet approved. */
const LOADS_CODE = /^(?:LD_\w+|BASH_ENV|GCONV_PATH)$/;

const WAIT_FOR_COMMAND = 'IFS= read -rd "" BASH_EXECUTION_STRING; exec </dev/null; eval "$BASH_EXECUTION_STRING"';

// A program that its user cannot read cannot be traced either, so no command can live on inside the loop.
const BOOT = `"$2" -m 111 "$1" ${PIPES}/init && "$3" $4 && exec ${PIPES}/init --norc -c 'eval "$MWK_LOOP"' mwk "$1"`;

// `set -m` gives each command a process group, so its `kill 0` reaches no other.
const LOOP = `unset MWK_LOOP
exec 2>/dev/null
set -m
echo ready
while read -r verb first rest; do
  if [[ $verb == kill ]]; then kill -s $first $rest; continue; fi
  (
    trap : HUP INT QUIT TERM
    MWK_JOB=$rest "$1" --norc -c '${WAIT_FOR_COMMAND}' bash <${PIPES}/$first.in 2>&1
    ${reportExit("$rest")}
  ) </dev/null >${PIPES}/$first.out &
  echo $rest $!
  disown
done`;

interface Slot extends Owner {
  input: Socket;
  output: Socket;
  exited: Promise<number | undefined>;
  hasExited: boolean;
  onOutput?: OnOutput;
}

export interface Programs {
  bwrap: string;
  bash: string;
  install: string;
  mkfifo: string;
}

export class Supervisor {
  /** Those that may still have a process, oldest first. */
  #slots: Slot[] = [];
  #spare?: Slot;
  #open = true;
  readonly #free = Array.from({ length: SLOTS }, (_, index) => index);
  readonly #ready: Promise<void>;

  static async start(programs: Programs, profile: Profile, checked: readonly Mount[]): Promise<Supervisor> {
    const mounts = [...profile.mounts, { kind: "tmpfs", path: PIPES } as const];
    const variables = Object.entries(profile.env);
    const env = Object.fromEntries(variables.filter(([name]) => !LOADS_CODE.test(name)));
    const late = variables.filter(([name]) => LOADS_CODE.test(name));
    const preamble = late.map(([name, value]) => `export ${quote([`${name}=${value}`])}; `).join("");
    // In a variable, the loop stays out of `ps` and matches no `pkill -f`.
    const own = { ...profile, mounts, env: { ...env, MWK_LOOP: LOOP }, init: true };
    const pipes = Array.from({ length: SLOTS }, (_, index) => `${PIPES}/${index}.in ${PIPES}/${index}.out`);
    const argv = ["/bin/sh", "-c", BOOT, "mwk", programs.bash, programs.install, programs.mkfifo, pipes.join(" ")];
    const supervisor = new Supervisor(await launch(programs.bwrap, own, argv, checked), preamble);
    await supervisor.#ready;
    supervisor.prepare();
    return supervisor;
  }

  private constructor(
    readonly sandbox: Launched,
    private readonly preamble: string,
  ) {
    this.#ready = new Promise((ready, reject) => {
      let unfinished = "";
      sandbox.child.stdout?.on("data", (bytes) => {
        ready();
        const lines = (unfinished + bytes).split("\n");
        unfinished = lines.pop()?.slice(0, 100) ?? "";
        for (const [id, pid] of lines.map((line) => line.split(" "))) {
          const slot = this.#slots.find((other) => other.id === id);
          if (slot) slot.leader ??= Number(pid);
        }
      });
      sandbox.ended.then(() => {
        this.#open = false;
        // A pipe that nobody had opened yet would never end.
        for (const slot of this.#slots) setTimeout(() => slot.output.destroy(), POLL_MS);
        reject(new MwkError("failed", "The sandbox's shell did not start. Run `mwk doctor`."));
      });
    });
  }

  get isOpen(): boolean {
    return this.#open;
  }

  /** Starts the next command's shell now, unless a process is left that could hide in it. */
  prepare(): void {
    try {
      if (this.#open && this.#slots.length === 0) this.#spare = this.#openSlot();
    } catch {
      // `run` meets the same trouble, and reports it.
    }
  }

  /** Throws "stale" if a command has damaged this sandbox: a new one will do. */
  run(command: string, onOutput: OnOutput): Running {
    const slot = this.#spare ?? this.#openSlot();
    this.#spare = undefined;
    slot.onOutput = onOutput;
    slot.input.write(`${this.preamble}${command}\0`);
    return { exited: slot.exited, isAlive: () => this.#isAlive(slot), kill: () => this.#kill(slot) };
  }

  close(): Promise<void> {
    this.#open = false;
    return this.sandbox.kill();
  }

  #openPipe(name: string, flags: number): number {
    let fd: number | undefined;
    try {
      fd = openSync(`${this.sandbox.root}${PIPES}/${name}`, flags | constants.O_NONBLOCK | constants.O_NOFOLLOW);
      if (fstatSync(fd).isFIFO()) return fd;
    } catch {
      // Reported below.
    }
    if (fd !== undefined) closeSync(fd);
    throw new MwkError("stale", `A command damaged ${PIPES}. Try again.`);
  }

  #openSlot(): Slot {
    const index = this.#free.at(-1);
    if (index === undefined) throw new MwkError("failed", `${SLOTS} commands are still running. Stop some jobs first.`);
    const id = randomUUID().replaceAll("-", "");
    const input = new Socket({ fd: this.#openPipe(`${index}.in`, constants.O_RDWR), readable: false });
    input.on("error", () => {});
    let output: Socket;
    try {
      output = new Socket({ fd: this.#openPipe(`${index}.out`, constants.O_RDONLY), writable: false });
    } catch (error) {
      input.destroy();
      throw error;
    }
    this.#free.pop();
    const exited = follow(output, id, (bytes) => slot.onOutput?.(bytes)).then((code) => {
      slot.hasExited = true;
      if (this.#spare !== slot) return code;
      this.#spare = undefined;
      this.#slots = [];
      return code;
    });
    const slot: Slot = { id, input, output, exited, hasExited: false };
    output.once("close", () => {
      input.destroy();
      this.#free.push(index);
    });
    this.#slots.push(slot);
    this.#tell(`start ${index} ${id}`);
    return slot;
  }

  #tell(line: string): void {
    this.sandbox.child.stdin?.write(`${line}\n`);
  }

  #pids(slot: Slot): number[] {
    const proc = `${this.sandbox.root}/proc`;
    const pids = listPids(proc).filter((pid) => pid !== 1 && !(slot.hasExited && pid === slot.leader));
    return ownedBy(proc, pids, slot, this.#slots);
  }

  #isAlive(slot: Slot): boolean {
    if (!this.#open || !this.#slots.includes(slot)) return false;
    if (!slot.hasExited || this.#pids(slot).length > 0) return true;
    this.#slots = this.#slots.filter((other) => other !== slot);
    return false;
  }

  async #kill(slot: Slot): Promise<void> {
    const started = Date.now();
    let asked = false;
    for (; this.#isAlive(slot); await sleep(POLL_MS)) {
      const waited = Date.now() - started;
      // Processes can be made faster than they are killed. Ending the sandbox needs no help from inside.
      if (waited > KILL_MS) return this.close();
      const pids = this.#pids(slot);
      if (pids.length === 0 || (asked && waited < GRACE_MS)) continue;
      this.#tell(`kill ${asked ? "KILL" : "TERM"} ${pids.join(" ")}`);
      asked = true;
    }
    if (!this.#open) await this.sandbox.ended;
  }
}
