// Looking at files that something else may be changing.
import {
  closeSync,
  constants,
  type Dirent,
  fstatSync,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  type Stats,
} from "node:fs";
import { basename, dirname, sep } from "node:path";
import { MwkError } from "../errors.ts";

/** File times are coarse, so a stamp this young may survive another change. */
const SETTLE_MS = 2000;

/** `join` without its normalising, which shows in a large scan. */
export const childOf = (folder: string, name: string): string => folder + sep + name;

/** What a file is called until it is whole. A kill can leave one behind. */
export const temporaryName = (): string => `.mwk-${Math.random().toString(36).slice(2)}.tmp`;
export const isTemporary = (path: string): boolean => /^\.mwk-[\da-z]*\.tmp$/.test(basename(path));

/** Undefined if it is absent or out of reach. */
export function look(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export const isEndpoint = (entry: Stats | Dirent): boolean => entry.isSocket() || entry.isFIFO();

/** No program can set a change time, so an equal stamp means an unchanged entry. */
export const stampOf = (stats: Stats): string => `${stats.ino}:${stats.size}:${stats.ctimeMs}`;

/** Coarse file systems give whole seconds; the others lag the clock by one tick at most. */
export const isSettled = (stats: Stats): boolean =>
  Date.now() - stats.ctimeMs > (stats.ctimeMs % 1000 === 0 ? SETTLE_MS : 25);

/** The content of a regular file of at most `limit` bytes. It follows no final link and never blocks on a pipe. */
export function readRegular(path: string, limit: number): Buffer | undefined {
  let fd: number | undefined;
  try {
    fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stats = fstatSync(fd);
    return stats.isFile() && stats.size <= limit ? readFileSync(fd) : undefined;
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

/** Lends `use` a name for a real path that still holds if a background job swaps a folder above it for a link. */
export function pinned<T>(path: string, use: (name: string) => T): T {
  const folder = dirname(path);
  const moved = () => new MwkError("stale", `${folder} is no longer a plain folder.`);
  if (process.platform !== "linux") {
    if (realpathSync.native(folder) !== folder) throw moved();
    return use(path);
  }
  const fd = openSync(folder, constants.O_RDONLY | constants.O_DIRECTORY);
  try {
    if (readlinkSync(`/proc/self/fd/${fd}`) !== folder) throw moved();
    return use(`/proc/self/fd/${fd}/${basename(path)}`);
  } finally {
    closeSync(fd);
  }
}
