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
  /**
   * Streams standard input until it ends. A `raw` terminal passes on every key, marks pastes, and reports its size
   * at once and on every change. The kernel restores it when the call ends, and however mwk exits.
   */
  "terminal.read": { args: { raw?: boolean }; event: TerminalEvent };
  /** Resolves once the text is written. It fails as `cancelled` when nothing reads that stream any more. */
  "terminal.write": { args: { text: string; to?: "out" | "err" } };
  /** Hands the terminal back to the person's shell, as Ctrl-Z does, and resolves when mwk is resumed. */
  "terminal.suspend": object;
}
