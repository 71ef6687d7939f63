// How the code in this folder asks for git to be run.

export interface Mount {
  source: string;
  target: string;
  writable: boolean;
}

export interface GitRun {
  /** All that git can see besides the system. */
  mounts: Mount[];
  env?: Record<string, string>;
  cwd?: string;
  /** Bytes, or an open file. */
  input?: string | Uint8Array | number;
  /** An open file that takes the output instead. */
  output?: number;
  /** Exit codes that are no failure, besides 0. */
  accept?: number[];
}

export type RunGit = (args: string[], run: GitRun) => Promise<Buffer>;

export const inPlace = (path: string, writable = false): Mount => ({ source: path, target: path, writable });

/** Where a sandbox finds what git needs from the kernel. */
export const INSIDE = "/mwk/git";
