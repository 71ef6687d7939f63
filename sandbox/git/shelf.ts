// Where one process keeps its mirrors, beside those of other processes, living or killed.
import { renameSync, utimesSync } from "node:fs";
import { basename, join } from "node:path";
import { tryLock } from "../disk.ts";
import { Folder } from "./folder.ts";
import { Mirror, type Surroundings } from "./mirror.ts";

const TRUSTED = "trusted.json";
/** A sandbox dies with its process, which shows a sign of life far more often than this while one is busy. */
const LAST_SIGN_MS = 2000;

export class Shelf {
  readonly folder: Folder;
  private readonly all: Folder;
  private readonly release: (() => void) | undefined;
  private trusted = "";
  private lastSign = 0;

  constructor(state: string) {
    this.all = new Folder(join(state, "git"), true);
    const path = join(this.all.path, `run-${process.pid}-${Math.random().toString(36).slice(2, 10)}`);
    this.release = tryLock(path);
    this.folder = new Folder(path);
    this.folder.makeFolder(".");
  }

  private others(): Folder[] {
    const runs = this.all.list(".").filter((entry) => entry.isDirectory() && entry.name.startsWith("run-"));
    return runs
      .map(({ name }) => new Folder(join(this.all.path, name)))
      .filter(({ path }) => path !== this.folder.path);
  }

  /** Records the `.git` entries that no sandbox of this process can write. */
  trust(identities: string[]): void {
    const text = JSON.stringify({ format: 1, identities });
    if (text !== this.trusted) this.folder.write(TRUSTED, text);
    this.trusted = text;
  }

  showLife(): void {
    const now = new Date();
    if (!this.trusted || Number(now) - this.lastSign < LAST_SIGN_MS / 5) return;
    utimesSync(join(this.folder.path, TRUSTED), now, now);
    this.lastSign = Number(now);
  }

  /** Whether another process's sandbox may have made this `.git` entry. */
  suspects(identity: string, bornMs: number): boolean {
    return this.others().some((other) => {
      const file = other.read(TRUSTED);
      return file && bornMs < Number(file.modified) + LAST_SIGN_MS && !file.bytes.includes(`"${identity}"`);
    });
  }

  /** Imports what killed processes left. `isCurrent`: whether a git directory is still one of the project's. */
  async recover(around: Surroundings, isCurrent: (commonDir: string) => boolean): Promise<string[]> {
    const notes: string[] = [];
    for (const other of this.others()) {
      const release = tryLock(other.path);
      if (!release) continue;
      let unsaved = false;
      for (const { name } of other.list(".").filter((entry) => entry.name.startsWith("aside-"))) {
        try {
          const mirror = Mirror.left(other.child(name), around);
          if (mirror && isCurrent(mirror.checkout.commonDir)) notes.push(...(await mirror.sync()));
          unsaved ||= mirror?.unsaved ?? false;
        } catch (error) {
          notes.push((error as Error).message);
          unsaved = true;
        }
      }
      if (unsaved) {
        const kept = join(this.all.path, basename(other.path).replace("run", "unsaved"));
        renameSync(other.path, kept);
        notes.push(`Git work of an earlier run could not be imported. It is kept in ${kept}.`);
      } else this.remove(other);
      release();
    }
    return notes;
  }

  private remove(run: Folder): void {
    const name = basename(run.path);
    try {
      this.all.remove(name);
    } catch {
      // Whatever a sandbox has made impossible to remove must not stop every later run.
      this.all.move(name, name.replace("run", "junk"));
    }
  }

  /** Unless it holds work that the next run should import, the folder goes. */
  close(unsaved: boolean): void {
    try {
      if (!unsaved) this.remove(this.folder);
    } finally {
      this.release?.();
    }
  }
}
