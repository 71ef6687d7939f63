import type { Readable } from "node:stream";

/** How long output may still arrive after the shell has exited, as from `>(tee log)`, while a child holds the pipe. */
const DRAIN_MS = 40;
/** Between the request to end and the kill. */
export const GRACE_MS = 300;

/** A command, in a sandbox or outside one. */
export interface Running {
  /** Resolves when its shell has exited and that output is in. Without a code, it was killed. */
  exited: Promise<number | undefined>;
  /** Whether any process that it started still runs. */
  isAlive(): boolean;
  /** Ends all of those. */
  kill(): Promise<void>;
}

export type OnOutput = (bytes: Buffer) => void;

/** Shell code that reports the last exit code down the output's own pipe, where it cannot overtake that output. */
export const reportExit = (id: string): string => `printf '\\0%s%03d' ${id} $?`;

/** Passes on a command's output, for as long as any comes, and picks out what `reportExit` wrote. */
export function follow(pipe: Readable, id: string, onOutput: OnOutput): Promise<number | undefined> {
  const mark = Buffer.from(`\0${id}`);
  const reportLength = mark.length + 3;
  let held: Buffer | undefined;
  let code: number | undefined;
  let timer: NodeJS.Timeout | undefined;
  return new Promise((resolve) => {
    pipe.on("data", (chunk: Buffer) => {
      if (code !== undefined) return onOutput(chunk);
      const bytes = held ? Buffer.concat([held, chunk]) : chunk;
      held = undefined;
      const at = bytes.indexOf(mark);
      if (at >= 0 && at + reportLength <= bytes.length) {
        code = Number(bytes.toString("latin1", at + mark.length, at + reportLength));
        onOutput(Buffer.concat([bytes.subarray(0, at), bytes.subarray(at + reportLength)]));
        timer = setTimeout(resolve, DRAIN_MS, code);
        return;
      }
      const cut = bytes.indexOf(0, Math.max(0, bytes.length - reportLength));
      if (cut >= 0) held = bytes.subarray(cut);
      onOutput(cut >= 0 ? bytes.subarray(0, cut) : bytes);
    });
    const finish = () => {
      if (held) onOutput(held);
      held = undefined;
      clearTimeout(timer);
      resolve(code);
    };
    pipe.on("end", finish).on("close", finish).on("error", finish);
  });
}
