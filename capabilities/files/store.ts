// Puts bytes on disk, reaching every name through a pinned folder.
import {
  accessSync,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  ftruncateSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { MwkError, systemCode } from "../../sandbox/errors.ts";
import { temporaryName } from "../../sandbox/workspace/entries.ts";
import { isSameFile, type Location, moved, NO_LINKS, Pin } from "./pin.ts";

const CREATE = constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL | NO_LINKS;

/** The folder or the owner is not ours to write, or the file is a mount point. */
const CANNOT_REPLACE = ["EACCES", "EPERM", "EBUSY"];

/** The file system has no hard links. */
const CANNOT_LINK = ["EPERM", "ENOTSUP", "ENOSYS"];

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

/** Linking names the file only once it is whole, and unlike a rename it replaces nothing. */
function createWhole(folder: string, entry: string, bytes: Uint8Array): void {
  const [temporary, fill] = [join(folder, temporaryName()), (fd: number) => writeFileSync(fd, bytes)];
  make(temporary, 0o666, fill);
  try {
    linkSync(temporary, entry);
  } catch (error) {
    if (!CANNOT_LINK.includes(systemCode(error) ?? "")) throw error;
    make(entry, 0o666, fill);
  } finally {
    rmSync(temporary);
  }
}

function create(handle: string, path: string, [name = "", ...below]: string[], bytes: Uint8Array): void {
  inFolder(handle, path, (folder) => {
    const entry = join(folder, name);
    const found = lstatSync(entry, { throwIfNoEntry: false });
    if (found?.isSymbolicLink())
      throw new MwkError("denied", `${join(path, name)} is a link that leads nowhere. Name the real path instead.`);
    if (!below.length) return createWhole(folder, entry, bytes);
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
    const temporary = join(folder, temporaryName());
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
