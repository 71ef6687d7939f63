// All that a protocol can ask of mwk. It goes through a connection to the daemon that holds no key.
import { spawn } from "node:child_process";
import { EventEmitter, on } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { SessionEvent } from "../../../capabilities/contract.ts";
import type { Project } from "../../../capabilities/host.ts";
import type { Mode } from "../../../capabilities/names.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { builtFile } from "../../../sandbox/paths.ts";
import { connectToDaemon, type DaemonClient } from "../daemon/client.ts";
import type { Job, RunView } from "../daemon/protocol.ts";

const START_MS = 20_000;
/** No event says that an approval was answered. */
const APPROVAL_POLL_MS = 200;

export interface OfferedFlow {
  name: string;
  description: string;
  file: string;
  /** A JSON Schema for an object. */
  inputs: Record<string, unknown>;
}

/** `run` comes when the approvals that it waits for change, and last when its job has ended. */
export type Progress = { event: SessionEvent } | { run: RunView };

export const describeApproval = ({ hash, summary }: RunView["approvals"][number]): string =>
  `Waiting for approval: ${summary}. Only the person can answer, in their own terminal: mwk approve ${hash}`;

export class Backend {
  private connection?: Promise<DaemonClient>;

  constructor(
    private readonly project: Project,
    private readonly atLeast: Mode | undefined,
    readonly flows: () => OfferedFlow[],
  ) {}

  /** Starts a daemon if none runs. That one stops when it has no client and no work. */
  async connect(): Promise<void> {
    if (await this.daemon().catch(() => undefined)) return;
    const args = [builtFile("mwk.cjs"), "daemon", "start", "--until-idle"];
    const env = { ...process.env, MWK_HOME: this.project.home };
    const child = spawn(process.execPath, args, { cwd: "/", env, detached: true, stdio: "ignore" });
    child.unref();
    // It also exits when another has just started, which then needs a moment too.
    let deadline = Date.now() + START_MS;
    child.on("exit", () => {
      deadline = Math.min(deadline, Date.now() + 1000);
    });
    for (; Date.now() < deadline; await sleep(15)) if (await this.daemon().catch(() => undefined)) return;
    throw new MwkError("failed", 'The daemon did not start. Run "mwk daemon" to see why.');
  }

  /** Connects again after the daemon has been restarted. */
  daemon(): Promise<DaemonClient> {
    if (!this.connection) {
      const forget = () => {
        this.connection = undefined;
      };
      this.connection = connectToDaemon(this.project.home);
      this.connection.then(({ closed }) => closed).then(forget, forget);
    }
    return this.connection;
  }

  readonly call: DaemonClient["call"] = async (name, args, options) => (await this.daemon()).call(name, args, options);

  open(): Promise<RunView> {
    return this.call("open", { cwd: this.project.cwd, atLeast: this.atLeast });
  }

  /** Callers reach no run of another project, or of a server with another mode. */
  async list(id?: string): Promise<RunView[]> {
    const runs = await this.call("list", { id }).catch(async (error) => {
      await this.daemon();
      if (error.code === "not_found") return [];
      throw error;
    });
    return runs.filter(({ cwd, atLeast }) => cwd === this.project.cwd && atLeast === this.atLeast);
  }

  async find(id: string): Promise<RunView> {
    const [run] = await this.list(id);
    if (!run) throw new MwkError("invalid", `There is no session "${id.slice(0, 100)}". Leave it out to start one.`);
    return run;
  }

  /** In a new session, unless one is named. */
  async start(job: Job, session?: string): Promise<RunView> {
    const { id } = await (session ? this.find(session) : this.open());
    return this.call("start", { id, job });
  }

  /** Returns once the job has ended. */
  async cancel(id: string): Promise<RunView> {
    await this.call("cancel", { id });
    return this.call("watch", { id });
  }

  /** What a session's job does, until it has ended or `signal` aborts. */
  async *follow(id: string, signal: AbortSignal): AsyncGenerator<Progress> {
    const inbox = new EventEmitter();
    const arrivals = on(inbox, "item") as AsyncIterable<[SessionEvent[] | RunView | undefined]>;
    const left = new AbortController();
    const onEvent = (events: SessionEvent[]) => inbox.emit("item", events);
    this.call("watch", { id }, { signal: AbortSignal.any([signal, left.signal]), onEvent }).then(
      (run) => inbox.emit("item", run),
      (error) => left.signal.aborted || inbox.emit("error", error),
    );
    const poll = setInterval(() => waitsFor && inbox.emit("item"), APPROVAL_POLL_MS);
    // Unknown at first, so that it is looked up once.
    let waitsFor = "unknown";
    try {
      for await (const [item] of arrivals) {
        if (item && !Array.isArray(item)) return yield { run: item };
        for (const event of item ?? []) yield { event };
        if (item && !item.some(({ type }) => type === "approval_pending")) continue;
        const run = await this.find(id);
        const hashes = run.approvals.map(({ hash }) => hash).join();
        if (!run.result && hashes !== waitsFor && (hashes || waitsFor !== "unknown")) yield { run };
        waitsFor = hashes;
      }
    } finally {
      clearInterval(poll);
      left.abort();
    }
  }
}
