import { readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import { listPids } from "./processes.ts";

/**
 * The file names of the Unix sockets bound in any network namespace but those of `ownPids`. Connecting would be a
 * surer test, but the program that listens would notice.
 */
export function foreignSocketNames(ownPids: readonly number[]): string[] {
  const seen = new Set<number>();
  return [...ownPids, ...listPids("/proc")].flatMap((pid) => {
    try {
      const table = `/proc/${pid}/net/unix`;
      const { ino } = statSync(table);
      if (seen.has(ino)) return [];
      seen.add(ino);
      if (ownPids.includes(pid)) return [];
      const paths = readFileSync(table, "utf8").matchAll(/^\S+: (?:\w+ ){5} *\d+ (.+)$/gm);
      return [...paths].map(([, path = ""]) => basename(path));
    } catch {
      return [];
    }
  });
}
