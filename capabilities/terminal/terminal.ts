// This process's standard streams, and the terminal modes that must not outlive it.
import { writeSync } from "node:fs";
import { isatty } from "node:tty";
import { MwkError, systemCode } from "../../sandbox/errors.ts";
import type { Host } from "../host.ts";
import type { TerminalEvent } from "./contract.ts";

/** Bracketed paste, then the kitty and xterm ways of telling Shift-Enter from Enter. */
const ENTER_RAW = "\x1b[?2004h\x1b[>1u\x1b[>4;1m";
/** Undoes those, and whatever a frame cut short may have left: held output, colours, a hidden cursor. */
const LEAVE_RAW = "\x1b[?2026l\x1b[>4;0m\x1b[<u\x1b[?2004l\x1b[0m\x1b[?25h";
/** Erases the rest of the input area, where the shell's prompt is about to go. */
const ERASE_BELOW = "\r\x1b[J";
const FATAL_SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"] as const;

export function terminalSize(): { columns: number; rows: number } {
  const { columns, rows } = isatty(1) ? process.stdout : { columns: 0, rows: 0 };
  return { columns: columns || 80, rows: rows || 24 };
}

class Terminal {
  private raw = false;
  private reading = false;

  write(stream: NodeJS.WriteStream, text: string): Promise<void> {
    // The callback gets the error too; without a listener it would also end the process.
    if (!stream.listeners("error").includes(ignore)) stream.on("error", ignore);
    return new Promise((resolve, reject) => {
      stream.write(text, (error) => (error ? reject(writeFailure(error)) : resolve()));
    });
  }

  async read(raw: boolean, emit: (event: TerminalEvent) => Promise<void>, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const { stdin } = process;
    if (this.reading) throw new MwkError("invalid", "Standard input is already being read. End that call first.");
    if (raw && !(isatty(0) && isatty(1)))
      throw new MwkError("config", "This needs a terminal for both input and output. Without one, use mwk -p PROMPT.");
    if (stdin.readableEnded) return;

    const onResize = () => void emit({ type: "resize", ...terminalSize() });
    const onData = async (text: string) => {
      stdin.pause();
      await emit({ type: "data", text });
      if (this.reading) stdin.resume();
    };
    const ended = new AbortController();
    const end = () => ended.abort();
    this.reading = true;
    try {
      if (raw) {
        this.enterRaw();
        process.stdout.on("resize", onResize);
        onResize();
      }
      // A terminal that hangs up reports an error, which is the end of input all the same.
      stdin.setEncoding("utf8").on("data", onData).on("end", end).on("error", end).resume();
      signal.addEventListener("abort", end);
      await new Promise((resolve) => ended.signal.addEventListener("abort", resolve));
    } finally {
      this.reading = false;
      signal.removeEventListener("abort", end);
      stdin.off("data", onData).off("end", end).pause();
      if (raw) process.stdout.off("resize", onResize);
      this.leaveRaw();
    }
  }

  suspend(): void {
    if (!this.raw) return;
    this.leaveRaw();
    // To the whole process group, as the key itself would. It returns when the shell resumes the job.
    process.kill(0, "SIGTSTP");
    this.enterRaw();
    // A stopped process misses resizes.
    process.kill(process.pid, "SIGWINCH");
  }

  dispose(): void {
    this.leaveRaw();
  }

  private enterRaw(): void {
    process.stdin.setRawMode(true);
    this.raw = true;
    // The monitor comes before a crash is reported, so that the report lands on a restored terminal.
    process.on("exit", this.leaveRaw).on("uncaughtExceptionMonitor", this.leaveRaw);
    for (const name of FATAL_SIGNALS) process.prependListener(name, this.onSignal);
    writeSync(1, ENTER_RAW);
  }

  private readonly leaveRaw = (): void => {
    if (!this.raw) return;
    this.raw = false;
    process.off("exit", this.leaveRaw).off("uncaughtExceptionMonitor", this.leaveRaw);
    for (const name of FATAL_SIGNALS) process.off(name, this.onSignal);
    try {
      writeSync(1, LEAVE_RAW + ERASE_BELOW);
      process.stdin.setRawMode(false);
    } catch {
      // The terminal is gone, so there is nothing to restore.
    }
  };

  /** Listening for a signal switches off its default action, so that is restored unless the kernel has its own. */
  private readonly onSignal = (name: NodeJS.Signals): void => {
    if (process.listenerCount(name) > 1) return;
    this.leaveRaw();
    process.kill(process.pid, name);
  };
}

function ignore(): void {}

function writeFailure(error: Error): MwkError {
  return ["EPIPE", "EIO", "ERR_STREAM_DESTROYED"].includes(systemCode(error) ?? "")
    ? new MwkError("cancelled", "Nothing reads the output any more.")
    : new MwkError("failed", `The output cannot be written (${error.message}). Send it somewhere else.`);
}

const create = () => new Terminal();
export const terminalOf = (host: Host) => host.resources.use(create);
