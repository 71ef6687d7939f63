import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, lstatSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isAlive, makeFolder } from "../disk.ts";

/** A name that says which process an entry belongs to. */
export const ownedName = (): string => `${process.pid}-${randomBytes(4).toString("hex")}`;

/** The entries of `folder` whose process has died. */
export function abandonedIn(folder: string): string[] {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.filter((name) => !isAlive(Number.parseInt(name, 10))).map((name) => join(folder, name));
}

function unlock(path: string): void {
  if (!lstatSync(path).isDirectory()) return;
  chmodSync(path, 0o700);
  for (const name of readdirSync(path)) unlock(join(path, name));
}

/** Removes what a sandbox wrote, once that sandbox has ended. What resists is left for the next run. */
export function removeTree(path: string): void {
  for (const prepare of [() => {}, unlock]) {
    try {
      prepare(path);
      rmSync(path, { recursive: true, force: true });
      return;
    } catch {
      // Tools such as Go leave read-only folders.
    }
  }
}

/** A folder that lasts as long as its owner, even one that is killed. */
export function makeScratch(parent: string): string {
  abandonedIn(parent).forEach(removeTree);
  const path = join(parent, ownedName());
  makeFolder(path);
  return path;
}
