export interface TerminalInfo {
  /** Whether each stream is a terminal. */
  tty: { in: boolean; out: boolean; err: boolean };
  columns: number;
  rows: number;
  /** The variables that describe a terminal, such as `TERM` and `NO_COLOR`. */
  env: Record<string, string>;
}

export type TerminalEvent = { type: "data"; text: string } | { type: "resize"; columns: number; rows: number };

export interface TerminalOperations {
  "terminal.info": { result: TerminalInfo };
  /** Streams standard input until it ends. The kernel restores a `raw` terminal however mwk exits. */
  "terminal.read": { args: { raw?: boolean }; event: TerminalEvent };
  "terminal.write": { args: { text: string; to?: "out" | "err" } };
}
