// What the steps of one exchange between a repository and its mirror share.
import type { Folder, Watch } from "./folder.ts";
import type { Refs } from "./refs.ts";
import type { HashName } from "./repository.ts";
import type { RunGit } from "./run.ts";

/** A work tree that the sandbox can write. */
export interface Tree {
  path: string;
  /** Where its HEAD and index lie in the git directory: nothing, or `worktrees/NAME/`. */
  prefix: string;
  /** Covered paths, relative to the work tree, each with the names that its stand-in has as a blob. */
  masks: Record<string, string[]>;
}

export interface Side {
  folder: Folder;
  refs: Refs;
  /** What each ref and small file held after the last exchange. */
  values: Map<string, string>;
  /** The same for larger files, by version. */
  marks: Map<string, string>;
}

export interface Pass {
  real: Side;
  mirror: Side;
  /** The kernel's own files for this mirror, which no sandbox sees. */
  aside: Folder;
  hash: HashName;
  trees: Tree[];
  watch: Watch;
  git: RunGit;
  /** Sentences for the model. */
  notes: string[];
  /** For each branch that the sandbox moved, a line for its log in case the sandbox wrote none. */
  moved: Map<string, string>;
  /** Imported objects that are known to be commits. */
  commits: Set<string>;
  /** The refs whose change in the sandbox was put back. */
  undone: Set<string>;
  /** Something could not be imported yet, and the mirror holds the only copy. */
  unsaved: boolean;
  /** The person's git held a lock. */
  busy: boolean;
}

/** A step reads first, so that the objects which all steps need can be imported at once. */
export interface Step {
  objects: string[];
  /** `absent`: those of its objects that the real repository still lacks. */
  apply(absent: Set<string>): void | Promise<void>;
}

export function remember(map: Map<string, string>, name: string, value: string | undefined): void {
  if (value === undefined) map.delete(name);
  else map.set(name, value);
}

export const short = (id: string): string => id.slice(0, 10);
