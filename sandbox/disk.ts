// For mwk's own files, in its home folder.
import { closeSync, mkdirSync, openSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { MwkError, systemCode } from "./errors.ts";

const LOCK_WAIT_MS = 5000;

export const makeFolder = (path: string): unknown => mkdirSync(path, { recursive: true, mode: 0o700 });

/** The file's text without any BOM, or undefined if it does not exist. */
export function readText(path: string): string | undefined {
  return statSync(path, { throwIfNoEntry: false }) && new TextDecoder().decode(readFileSync(path));
}

/** A reader sees the old content or the new, never a part. */
export function writeAtomic(path: string, content: string | Uint8Array): void {
  makeFolder(dirname(path));
  const temporary = `${path}.${process.pid}.tmp`;
  try {
    writeFileSync(temporary, content, { mode: 0o600 });
    renameSync(temporary, path);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  }
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return systemCode(error) === "EPERM";
  }
}

/** Whether a living process holds the lock on `path`. */
export function isLocked(path: string): boolean {
  const lock = `${path}.lock`;
  try {
    const pid = Number(readFileSync(lock, "utf8"));
    // An empty lock is still being written, unless its owner was killed just then.
    return pid ? isAlive(pid) : Date.now() - statSync(lock).mtimeMs < 1000;
  } catch {
    return false;
  }
}

/** Takes the lock on `path`, from a dead owner too. Returns its release, or undefined if it is held. */
export function tryLock(path: string): (() => void) | undefined {
  const lock = `${path}.lock`;
  makeFolder(dirname(path));
  try {
    const fd = openSync(lock, "wx", 0o600);
    writeFileSync(fd, String(process.pid));
    closeSync(fd);
    return () => rmSync(lock, { force: true });
  } catch (error) {
    if (systemCode(error) !== "EEXIST") throw error;
  }
  if (isLocked(path)) return undefined;
  // Reclaiming is itself locked: otherwise a second reclaimer could remove the first one's fresh lock.
  const release = tryLock(lock);
  if (!release) return undefined;
  if (statSync(lock, { throwIfNoEntry: false }) && !isLocked(path)) rmSync(lock, { force: true });
  release();
  return tryLock(path);
}

/** Runs a short read-change-write while no other process does. */
export function withLock<T>(path: string, work: () => T): T {
  for (const deadline = Date.now() + LOCK_WAIT_MS; Date.now() < deadline; ) {
    const release = tryLock(path);
    if (release) {
      try {
        return work();
      } finally {
        release();
      }
    }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
  }
  throw new MwkError("failed", `Another mwk process is holding ${path}. Try again, or remove ${path}.lock.`);
}
