import { join } from "node:path";
import { type Excerpt, Output } from "../../sandbox/shell/output.ts";
import type { Running } from "../../sandbox/shell/running.ts";
import type { Call, Lease } from "../host.ts";
import type { Visit } from "../network/sandboxed.ts";
import type { CommandResult } from "./contract.ts";
import type { Enclosure } from "./enclosure.ts";
import { notesOn } from "./notes.ts";
import { scratchOf } from "./scratch.ts";

const LIVE_MS = 60;
const ASKING_MS = 250;

/** One command, from its start until its last process has gone and its output is forgotten. */
export class Job {
  status: CommandResult["status"] = "running";
  exitCode?: number;
  notes: string[] = [];
  /** Absent outside the sandbox. */
  enclosure?: Enclosure;
  visit?: Visit;
  running?: Running;
  /** Its caller has not had an answer yet. */
  isAwaited = true;
  /** Resolves when its shell has exited, or it was stopped, and what follows from that is done. */
  done: Promise<void> = Promise.resolve();
  readonly output: Output;
  #read = 0;
  #timer?: NodeJS.Timeout;
  #stopping?: Promise<void>;

  constructor(
    readonly id: string,
    readonly command: string,
    readonly lease: Lease,
  ) {
    const spillFile = () => join(scratchOf(lease.session), `output-${id}`);
    this.output = new Output(lease.host.redactor.stream(), spillFile);
  }

  /** Waits for the shell, and if the job was stopped, for all its processes. */
  async exited(running: Running): Promise<void> {
    const code = await running.exited;
    clearTimeout(this.#timer);
    await this.#stopping;
    if (this.status !== "running") return;
    this.status = code === undefined ? "stopped" : "exited";
    this.exitCode = code;
  }

  /** Time spent waiting for the person's answer about a host does not count. */
  limit(seconds: number): void {
    let left = seconds * 1000;
    const step = Math.min(left, ASKING_MS);
    const tick = () => {
      if (!this.visit?.isAsking) left -= step;
      if (left <= 0) void this.stop("timeout");
      else this.#timer = setTimeout(tick, step);
    };
    this.#timer = setTimeout(tick, step);
  }

  stop(status: "timeout" | "stopped", note?: string): Promise<void> {
    if (!this.#stopping) {
      if (note) this.notes.push(note);
      if (this.status === "running") this.status = status;
    }
    this.#stopping ??= this.running?.kill() ?? Promise.resolve();
    return this.#stopping;
  }

  get isStopping(): boolean {
    return this.#stopping !== undefined;
  }

  /** Sends `call` the output as it comes, skipping what it cannot keep up with. Returns the way to stop. */
  relay(call: Call<string>): () => void {
    let sent = 0;
    let isSending = false;
    const timer = setInterval(async () => {
      if (isSending || sent === this.output.length) return;
      const text = this.output.latest(sent);
      [sent, isSending] = [this.output.length, true];
      await call.emit(text).catch(() => {});
      isSending = false;
    }, LIVE_MS);
    return () => clearInterval(timer);
  }

  /** A page from `offset`, or else all the output's head and tail. */
  look(offset?: number): CommandResult {
    return this.#present(offset === undefined ? this.output.excerpt() : this.output.page(offset));
  }

  /** The output and notes that have come since the last time. */
  take(): CommandResult {
    const result = this.#present(this.output.excerpt(this.#read));
    this.#read = this.output.length;
    const { output, notes } = result;
    const { command, enclosure } = this;
    notes.push(...this.notes.splice(0), ...(this.visit?.notes(output) ?? []));
    if (!enclosure) return result;
    const failed = this.status !== "running" && this.exitCode !== 0;
    const { access, covers } = enclosure;
    notes.push(...notesOn({ command, output, failed, access, covers, project: this.lease.host.project }));
    return result;
  }

  #present({ text, ...omitted }: Excerpt): CommandResult {
    const { id: job, status, exitCode } = this;
    // The command may have made the secret file whose value it printed.
    const output = this.lease.host.redactor.text(text);
    return { job, status, ...(exitCode !== undefined && { exitCode }), output, ...omitted, notes: [] };
  }
}
