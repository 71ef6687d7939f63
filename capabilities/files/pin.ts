// Finds what a path leads to and holds on to it, so that what the guard judged is what gets used.
import {
  close,
  closeSync,
  constants,
  existsSync,
  fstatSync,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  type Stats,
} from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { MwkError, systemCode } from "../../sandbox/errors.ts";
import type { Project } from "../host.ts";

export const MAX_FILE_BYTES = 32 * 2 ** 20;

/** Linux: a descriptor that only names its file, so a device or a pipe is not woken. */
const O_PATH = 0o10000000;
/** macOS: fail if any part of the path is a link. */
const O_NOFOLLOW_ANY = 0x20000000;
export const NO_LINKS = process.platform === "darwin" ? O_NOFOLLOW_ANY : (constants.O_NOFOLLOW ?? 0);

const HAS_PROC = process.platform === "linux" && existsSync("/proc/self/fd");

export const moved = (path: string): MwkError =>
  new MwkError("stale", `${path} changed while it was being used. Read it again.`);

export const isSameFile = (one: Stats, other: Stats | undefined): boolean =>
  one.ino === other?.ino && one.dev === other.dev;

export function absolutePath(path: string, { cwd, userHome }: Project): string {
  return resolve(cwd, path === "~" || path.startsWith("~/") ? userHome + path.slice(1) : path);
}

/** One file or folder. Nothing of it is read until `open` or `read`. */
export class Pin {
  /** Without links. */
  readonly path: string;
  /** Leads to this very file whatever is renamed meanwhile; without /proc, it is `path`. */
  readonly handle: string;
  readonly stats: Stats;
  private fd?: number;

  constructor(path: string, viaProc = HAS_PROC) {
    if (!viaProc) {
      this.path = this.handle = realpathSync.native(path);
      this.stats = lstatSync(this.path);
      return;
    }
    this.fd = openSync(path, O_PATH);
    try {
      this.handle = `/proc/self/fd/${this.fd}`;
      this.path = readlinkSync(this.handle);
      this.stats = fstatSync(this.fd);
      // A deleted file, or one reached through another mount namespace, has a name that is not its own.
      if (!isSameFile(this.stats, lstatSync(this.path, { throwIfNoEntry: false }))) throw moved(path);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  open(flags: number): number {
    const fd = openSync(this.handle, flags | (constants.O_NONBLOCK ?? 0) | (this.fd === undefined ? NO_LINKS : 0));
    if (isSameFile(this.stats, fstatSync(fd))) return fd;
    closeSync(fd);
    throw moved(this.path);
  }

  read(): Buffer {
    if (this.stats.size > MAX_FILE_BYTES)
      throw new MwkError(
        "invalid",
        `${this.path} is larger than ${MAX_FILE_BYTES >> 20} MiB, the most that file tools open. Use the shell.`,
      );
    const fd = this.open(constants.O_RDONLY);
    try {
      return readFileSync(fd);
    } finally {
      closeSync(fd);
    }
  }

  /** The last close of a replaced file frees its blocks, which waits for the disk. */
  closeInBackground(): void {
    if (this.fd !== undefined) close(this.fd, () => {});
    this.fd = undefined;
  }

  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }
}

export interface Location {
  /** Where the path leads, or would if it were made. */
  path: string;
  /** What is there or, if `missing` has names, the nearest thing above it. */
  pin: Pin;
  missing: string[];
}

export function locate(path: string, viaProc?: boolean): Location {
  const missing: string[] = [];
  for (let at = path; ; at = dirname(at)) {
    try {
      const pin = new Pin(at, viaProc);
      return { path: join(pin.path, ...missing), pin, missing };
    } catch (error) {
      if (!["ENOENT", "ENOTDIR"].includes(systemCode(error) ?? "") || at === dirname(at)) throw explain(error, path);
      missing.unshift(basename(at));
    }
  }
}

const CAUSES: Record<string, string> = {
  EACCES: "the system denies access to it. Check its permissions",
  EPERM: "the system does not permit it. Check its owner and permissions",
  ELOOP: "its links form a loop. Remove one of them",
  ENAMETOOLONG: "its name is too long. Use a shorter one",
  ENOTDIR: "part of its path is a file, or a link that leads nowhere. Choose another path",
  ENOSPC: "the disk is full. Free some space",
  EDQUOT: "the disk quota is used up. Free some space",
  EROFS: "it is on a read-only file system",
};

/** System errors name descriptors, which mean nothing to the reader. */
export function explain(error: unknown, path: string): unknown {
  const code = systemCode(error);
  if (typeof code !== "string" || !/^E[A-Z]+$/.test(code)) return error;
  if (code === "ENOENT" || code === "EEXIST") return moved(path);
  return new MwkError("failed", `Cannot use ${path}: ${CAUSES[code] ?? `the system reports ${code}`}.`);
}
