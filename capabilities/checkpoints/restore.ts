// Puts stored versions back in the working tree.
import {
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { systemCode, toFailure } from "../../sandbox/errors.ts";
import { look, pinned, temporaryName } from "../../sandbox/workspace/entries.ts";
import type { Blocks } from "./blocks.ts";
import { contentOf, isFolder, type Version } from "./version.ts";

const { O_DIRECTORY, O_NOFOLLOW, O_RDONLY } = constants;

export interface Move {
  path: string;
  from: Version;
  to: Version;
}

export interface Failure {
  why: string;
  /** The person can remove the cause. */
  canRetry: boolean;
}

const PASSING = ["ENOSPC", "EDQUOT", "EACCES", "EPERM", "EROFS", "EBUSY", "EIO"];

function failureOf(error: unknown): Failure {
  const code = systemCode(error) ?? "";
  const why = code === "ENOTEMPTY" ? "It holds other files." : toFailure(error).message.replace(/, \w+ '.*/s, ".");
  return { why, canRetry: PASSING.includes(code) };
}

/** The old entry stays until the new one is whole. */
function replace(path: string, make: (temporary: string) => void): void {
  pinned(path, (name) => {
    const temporary = join(dirname(name), temporaryName());
    try {
      make(temporary);
      renameSync(temporary, name);
    } catch (error) {
      rmSync(temporary, { force: true });
      throw error;
    }
  });
}

function withFile(fd: number, use: (fd: number) => void): void {
  try {
    use(fd);
  } finally {
    closeSync(fd);
  }
}

function writeFile(path: string, bytes: Uint8Array, mode: number): void {
  replace(path, (temporary) =>
    withFile(openSync(temporary, "wx", 0o600), (fd) => {
      writeFileSync(fd, bytes);
      fchmodSync(fd, mode);
      if (process.getuid?.() !== 0) return;
      // Root in a container must not take over the files of the project's owner.
      const { uid, gid } = look(path) ?? lstatSync(dirname(path));
      if (uid !== 0) fchownSync(fd, uid, gid);
    }),
  );
}

function makeFolder(path: string): void {
  if (look(path)?.isDirectory()) return;
  if (!look(dirname(path))) makeFolder(dirname(path));
  pinned(path, (name) => mkdirSync(name));
}

const byPath = (a: Move, b: Move): number => (a.path < b.path ? -1 : 1);

/** Does as much as it can. Returns, by path, why a move failed. */
export async function restore(blocks: Blocks, moves: Move[]): Promise<Map<string, Failure>> {
  const failures = new Map<string, Failure>();
  const each = async (list: Move[], act: (move: Move) => unknown): Promise<void> => {
    for (const move of list) {
      try {
        if (!failures.has(move.path)) await act(move);
      } catch (error) {
        failures.set(move.path, failureOf(error));
      }
    }
  };
  const downwards = moves.toSorted(byPath);
  const upwards = downwards.toReversed();

  await each(upwards, ({ path, from, to }) => {
    if (from && (!to || isFolder(from) !== isFolder(to))) pinned(path, isFolder(from) ? rmdirSync : unlinkSync);
  });
  await each(downwards, ({ path, to }) => isFolder(to) && makeFolder(path));
  // In the order of storage, so that each block is unpacked once.
  const blockOf = ({ to }: Move) => to.split(" ", 5)[4] ?? "";
  const stored = moves.filter(({ to }) => to && !isFolder(to)).map((move) => [blockOf(move), move] as const);
  await each(
    stored.sort(([a], [b]) => (a < b ? -1 : +(a > b))).map(([, move]) => move),
    async ({ path, to }) => {
      const content = contentOf(to);
      makeFolder(dirname(path));
      if (content.kind === "file") writeFile(path, await blocks.get(content), content.mode);
      if (content.kind === "link") replace(path, (temporary) => symlinkSync(content.target, temporary));
    },
  );
  // Last, since a folder may be read-only.
  await each(upwards, ({ path, to }) => {
    const content = contentOf(to);
    if (content.kind !== "folder" || process.platform === "win32") return;
    pinned(path, (name) =>
      withFile(openSync(name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW), (fd) => fchmodSync(fd, content.mode)),
    );
  });
  blocks.forget();
  return failures;
}
