// A record of a tree's entries, one line for each folder, so that only the folders in use are ever parsed.
import { childOf, look, stampOf } from "./entries.ts";

/** The lists run in step. */
export interface Row {
  /** The folder's own. Empty if its entries must be read again. */
  stamp: string;
  names: string[];
  /** Change times. `UNSETTLED` matches nothing; `UNCHECKED` marks a folder, which has its own row or none. */
  times: number[];
  inodes: number[];
  versions: string[];
}

export const UNSETTLED = 0;
export const UNCHECKED = -1;

/** Three JSON values between tabs. A survey needs only the first two. */
export const formatLine = (folder: string, { versions, ...stamps }: Row): string =>
  [folder, stamps, versions].map((part) => JSON.stringify(part)).join("\t");

export const folderOfLine = (line: string): string => JSON.parse(line.slice(0, line.indexOf("\t")));

export const withoutVersions = (line: string): string => line.slice(0, line.indexOf("\t", line.indexOf("\t") + 1));

export function rowOfLine(line: string): Row {
  const [, stamps = "", versions = "[]"] = line.split("\t");
  return Object.assign(JSON.parse(stamps), { versions: JSON.parse(versions) });
}

function isCurrent(folder: string, { stamp, names, times, inodes }: Row): boolean {
  const own = look(folder);
  if (!own || stampOf(own) !== stamp) return false;
  return names.every((name, at) => {
    if (times[at] === UNCHECKED) return true;
    const stats = look(childOf(folder, name));
    return stats !== undefined && stats.ctimeMs === times[at] && stats.ino === inodes[at];
  });
}

export const HELD = -1;

export interface Survey {
  lines: string[];
  /** The next line that nobody has taken, or `HELD`. Threads that share it share the work. */
  next: Int32Array;
  /** Returns after about this long, leaving the rest. */
  forMs?: number;
}

/** The folders in which something differs from its line. */
export function staleFolders({ lines, next, forMs = Number.POSITIVE_INFINITY }: Survey): string[] {
  Atomics.wait(next, 0, HELD);
  const stale: string[] = [];
  for (const deadline = performance.now() + forMs; performance.now() < deadline; ) {
    const line = lines[Atomics.add(next, 0, 1)];
    if (line === undefined) break;
    const folder = folderOfLine(line);
    if (!isCurrent(folder, rowOfLine(line))) stale.push(folder);
  }
  return stale;
}
