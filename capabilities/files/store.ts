// Puts bytes on disk, reaching every name through a pinned folder.
import {
  accessSync,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  ftruncateSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { MwkError, systemCode } from "../../sandbox/errors.ts";
import { isSameFile, type Location, moved, NO_LINKS, Pin } from "./pin.ts";

const CREATE = constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL | NO_LINKS;

/** The folder or the owner is not ours to write, or the file is a mount point. */
const CANNOT_REPLACE = ["EACCES", "EPERM", "EBUSY"];

/** Runs `work` in the folder that `handle` leads to, provided that it is still the one at `path`. */
function inFolder(handle: string, path: string, work: (handle: string) => void): void {
  const folder = new Pin(handle);
  try {
    if (folder.path !== path) throw moved(path);
    work(folder.handle);
  } finally {
    folder.close();
  }
}

/** Makes a new file, and leaves none if `fill` fails. */
function make(path: string, mode: number, fill: (fd: number) => void): void {
  const fd = openSync(path, CREATE, mode);
  try {
    fill(fd);
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  } finally {
    closeSync(fd);
  }
}

function create(handle: string, path: string, [name = "", ...below]: string[], bytes: Uint8Array): void {
  inFolder(handle, path, (folder) => {
    const entry = join(folder, name);
    const found = lstatSync(entry, { throwIfNoEntry: false });
    if (found?.isSymbolicLink())
      throw new MwkError("denied", `${join(path, name)} is a link that leads nowhere. Name the real path instead.`);
    if (!below.length) return make(entry, 0o666, (fd) => writeFileSync(fd, bytes));
    if (!found) mkdirSync(entry);
    create(entry, join(path, name), below, bytes);
  });
}

function replace(file: Pin, bytes: Uint8Array): void {
  const { path, stats } = file;
  inFolder(dirname(path), dirname(path), (folder) => {
    const entry = join(folder, basename(path));
    const now = lstatSync(entry);
    if (!isSameFile(stats, now) || now.ctimeMs !== stats.ctimeMs || now.size !== stats.size) throw moved(path);
    // A rename would succeed regardless of the file's own permissions.
    if (!(stats.mode & 0o222)) throw new MwkError("failed", `${path} is read-only. Make it writable first.`);
    accessSync(entry, constants.W_OK);
    const temporary = join(folder, `.mwk-${Math.random().toString(36).slice(2)}.tmp`);
    try {
      make(temporary, 0o600, (fd) => {
        const made = fstatSync(fd);
        if (made.uid !== stats.uid || made.gid !== stats.gid) fchownSync(fd, stats.uid, stats.gid);
        writeFileSync(fd, bytes);
        fchmodSync(fd, stats.mode & 0o7777);
      });
      renameSync(temporary, entry);
      file.closeInBackground();
    } catch (error) {
      rmSync(temporary, { force: true });
      if (stats.nlink > 1 || !CANNOT_REPLACE.includes(systemCode(error) ?? "")) throw error;
      overwrite(file, bytes);
    }
  });
}

function overwrite(file: Pin, bytes: Uint8Array): void {
  const fd = file.open(constants.O_WRONLY);
  try {
    writeFileSync(fd, bytes);
    ftruncateSync(fd, bytes.length);
  } finally {
    closeSync(fd);
  }
}

export function store({ pin, missing }: Location, bytes: Uint8Array): void {
  if (missing.length) create(pin.handle, pin.path, missing, bytes);
  else replace(pin, bytes);
}
