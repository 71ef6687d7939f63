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

export const formatLine = (folder: string, row: Row): string => `${JSON.stringify(folder)}\t${JSON.stringify(row)}`;

export const folderOfLine = (line: string): string => JSON.parse(line.slice(0, line.indexOf("\t")));

export const rowOfLine = (line: string): Row => JSON.parse(line.slice(line.indexOf("\t") + 1));

function isCurrent(folder: string, { stamp, names, times, inodes }: Row): boolean {
  const own = look(folder);
  if (!own || stampOf(own) !== stamp) return false;
  return names.every((name, at) => {
    if (times[at] === UNCHECKED) return true;
    const stats = look(childOf(folder, name));
    return stats !== undefined && stats.ctimeMs === times[at] && stats.ino === inodes[at];
  });
}

export interface Survey {
  lines: string[];
  /** The next line that nobody has taken. Threads that share it share the work. */
  next: Int32Array;
  /** Returns after about this long, leaving the rest. */
  forMs?: number;
}

/** The folders in which something differs from its line. */
export function staleFolders({ lines, next, forMs = Number.POSITIVE_INFINITY }: Survey): string[] {
  const stale: string[] = [];
  for (const deadline = performance.now() + forMs; performance.now() < deadline; ) {
    const line = lines[Atomics.add(next, 0, 1)];
    if (line === undefined) break;
    const folder = folderOfLine(line);
    if (!isCurrent(folder, rowOfLine(line))) stale.push(folder);
  }
  return stale;
}
