import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import type { SessionEvent, TurnResult } from "../../../capabilities/contract.ts";
import { failedTurn } from "../../../capabilities/session/outcome.ts";
import type { CallOptions, Channel } from "../../../sandbox/channel.ts";
import { writeAtomic } from "../../../sandbox/disk.ts";
import { MwkError, toFailure } from "../../../sandbox/errors.ts";
import { builtFile } from "../../../sandbox/paths.ts";
import { channelOver } from "./client.ts";
import type { Job, RunRecord } from "./protocol.ts";

const RECENT_EVENTS = 500;
/** A job that keeps dying with its daemon is given up. */
const MAX_TRIES = 5;

type Listener = (events: SessionEvent[]) => unknown;

/** A hosted session, as the daemon sees it. All of its code runs in a process of its own. */
export class Run {
  /** Settles when the job that is running has ended. */
  working?: Promise<void>;
  private process?: { channel: Channel; ready: Promise<unknown>; end(): void };
  /** Settles once the last process has gone, and so has let go of the session's file. */
  private gone: Promise<unknown> = Promise.resolve();
  private users = 0;
  private recent: SessionEvent[] = [];
  private readonly listeners = new Set<Listener>();
  private stopping = false;

  constructor(
    readonly record: RunRecord,
    private readonly folder: string,
  ) {}

  get isLive(): boolean {
    return this.users > 0;
  }

  get file(): string {
    return join(this.folder, `${this.record.id}.json`);
  }

  save(): void {
    writeAtomic(this.file, JSON.stringify(this.record));
  }

  /** Keeps the process, once started, until the returned function is called. */
  hold(): () => void {
    this.users++;
    return () => void (--this.users === 0 && this.process?.end());
  }

  /** Calls the session's process, and starts it if need be. */
  async call(name: string, args: unknown, options?: CallOptions): Promise<unknown> {
    const release = this.hold();
    try {
      await this.gone;
      this.process ??= this.spawn();
      const { channel, ready } = this.process;
      await ready;
      return await channel.call({ token: "", name, args }, options);
    } finally {
      release();
    }
  }

  /** `job` has been redacted, because it is saved. */
  start(job: Job): void {
    if (this.working) throw new MwkError("invalid", "That session is busy. Wait for it, or cancel it.");
    Object.assign(this.record, { job: { ...job, key: randomBytes(6).toString("hex"), tries: 0 }, result: undefined });
    this.resume();
  }

  /** Starts, or goes on with, the job that has no result. */
  resume(): void {
    const { job, result } = this.record;
    if (!job || result) return;
    job.tries++;
    this.save();
    this.recent = [];
    const tooOften = () => Promise.reject(new MwkError("failed", `Given up: it was cut short ${MAX_TRIES} times.`));
    this.working = (job.tries > MAX_TRIES ? tooOften() : this.call("job", job))
      .catch((error) => failedTurn(toFailure(error)))
      .then((outcome) => {
        this.working = undefined;
        if (this.stopping) return;
        this.record.result = outcome as TurnResult;
        this.recent = [];
        this.save();
      });
  }

  /** Returns how to stop listening. */
  listen(listener: Listener, fromStart: boolean): () => void {
    if (fromStart && this.recent.length > 0) listener(this.recent.slice());
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Ends the process and leaves its job unfinished, for the next daemon. */
  async stop(): Promise<void> {
    this.stopping = true;
    this.process?.end();
    await this.gone;
  }

  private spawn() {
    const child = spawn(process.execPath, [builtFile("mwk.cjs"), "daemon", "host"], {
      cwd: "/",
      stdio: ["ignore", "ignore", "inherit", "pipe"],
    });
    const exited = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));
    const pipe = child.stdio[3] as Duplex;
    const publish = async ({ args }: { args: unknown }) => {
      const events = args as SessionEvent[];
      if (this.working) this.recent = [...this.recent, ...events].slice(-RECENT_EVENTS);
      for (const listener of this.listeners) listener(events);
    };
    const channel = channelOver(pipe, publish, "The session's process has ended.");
    const end = () => {
      if (this.process?.channel !== channel) return;
      this.process = undefined;
      this.gone = exited;
      pipe.destroy();
    };
    exited.then(end);
    return { channel, end, ready: channel.call({ token: "", name: "open", args: this.record }) };
  }
}
