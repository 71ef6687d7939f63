// Runs a program in a real pseudo-terminal, made by util-linux `script`, and reads its screen through an emulator.
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import xterm from "@xterm/headless";

export const KEYS = {
  enter: "\r",
  escape: "\x1b",
  tab: "\t",
  shiftTab: "\x1b[Z",
  up: "\x1b[A",
  down: "\x1b[B",
  ctrlC: "\x03",
  ctrlD: "\x04",
  ctrlO: "\x0f",
};

export const paste = (text: string) => `\x1b[200~${text}\x1b[201~`;

const WAIT_MS = 20_000;
const quote = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;

/** A zombie has ended: it only waits for whoever adopted it. */
export function isRunning(pid: number): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

interface Options {
  cwd: string;
  env: Record<string, string | undefined>;
  columns?: number;
  rows?: number;
}

export type Pty = ReturnType<typeof openPty>;

export function openPty(argv: string[], { cwd, env, columns = 80, rows = 24 }: Options) {
  const folder = mkdtempSync(join(tmpdir(), "mwk-pty-"));
  const at = (name: string) => quote(join(folder, name));
  const noted = (name: string) => readFileSync(join(folder, name), "utf8").trim();
  const command = [
    `stty cols ${columns} rows ${rows}`,
    `tty > ${at("tty")}`,
    `stty -g > ${at("before")}`,
    `sh -c 'echo $$ > "$0"; exec "$@"' ${at("pid")} ${argv.map(quote).join(" ")}`,
    "code=$?",
    `stty -g > ${at("after")}`,
    "exit $code",
  ].join("; ");
  const child = spawn("script", ["-qfec", command, "/dev/null"], {
    cwd,
    env: { TERM: "xterm-256color", ...env, SHELL: "/bin/sh" },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const terminal = new xterm.Terminal({ cols: columns, rows, scrollback: 20_000, allowProposedApi: true });
  const watchers = new Set<() => void>();
  const parsed = () => new Promise<void>((resolve) => terminal.write("", resolve));
  let output = "";
  child.stdin.on("error", () => {});
  terminal.onData((answer) => child.stdin.write(answer));
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    output += text;
    terminal.write(text, () => {
      for (const watcher of watchers) watcher();
    });
  });
  const exited = new Promise<number | null>((resolve, reject) => {
    child.on("error", reject).on("close", (code) => parsed().then(() => resolve(code)));
  });

  function lines(from: number): string[] {
    const buffer = terminal.buffer.active;
    return Array.from({ length: buffer.length - from }, (_, row) =>
      (buffer.getLine(from + row)?.translateToString(true) ?? "").trimEnd(),
    );
  }
  const screen = () => lines(terminal.buffer.active.baseY).join("\n").trimEnd();
  const text = () => lines(0).join("\n").trimEnd();

  /** Resolves once a whole frame shows `expected`, on the screen or in the scrollback. */
  function see(expected: string | RegExp | (() => boolean)): Promise<void> {
    const holds = () =>
      typeof expected === "function"
        ? expected()
        : typeof expected === "string"
          ? text().includes(expected)
          : expected.test(text());
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        watchers.delete(check);
        reject(new Error(`The terminal never showed ${expected}. It shows:\n${text().slice(-4000)}`));
      }, WAIT_MS);
      const check = () => {
        if (terminal.modes.synchronizedOutputMode || !holds()) return;
        clearTimeout(timer);
        watchers.delete(check);
        resolve();
      };
      watchers.add(check);
      check();
    });
  }

  return {
    terminal,
    /** The `script` process, for those that time its raw output. */
    child,
    exited,
    screen,
    text,
    see,
    /** Every byte that the program has written. */
    output: () => output,
    pid: () => Number(noted("pid")),
    type: (keys: string) => void child.stdin.write(keys),
    async resize(newColumns: number, newRows = terminal.rows) {
      await parsed();
      terminal.resize(newColumns, newRows);
      execFileSync("stty", ["-F", noted("tty"), "cols", String(newColumns), "rows", String(newRows)]);
    },
    /** After the exit: whether the line discipline is as the program found it. */
    settingsRestored: () => noted("before") === noted("after"),
    /** Closes the terminal, as closing its window does. */
    async hangUp() {
      child.kill("SIGKILL");
      await exited;
    },
    async close() {
      const pid = child.exitCode === null && child.signalCode === null ? this.pid() : undefined;
      await this.hangUp();
      // Its folders can only be removed once it has stopped writing to them.
      for (let waits = 0; pid && isRunning(pid); waits++) {
        if (waits === 500) process.kill(pid, "SIGKILL");
        await sleep(10);
      }
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
