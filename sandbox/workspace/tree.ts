// The folders of the workspace: scanned once, then followed.
import { lstatSync } from "node:fs";
import { basename, dirname } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { systemCode } from "../errors.ts";
import { classifyName, type Kind } from "../secrets/classify.ts";
import { childOf, isSettled, look, stampOf } from "./entries.ts";
import { isNotable, isUndecodable, type Listing, loadListings, readListing, saveListings } from "./listing.ts";
import { isWatchable, Watcher } from "./watcher.ts";

/** The longest that a scan keeps the kernel's thread. */
const SLICE_MS = 4;
/** Reading fewer folders than this is quicker than caching them. */
const WORTH_CACHING = 200;
/** Folders may move while they are read, so the scan catches up; but a busy build must not hold it for ever. */
const MAX_ROUNDS = 4;

interface Folder extends Listing {
  /** Its own kind, or that of a folder above it. */
  kind?: Kind;
  watchable: boolean;
}

export interface Changes {
  /** A folder stands for everything below it. */
  paths: Set<string>;
  /** The notable paths among and below those, present or gone. */
  notable: Set<string>;
  /** Whether anything changed inside a classified folder. */
  inClassified: boolean;
}

export interface TreeOptions {
  roots: string[];
  /** Never entered. */
  skip?: string;
  cacheFile?: string;
  maxWatches?: number;
  /** There is something for `update` to find. */
  onEvent?(): void;
}

export class Tree {
  /** Folders that could not be read, and so might hold anything. */
  readonly closed = new Set<string>();
  /** Folders with an entry that no string can name. */
  readonly undecodable = new Set<string>();
  readonly #folders = new Map<string, Folder>();
  /** Folders without a watch, which every update looks at. */
  readonly #polled = new Set<string>();
  readonly #watcher: Watcher;
  #pending = new Set<string>();
  #rescan = true;
  #disposed = false;

  constructor(private readonly options: TreeOptions) {
    const changed = (folder: string, name: string): void => {
      if (this.#disposed) return;
      this.#pending.add(childOf(folder, name));
      options.onEvent?.();
    };
    const overflowed = (): void => {
      this.#rescan = true;
      options.onEvent?.();
    };
    this.#watcher = new Watcher({ changed, overflowed }, options.maxWatches);
  }

  /** False where a file's content can change unreported. */
  get isExact(): boolean {
    return this.#polled.size === 0;
  }

  /** Every folder outside the classified ones. */
  folders(): string[] {
    return [...this.#folders].filter(([, folder]) => !folder.kind).map(([path]) => path);
  }

  /** Whether it is a folder that is followed. */
  has(path: string): boolean {
    return this.#folders.has(path);
  }

  /** Takes in every change made before the call. One update runs at a time. */
  async update(): Promise<Changes> {
    const changes: Changes = { paths: new Set(), notable: new Set(), inClassified: false };
    for (let round = 0; round < MAX_ROUNDS && !this.#disposed; round++) {
      await this.#watcher.drain();
      const queue: string[] = [];
      if (round === 0) this.#poll(queue, changes);
      const pending = this.#pending;
      if (pending.size > 0) this.#pending = new Set();
      if (this.#rescan) await this.#scanAll(changes);
      else {
        for (const path of pending) this.#examine(path, queue, changes);
        if (queue.length === 0) break;
        await this.#scan(queue, changes);
      }
    }
    return changes;
  }

  async #scanAll(changes: Changes): Promise<void> {
    const { roots, cacheFile } = this.options;
    const isFirst = this.#folders.size === 0;
    const known: Map<string, Listing> = isFirst && cacheFile ? loadListings(cacheFile) : new Map(this.#folders);
    if (!isFirst) for (const root of roots) changes.paths.add(root);
    for (const root of roots) this.#drop(root, changes);
    // Closing that many watches can itself fill the queue, and what is lost now is about to be read anyway.
    if (!isFirst) await this.#watcher.drain();
    this.#rescan = false;
    const read = await this.#scan([...roots], changes, known);
    changes.inClassified = true;
    if (!isFirst || !cacheFile || read < WORTH_CACHING || this.#disposed) return;
    saveListings(cacheFile, this.#folders);
  }

  /** Returns how many folders it had to read. */
  async #scan(queue: string[], changes: Changes, known?: Map<string, Listing>): Promise<number> {
    let read = 0;
    let deadline = performance.now() + SLICE_MS;
    for (const path of queue) {
      if (this.#disposed) break;
      if (this.#enter(path, queue, changes, known?.get(path))) read++;
      if (performance.now() < deadline) continue;
      await nextTurn();
      deadline = performance.now() + SLICE_MS;
    }
    return read;
  }

  #enter(path: string, queue: string[], changes: Changes, known?: Listing): boolean {
    if (this.#folders.has(path) || path === this.options.skip) return false;
    const above = dirname(path);
    const parent = this.#folders.get(above);
    if (!parent && !this.options.roots.includes(path)) return false;
    const name = basename(path);
    const own = parent?.notable.includes(name) ? classifyName(basename(above), name, true) : undefined;
    if (own === "git" || (parent && isUndecodable(name))) return false;
    const kind = parent?.kind === "secret" ? "secret" : (own ?? parent?.kind);
    const watchable = parent?.watchable ?? isWatchable(path);
    // Watch first: what changes from here on is reported, and what changed before is read.
    const isWatched = watchable && this.#watcher.add(path);
    try {
      const stats = lstatSync(path);
      if (!stats.isDirectory()) throw Object.assign(new Error(), { code: "ENOTDIR" });
      const stamp = stampOf(stats);
      const listing =
        known?.stamp === stamp ? known : readListing(path, isSettled(stats) ? stamp : "", kind === "secret");
      this.#folders.set(path, {
        stamp: listing.stamp,
        folders: listing.folders,
        notable: listing.notable,
        kind,
        watchable,
      });
      if (!isWatched) this.#polled.add(path);
      for (const entry of listing.folders) queue.push(childOf(path, entry));
      for (const entry of listing.notable) this.#note(path, entry, changes);
      return listing !== known;
    } catch (error) {
      this.#watcher.remove(path);
      if (systemCode(error) === "ENOENT" || systemCode(error) === "ENOTDIR") return false;
      this.closed.add(path);
      changes.notable.add(path);
      return false;
    }
  }

  #note(folder: string, name: string, changes: Changes): void {
    if (isUndecodable(name)) this.undecodable.add(folder);
    else changes.notable.add(childOf(folder, name));
  }

  #drop(path: string, changes: Changes): void {
    if (this.closed.delete(path)) changes.notable.add(path);
    const folder = this.#folders.get(path);
    if (!folder) return;
    this.#folders.delete(path);
    this.#polled.delete(path);
    this.undecodable.delete(path);
    this.#watcher.remove(path);
    for (const name of folder.notable) changes.notable.add(childOf(path, name));
    for (const name of folder.folders) this.#drop(childOf(path, name), changes);
  }

  /** A folder is always read afresh: a new one can have the inode of the old, whose watch is dead. */
  #examine(path: string, queue: string[], changes: Changes): void {
    const above = dirname(path);
    const parent = this.#folders.get(above);
    if (!parent) return;
    const name = basename(path);
    const wasDirectory = this.#folders.has(path) || this.closed.has(path);
    const stats = look(path);
    const isDirectory = stats?.isDirectory() ?? false;
    changes.paths.add(path);
    if (parent.kind) changes.inClassified = true;
    this.#drop(path, changes);
    if (isDirectory) queue.push(path);
    if (isDirectory && !wasDirectory) parent.folders.push(name);
    if (wasDirectory && !isDirectory) parent.folders = parent.folders.filter((other) => other !== name);
    if (parent.notable.includes(name)) this.#note(above, name, changes);
    else if (stats && (parent.kind === "secret" || isNotable(basename(above), name, stats))) {
      parent.notable.push(name);
      this.#note(above, name, changes);
    }
  }

  #poll(queue: string[], changes: Changes): void {
    for (const path of [...this.closed]) this.#pending.add(path);
    for (const path of this.#polled) {
      const folder = this.#folders.get(path);
      if (!folder) continue;
      for (const name of folder.notable) this.#note(path, name, changes);
      const stats = look(path);
      if (stats && stampOf(stats) === folder.stamp) continue;
      changes.paths.add(path);
      try {
        const now = readListing(path, stats && isSettled(stats) ? stampOf(stats) : "", folder.kind === "secret");
        const kept = new Set(now.folders);
        for (const name of folder.folders) if (!kept.has(name)) this.#drop(childOf(path, name), changes);
        for (const name of now.folders) queue.push(childOf(path, name));
        for (const name of now.notable) this.#note(path, name, changes);
        Object.assign(folder, now);
      } catch {
        this.#drop(path, changes);
        queue.push(path);
      }
    }
  }

  dispose(): void {
    this.#disposed = true;
    this.#watcher.close();
  }
}
