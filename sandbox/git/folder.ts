// The files of a git directory. In one that a sandbox can write, no link is ever followed.
import {
  chmodSync,
  closeSync,
  constants,
  type Dirent,
  fstatSync,
  futimesSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  renameSync,
  rmdirSync,
  type Stats,
  symlinkSync,
  unlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { MwkError, systemCode } from "../errors.ts";

const { O_APPEND, O_CREAT, O_DIRECTORY, O_EXCL, O_NOFOLLOW, O_NONBLOCK, O_RDONLY, O_WRONLY } = constants;
/** Linux only, as sandboxes are. */
const O_PATH = 0o10000000;
const MAX_FILE_BYTES = 256 * 1024 * 1024;
const ABSENT = ["ENOENT", "ENOTDIR", "ELOOP", "ENXIO"];

/** The result of `work`, or undefined if it fails in one of the `expected` ways. */
function unless<T>(expected: string[], work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (!expected.includes(systemCode(error) ?? "")) throw error;
    return undefined;
  }
}

export const peek = (path: string): Stats | undefined =>
  unless([...ABSENT, "EACCES"], () => lstatSync(path, { throwIfNoEntry: false }));

/** A sandbox runs as the same user, and could take away the permissions that the kernel needs. */
function openFolder(path: string, stats = peek(path)): number {
  const fd = openSync(path, O_PATH | O_DIRECTORY | O_NOFOLLOW);
  const isLocked = stats?.isDirectory() && (stats.mode & 0o700) !== 0o700;
  if (isLocked) unless(["EPERM", "EROFS"], () => chmodSync(`/proc/self/fd/${fd}`, fstatSync(fd).mode | 0o700));
  return fd;
}

/** Differs whenever a file was replaced or written. A rename leaves it alone. */
const versionOf = (stats: Stats): string => `${stats.ino}:${stats.mtimeMs}:${stats.size}`;

/** Tells, at the price of one `lstat` each, whether any of some paths has changed. */
export class Watch {
  private readonly times = new Map<string, number | undefined>();

  /** Call this before reading the path. */
  add(path: string): void {
    if (this.times.has(path)) return;
    const time = peek(path)?.ctimeMs;
    // File times are coarse: a second change within the same tick would not show.
    const recent = time !== undefined && Math.abs(Date.now() - time) < (time % 1000 ? 15 : 2000);
    this.times.set(path, recent ? Number.NaN : time);
  }

  changed(): boolean {
    for (const [path, time] of this.times) if (peek(path)?.ctimeMs !== time) return true;
    return false;
  }
}

/** A replacement that is being written under git's own lock name. */
export interface Lock {
  /** Returns the new file's version. */
  commit(content: string | Uint8Array, modified?: Date): string;
  release(): void;
}

/** Text is Latin-1 throughout, so that any bytes pass through unchanged. */
const bytesOf = (content: string | Uint8Array) =>
  typeof content === "string" ? Buffer.from(content, "latin1") : content;

export class Folder {
  readonly path: string;
  /** While no sandbox has seen the folder, it can be filled without locks or care for links. */
  isUnseen = false;

  /** `root` must be a path that no sandbox can replace. `hostile`: a sandbox can write below it. */
  constructor(
    readonly root: string,
    readonly hostile = false,
    readonly prefix = "",
  ) {
    this.path = join(root, prefix);
  }

  child(name: string): Folder {
    return new Folder(this.root, this.hostile, join(this.prefix, name));
  }

  /** Lends `use` a path to the folder that holds for as long as it runs. */
  private inside<T>(name: string, create: boolean, use: (folder: string) => T): T | undefined {
    if (!this.hostile || this.isUnseen) {
      const path = join(this.path, name);
      if (!create) return unless(ABSENT, () => use(path));
      mkdirSync(path, { recursive: true });
      return use(path);
    }
    let fd = openFolder(this.root);
    try {
      for (const part of join(this.prefix, name).split("/")) {
        if (part === "." || part === "") continue;
        if (part === "..") throw new MwkError("invalid", `${name} leaves the git directory.`);
        const path = `/proc/self/fd/${fd}/${part}`;
        const stats = peek(path);
        if (!stats?.isDirectory()) {
          if (!create) return undefined;
          if (stats) unlinkSync(path);
          unless(["EEXIST"], () => mkdirSync(path));
        }
        const next = openFolder(path, stats);
        closeSync(fd);
        fd = next;
      }
      return unless(create ? [] : [...ABSENT, "EACCES"], () => use(`/proc/self/fd/${fd}`));
    } finally {
      closeSync(fd);
    }
  }

  private at<T>(name: string, create: boolean, use: (path: string) => T): T | undefined {
    return this.inside(dirname(name), create, (folder) => use(`${folder}/${basename(name)}`));
  }

  /** Only tells what is there, so the way to it needs no care unless it is barred. */
  stats(name: string): Stats | undefined {
    try {
      return lstatSync(`${this.path}/${name}`, { throwIfNoEntry: false });
    } catch (error) {
      return this.hostile && systemCode(error) === "EACCES" ? this.at(name, false, peek) : undefined;
    }
  }

  version(name: string): string | undefined {
    const stats = this.stats(name);
    return stats && versionOf(stats);
  }

  /** Lends `use` a regular file. */
  open<T>(name: string, use: (fd: number, stats: Stats) => T): T | undefined {
    if (!this.stats(name)) return undefined;
    const fd = this.at(name, false, (path) => openSync(path, O_RDONLY | O_NONBLOCK | (this.hostile ? O_NOFOLLOW : 0)));
    if (fd === undefined) return undefined;
    try {
      const stats = fstatSync(fd);
      return stats.isFile() ? use(fd, stats) : undefined;
    } finally {
      closeSync(fd);
    }
  }

  read(name: string): { bytes: Buffer; version: string; modified: Date } | undefined {
    return this.open(name, (fd, stats) => {
      if (stats.size > MAX_FILE_BYTES) throw new MwkError("invalid", `${name} in the git directory exceeds 256 MiB.`);
      return { bytes: readFileSync(fd), version: versionOf(stats), modified: new Date(Math.floor(stats.mtimeMs)) };
    });
  }

  text(name: string, encoding: "latin1" | "utf8" = "latin1"): string | undefined {
    return this.read(name)?.bytes.toString(encoding);
  }

  list(name: string, watch?: Watch): Dirent[] {
    watch?.add(join(this.path, name));
    return (this.stats(name) && this.inside(name, false, (path) => readdirSync(path, { withFileTypes: true }))) || [];
  }

  /** Everything below `name` that is not a folder. */
  walk(name: string, watch?: Watch): string[] {
    return this.list(name, watch).flatMap((entry) => {
      const child = join(name, entry.name);
      return entry.isDirectory() ? this.walk(child, watch) : [child];
    });
  }

  makeFolder(name: string): void {
    this.inside(name, true, () => {});
  }

  private create(name: string, mode: number): number | undefined {
    return this.at(name, true, (path) => unless(["EEXIST"], () => openSync(path, O_WRONLY | O_CREAT | O_EXCL, mode)));
  }

  private replacement(name: string, temporary: string, fd: number): Lock {
    let open = true;
    return {
      commit: (content, modified) => {
        writeFileSync(fd, bytesOf(content));
        if (modified) futimesSync(fd, modified, modified);
        const version = versionOf(fstatSync(fd));
        if (this.stats(name)?.isDirectory()) this.remove(name);
        this.at(name, true, (path) => renameSync(`${dirname(path)}/${basename(temporary)}`, path));
        open = false;
        closeSync(fd);
        return version;
      },
      release: () => {
        if (!open) return;
        closeSync(fd);
        this.remove(temporary);
      },
    };
  }

  /** Runs `work` while git cannot change the file. Undefined means that git is changing it now. */
  locked<T>(name: string, work: (lock: Lock) => T): T | undefined {
    // A sandbox's locks may be left over from a killed command, and must not hold the kernel up.
    const temporary = `${name}${this.hostile ? ".mwk" : ""}.lock`;
    if (this.hostile && this.stats(temporary)) this.remove(temporary);
    const fd = this.create(temporary, this.modeFor(name));
    if (fd === undefined) return undefined;
    const lock = this.replacement(name, temporary, fd);
    try {
      return work(lock);
    } finally {
      lock.release();
    }
  }

  private modeFor(name: string): number {
    return name.startsWith("hooks/") ? 0o777 : 0o666;
  }

  /** Returns the new file's version. */
  write(name: string, content: string | Uint8Array, modified?: Date): string {
    if (this.isUnseen) {
      const path = join(this.path, name);
      const write = () => writeFileSync(path, bytesOf(content), { mode: this.modeFor(name) }) ?? true;
      if (!unless(["ENOENT"], write)) this.at(name, true, write);
      if (modified) utimesSync(path, modified, modified);
      return versionOf(lstatSync(path));
    }
    const version = this.locked(name, (lock) => lock.commit(content, modified));
    if (!version) throw new MwkError("retryable", `Another git process holds ${join(this.path, name)}.lock.`);
    return version;
  }

  append(name: string, text: string | Uint8Array): void {
    const fd = this.at(name, true, (path) => openSync(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOFOLLOW));
    if (fd === undefined) return;
    try {
      writeFileSync(fd, bytesOf(text));
    } finally {
      closeSync(fd);
    }
  }

  /** Copies a file of any size. It takes its name only if `isSound` then agrees. */
  copyFrom(source: Folder, name: string, onChunk?: (chunk: Buffer) => void, isSound = () => true): void {
    const temporary = `${name}.${process.pid}.tmp`;
    this.remove(temporary);
    source.open(name, (fd, { size }) => {
      const buffer = Buffer.alloc(Math.min(size, 1 << 20));
      for (let read = readSync(fd, buffer); read > 0; read = readSync(fd, buffer)) {
        onChunk?.(buffer.subarray(0, read));
        this.append(temporary, buffer.subarray(0, read));
      }
    });
    if (isSound()) this.move(temporary, name);
    else this.remove(temporary);
  }

  link(name: string, target: string): void {
    this.at(name, true, (path) => symlinkSync(target, path));
  }

  move(name: string, to: string): void {
    this.at(to, true, (target) => this.at(name, false, (source) => renameSync(source, target)));
  }

  /** Removes a file, or a folder with all that it holds. */
  remove(name: string): void {
    if (!this.stats(name)?.isDirectory()) return void this.at(name, false, unlinkSync);
    for (const entry of this.list(name)) this.remove(join(name, entry.name));
    this.removeIfEmpty(name);
  }

  removeIfEmpty(name: string): void {
    this.at(name, false, (path) => unless(["ENOTEMPTY"], () => rmdirSync(path)));
  }
}
