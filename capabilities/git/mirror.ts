// The project's repositories, as the rest of the kernel uses them.
import type { Call, Host } from "../host.ts";

/** A path that the sandbox sees covered. A file comes with the bytes shown in its place. */
export interface Masked {
  path: string;
  standIn?: Uint8Array;
}

/** What a sandbox needs in order to have git directories of its own. */
export interface GitView {
  /** In order, after the project's own mounts. A read-only profile makes them all read-only. */
  mounts: { source: string; target: string; writable: boolean }[];
  /** Folders to mount onto themselves, with their ancestors, so that they cannot be renamed. */
  pinned: string[];
  env: Record<string, string>;
  /** A folder to append to the sandbox's PATH. */
  bin: string;
}

export interface GitState {
  /** `ref: refs/heads/NAME`, or a commit. */
  head: string;
  /** Branches and tags, by full name. */
  refs: Record<string, string>;
  index?: Uint8Array;
}

export interface Git {
  /** Brings the person's work in. The result is the same object until a sandbox has to be rebuilt. */
  view(call: Call, masked: readonly Masked[]): Promise<GitView>;
  /** Marks a command as running. Pushes and signatures are asked for under its call. */
  beforeCommand(call: Call, command: string): Promise<void>;
  /** Imports what the command did, and returns notes for the model. `jobs`: some of its processes live on. */
  afterCommand(call: Call, jobs: boolean): Promise<string[]>;
  /** Paths in the writable folders that the person's git runs or obeys. They may not exist yet. */
  hostRun(): Promise<string[]>;
  /** The paths among `files` whose bytes equal a committed blob. */
  committed(files: readonly { path: string; bytes: Uint8Array }[]): Promise<Set<string>>;
  historyHolds(path: string): Promise<boolean>;
  /** The current branch, or the start of a detached commit. */
  branch(): string | undefined;
  state(): GitState | undefined;
  /** Goes back to `wanted` wherever the repository still equals `expected`. Returns notes on the rest. */
  restore(wanted: GitState, expected: GitState): Promise<string[]>;
  /** Read-only git in the project's repository, which runs no program that the repository chose. */
  run(args: string[], input?: string | Uint8Array): Promise<Buffer>;
}

function createGit(_host: Host): Git {
  const view = { mounts: [], pinned: [], env: {}, bin: "/mwk/git/bin" };
  return {
    view: async () => view,
    beforeCommand: async () => {},
    afterCommand: async () => [],
    hostRun: async () => [],
    committed: async () => new Set(),
    historyHolds: async () => false,
    branch: () => undefined,
    state: () => undefined,
    restore: async () => [],
    run: () => Promise.reject(new Error("Not built yet.")),
  };
}

export const gitOf = (host: Host): Git => host.resources.use(createGit);
