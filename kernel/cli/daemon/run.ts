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
import { channelOver } from "../../../sandbox/socket.ts";
import type { Job, RunRecord } from "./protocol.ts";

const RECENT_EVENTS = 500;
/** A job that keeps dying with its daemon is given up. */
const MAX_TRIES = 5;
const EARLIER_JOBS = 20;

type SavedJob = NonNullable<RunRecord["job"]>;

/** What is worth keeping of a job that will not run again. */
export const shortened = ({ key, tries, ...job }: SavedJob): SavedJob =>
  "flow" in job ? { key, tries, flow: job.flow } : { key, tries, prompt: job.prompt.slice(0, 200).toWellFormed() };

type Listener = (events: SessionEvent[]) => unknown;

/** A hosted session, as the daemon sees it. All of its code runs in a process of its own. */
export class Run {
  /** Settles when the job that is running has ended. */
  working?: Promise<void>;
  /** The approvals that it has asked for. Two sessions that ask the same share one request. */
  readonly raised = new Set<string>();
  private process?: { channel: Channel; ready: Promise<unknown>; end(): void };
  /** Settles once the last process has gone, and so has let go of the session's file. */
  private gone: Promise<unknown> = Promise.resolve();
  private users = 0;
  private recent: SessionEvent[] = [];
  private readonly listeners = new Set<Listener>();
  private stopping = false;
  /** Ends the job that stands for a turn which a front end began. */
  private endTurn?: (result: TurnResult) => void;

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
      if (this.stopping) throw new MwkError("failed", "The daemon is stopping.");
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
    this.replaceJob(job, 0);
    this.resume();
  }

  /** Starts, or goes on with, the job that has no result. */
  resume(): void {
    const { job, result } = this.record;
    if (!job || result) return;
    job.tries++;
    const tooOften = () => Promise.reject(new MwkError("failed", `Given up: it was cut short ${MAX_TRIES} times.`));
    this.track(() => (job.tries > MAX_TRIES ? tooOften() : this.call("job", job)));
  }

  private replaceJob(next: Job, tries: number): void {
    const { job, result, endedAt, earlier = [] } = this.record;
    if (job && result) this.record.earlier = [...earlier, { key: job.key, result, endedAt }].slice(-EARLIER_JOBS);
    const key = randomBytes(6).toString("hex");
    Object.assign(this.record, { job: { ...next, key, tries }, result: undefined, endedAt: undefined });
  }

  private track(work: () => Promise<unknown>): void {
    this.save();
    this.working = work()
      .catch((error) => failedTurn(toFailure(error)))
      .then((result) => {
        this.working = undefined;
        this.recent = [];
        this.raised.clear();
        const job = this.record.job as SavedJob;
        // An orderly stop does not count as a try, except that the next one must know that it goes on.
        if (this.stopping) job.tries = Math.max(1, job.tries - 1);
        else Object.assign(this.record, { job: shortened(job), result, endedAt: new Date().toISOString() });
        this.save();
      });
  }

  private receive(events: SessionEvent[]): void {
    for (const event of events) {
      if (event.type === "approval_pending") this.raised.add(event.hash);
      if (event.type === "tool_end" && !this.working) this.raised.clear();
      if (event.type === "session") {
        this.record.lastMode = event.session.mode;
        this.save();
      }
      if (event.type === "turn_end") {
        const { type: _, ...result } = event;
        this.endTurn?.(result);
      }
      if (event.type === "turn_start" && !this.working) {
        // A front end began it. As a job it is listed, waited for and resumed like any other.
        this.replaceJob({ prompt: event.prompt }, 1);
        this.track(() =>
          new Promise<TurnResult>((resolve) => {
            this.endTurn = resolve;
          }).finally(this.hold()),
        );
      }
    }
    if (this.working) this.recent = [...this.recent, ...events].slice(-RECENT_EVENTS);
    for (const listener of this.listeners) listener(events);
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
    await Promise.all([this.gone, this.working]);
  }

  private spawn() {
    const child = spawn(process.execPath, [builtFile("mwk.cjs"), "daemon", "host"], {
      cwd: "/",
      stdio: ["ignore", "ignore", "inherit", "pipe"],
    });
    const exited = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));
    const pipe = child.stdio[3] as Duplex;
    const ended = "The session's process has ended.";
    const channel = channelOver(pipe, async ({ args }) => this.receive(args as SessionEvent[]), ended);
    const end = () => {
      if (this.process?.channel !== channel) return;
      this.process = undefined;
      this.gone = exited;
      pipe.destroy();
      this.endTurn?.(failedTurn({ code: "failed", message: ended }));
    };
    exited.then(end);
    const { id, cwd, choices, atLeast, lastMode, job } = this.record;
    return {
      channel,
      end,
      ready: channel.call({ token: "", name: "open", args: { id, cwd, choices, atLeast, lastMode, key: job?.key } }),
    };
  }
}
