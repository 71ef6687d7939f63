// One pass that brings a baseline up to date, and reports what it finds changed.
import { readdirSync } from "node:fs";
import { basename, dirname } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { isInside } from "../../sandbox/paths.ts";
import { childOf, isSettled, look, stampOf } from "../../sandbox/workspace/entries.ts";
import { createPool } from "../../sandbox/workspace/pool.ts";
import { HELD, staleFolders, UNCHECKED, UNSETTLED, withoutVersions } from "../../sandbox/workspace/snapshot.ts";
import type { Host } from "../host.ts";
import { workspaceOf } from "../workspace.ts";
import type { Baseline } from "./baseline.ts";
import type { Blocks } from "./blocks.ts";
import { type Capture, capturer, MAX_FILE_BYTES } from "./capture.ts";
import { ABSENT, contentOf, isFolder, isSame, type Version } from "./version.ts";

const SLICE_MS = 4;
/** About 10,000 files. Below it, a thread takes longer to start than the work takes. */
const WORTH_A_THREAD = 600_000;
/** Past the first size only small files are added, so that data cannot crowd out source. */
const CROWDED_BYTES = 512 << 20;
const FULL_BYTES = 2 ** 31;
const SMALL_FILE_BYTES = 256 << 10;

/** The folders that differ from the baseline, found by looking at every entry. */
export async function survey(host: Host, baseline: Baseline): Promise<string[]> {
  const lines = baseline.lines().map(withoutVersions);
  const next = new Int32Array(new SharedArrayBuffer(4)).fill(HELD);
  const isLarge = lines.reduce((sum, line) => sum + line.length, 0) > WORTH_A_THREAD;
  const helper = isLarge ? host.resources.use(createPool).run("staleFolders", { lines, next }) : [];
  const own = async (): Promise<string[]> => {
    const stale: string[] = [];
    try {
      // Watches come first: a change made after its file was looked at must be reported.
      await workspaceOf(host).sync();
    } finally {
      Atomics.store(next, 0, 0);
      Atomics.notify(next, 0);
    }
    while (Atomics.load(next, 0) < lines.length) {
      stale.push(...staleFolders({ lines, next, forMs: SLICE_MS }));
      await nextTurn();
    }
    return stale;
  };
  return (await Promise.all([helper, own()])).flat().sort();
}

export type Report = (path: string, before: Version, after: Version) => void;

export interface RefreshOptions {
  host: Host;
  baseline: Baseline;
  blocks: Blocks;
  roots: string[];
  /** Absent while no turn is open. */
  report?: Report;
}

export class Refresh {
  readonly #capture: Capture;
  readonly #baseline: Baseline;
  #deadline = performance.now() + SLICE_MS;

  constructor(private readonly options: RefreshOptions) {
    this.#baseline = options.baseline;
    this.#capture = capturer(options.host, options.blocks, options.roots);
  }

  /** Reads the entries of the folders that a survey found stale. */
  async folders(stale: string[]): Promise<void> {
    const { roots, report } = this.options;
    for (const path of this.#baseline.paths()) {
      if (!roots.some((root) => isInside(root, path))) this.#baseline.delete(path);
    }
    for (const root of roots)
      if (!this.#baseline.has(root) || stale.includes(root)) await this.#list(root, false, report);
    for (const path of stale) {
      if (!roots.includes(path) && this.#baseline.has(dirname(path))) await this.#visit(path, "entries", report);
    }
  }

  /** Looks at paths that were reported as changed, and at everything below them. */
  async paths(paths: Iterable<string>): Promise<void> {
    const seen = new Set(paths);
    const isCovered = (path: string): boolean =>
      path !== dirname(path) && (seen.has(dirname(path)) || isCovered(dirname(path)));
    for (const path of seen) {
      if (this.#baseline.has(dirname(path)) && !isCovered(path)) await this.#visit(path, "all", this.options.report);
    }
  }

  async #list(path: string, deep: boolean, report?: Report): Promise<void> {
    const folder = this.#baseline.folder(path);
    const stats = look(path);
    let names: string[];
    try {
      names = readdirSync(path);
    } catch {
      // Gone, which its parent will show, or closed, which is no reason to call its files deleted.
      return;
    }
    for (const name of new Set([...folder.entries.keys(), ...names])) {
      await this.#visit(childOf(path, name), deep ? "all" : "itself", report);
    }
    const stamp = stats && isSettled(stats) ? stampOf(stats) : "";
    this.#baseline.isChanged ||= stamp !== folder.stamp;
    folder.stamp = stamp;
  }

  /** `depth` is how far to look into a folder that is already known. A new one is read whole. */
  async #visit(path: string, depth: "itself" | "entries" | "all", report?: Report): Promise<void> {
    if (performance.now() > this.#deadline || this.options.blocks.isBackedUp) await this.#pause();
    const baseline = this.#baseline;
    const parent = baseline.folder(dirname(path));
    const name = basename(path);
    const old = parent.entries.get(name);
    const before = old?.version ?? ABSENT;
    const stats = look(path);
    if (stats && old?.time === stats.ctimeMs && old.inode === stats.ino) return;
    const time = !stats || stats.isDirectory() ? UNCHECKED : isSettled(stats) ? stats.ctimeMs : UNSETTLED;
    const room = baseline.bytes > FULL_BYTES ? 0 : baseline.bytes > CROWDED_BYTES ? SMALL_FILE_BYTES : MAX_FILE_BYTES;
    // A file that has a copy keeps its place.
    let after = this.#capture(path, stats, { previous: before, room: before[0] === "f" ? MAX_FILE_BYTES : room });
    const now = contentOf(after);
    // A folder stays covered for the rest of the turn in which it came to be ignored.
    if (report && isFolder(before) && now.kind === "uncovered" && now.why === "generated") after = before;
    // What only enters or leaves the checkpoint's cover has been neither made nor deleted.
    const isFlip = old?.time === UNCHECKED && stats?.isDirectory() && isFolder(before) !== isFolder(after);
    const tell = isFlip ? undefined : report;
    if (isFolder(before) && !isFolder(after)) this.#forget(path, tell);
    const isLasting = now.kind !== "uncovered" || time === UNCHECKED || !["forbidden", "full"].includes(now.why);
    baseline.set(
      parent,
      name,
      after ? { time: isLasting ? time : UNSETTLED, inode: stats?.ino ?? 0, version: after } : undefined,
    );
    if (!isSame(before, after)) tell?.(path, before, after);
    if (!isFolder(after)) return;
    if (!isFolder(before) || depth !== "itself") await this.#list(path, depth === "all" || !isFolder(before), tell);
  }

  #forget(path: string, report?: Report): void {
    for (const [name, { version }] of this.#baseline.folder(path).entries) {
      if (isFolder(version)) this.#forget(childOf(path, name), report);
      report?.(childOf(path, name), version, ABSENT);
    }
    this.#baseline.delete(path);
  }

  async #pause(): Promise<void> {
    await (this.options.blocks.isBackedUp ? this.options.blocks.flush() : nextTurn());
    this.#deadline = performance.now() + SLICE_MS;
  }
}
