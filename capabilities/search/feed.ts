// Hands a plugin the project's source files in small batches, and afterwards the ones that change.
import { basename, dirname, extname, join, sep } from "node:path";
import { setImmediate as pause, setTimeout as sleep } from "node:timers/promises";
import { MwkError } from "../../sandbox/errors.ts";
import { isInside } from "../../sandbox/paths.ts";
import { look, stampOf } from "../../sandbox/workspace/entries.ts";
import type { ArgsOf, ResultOf } from "../contract.ts";
import { shownPath } from "../files/rules.ts";
import { sieveOf } from "../files/sieve.ts";
import { detached } from "../files/view.ts";
import type { Call, Host } from "../host.ts";
import { workspaceOf } from "../workspace.ts";
import { ofType, walk } from "./walk.ts";

/** Larger source files are nearly always generated. */
const MAX_SOURCE_BYTES = 512 * 1024;
/** The longest that one batch keeps the kernel from other calls. */
const BATCH_MS = 0.4;
const STATS_AT_A_TIME = 100;
/** Work in the background stands back until steps have paused this long, but never for longer than the second. */
const QUIET_MS = 40;
const MAX_STAND_BACK_MS = 250;
const MAX_FEEDS = 16;
const IGNORE_FILES = [".gitignore", ".ignore", ".rgignore"];

type Batch = ResultOf<"search.changes">;

class Feed {
  /** Files as of the last walk, and every folder above one. */
  private listed?: Set<string>;
  private readonly folders = new Set<string>();
  private readonly waiting = new Set<string>();
  /** Listed files that the plugin has not had since they appeared. */
  private readonly unseen = new Set<string>();
  /** Changed paths that are not listed files. */
  private readonly touched = new Set<string>();
  /** What the last caller was not shown, and under what policy. */
  private readonly withheld = new Set<string>();
  private policy = "";
  /** Only where the system announces no changes. */
  private readonly stamps = new Map<string, string | undefined>();
  private last = { cursor: 0, left: 0, paths: [] as string[] };
  readonly close: () => void;

  constructor(
    host: Host,
    private readonly extensions: string[],
    private readonly skipExisting = false,
  ) {
    this.close = workspaceOf(host).onChange((paths) => {
      for (const path of paths) (this.listed?.has(path) ? this.waiting : this.touched).add(path);
    });
  }

  private changesListing = (path: string): boolean =>
    this.extensions.includes(extname(path).slice(1)) ||
    IGNORE_FILES.includes(basename(path)) ||
    this.folders.has(path) ||
    !!look(path)?.isDirectory();

  private async relist(call: Call): Promise<void> {
    const touched = [...this.touched];
    const before = this.listed;
    if (!before || touched.some(this.changesListing)) {
      const replaced = touched.filter((path) => this.folders.has(path));
      const listed = new Set<string>();
      const { root } = call.host.project;
      const prefix = join(root, sep);
      await walk(call, root, ["--files", ...this.extensions.flatMap((name) => ofType(`*.${name}`))], (name) => {
        const path = prefix + name;
        listed.add(path);
        for (let at = dirname(path); !this.folders.has(at); at = dirname(at)) this.folders.add(at);
        const isNew = before ? !before.has(path) : !this.skipExisting;
        if (isNew) this.unseen.add(path);
        if (isNew || replaced.some((folder) => isInside(folder, path))) this.waiting.add(path);
      });
      for (const path of before ?? []) if (!listed.has(path)) this.waiting.add(path);
      this.listed = listed;
    }
    for (const path of touched) this.touched.delete(path);
  }

  /** Whether the file is not as it was when last looked at. */
  private restamp(path: string): boolean {
    const stats = look(path);
    const [before, now] = [this.stamps.get(path), stats && stampOf(stats)];
    this.stamps.set(path, now);
    return before !== now;
  }

  private async poll(isFirst: boolean): Promise<void> {
    let count = 0;
    for (const path of this.listed ?? []) {
      if (this.restamp(path) && !isFirst) this.waiting.add(path);
      if (++count % STATS_AT_A_TIME === 0) await pause();
    }
  }

  async next(call: Call, cursor = 0): Promise<Batch> {
    const { project, redactor } = call.host;
    const workspace = workspaceOf(call.host);
    await workspace.sync();
    const isFirst = !this.listed;
    await this.relist(call);
    if (!workspace.isExact && (isFirst || !this.last.left)) await this.poll(isFirst);
    // An answer can be lost to a cancellation.
    if (cursor !== this.last.cursor) for (const path of this.last.paths) this.waiting.add(path);
    const policy = JSON.stringify([call.session.policy().bans, call.scopes("files.read")]);
    if (policy !== this.policy) for (const path of this.withheld) this.waiting.add(path);
    this.policy = policy;

    const sieve = sieveOf(call);
    const files: Batch["files"] = [];
    this.last = { cursor: this.last.cursor + 1, left: 0, paths: [] };
    const deadline = performance.now() + BATCH_MS;
    for (const path of this.waiting) {
      this.waiting.delete(path);
      this.withheld.delete(path);
      this.last.paths.push(path);
      const isListed = this.listed?.has(path);
      const bytes = isListed ? sieve.read(path, MAX_SOURCE_BYTES) : undefined;
      const [name, isNew] = [redactor.text(shownPath(path, project)), this.unseen.has(path)];
      if (bytes instanceof Buffer) {
        files.push({ path: name, bytes: detached(bytes), isNew });
        this.unseen.delete(path);
      } else {
        // Only a file that the plugin may know of is reported as gone.
        if (!isNew && (!this.skipExisting || sieve.admits(path))) files.push({ path: name, isNew });
        this.unseen.add(path);
        if (isListed) this.withheld.add(path);
      }
      if (performance.now() > deadline) break;
    }
    this.last.left = this.waiting.size;
    return { files, cursor: this.last.cursor, left: this.last.left };
  }
}

/** Resolves when the model is thinking or the person typing, so that nobody is waiting for the processor. */
export async function quietMoment({ session, signal }: Call): Promise<void> {
  const deadline = performance.now() + MAX_STAND_BACK_MS;
  while (performance.now() < Math.min(deadline, session.steppedAt + QUIET_MS))
    await sleep(QUIET_MS, undefined, { signal });
}

/** By plugin, then by name. They end with the workspace that they listen to. */
const createFeeds = () => new Map<string, Map<string, Feed>>();

export function nextChanges(args: ArgsOf<"search.changes">, call: Call): Promise<Batch> {
  const { host, plugin } = call;
  if (!host.project.writable.includes(host.project.root))
    throw new MwkError("invalid", "The home folder and those above it are not indexed. Start mwk in a project.");
  const byPlugin = host.resources.use(createFeeds);
  const feeds = byPlugin.get(plugin.manifest.name) ?? new Map<string, Feed>();
  byPlugin.set(plugin.manifest.name, feeds);
  let feed = feeds.get(args.feed);
  if (!feed || args.cursor === undefined) {
    if (!feed && feeds.size >= MAX_FEEDS) throw new MwkError("invalid", `A plugin can follow ${MAX_FEEDS} feeds.`);
    feed?.close();
    feed = new Feed(host, args.extensions, args.skipExisting);
    feeds.set(args.feed, feed);
    call.record("feed", { path: host.project.root, extensions: args.extensions });
  }
  return feed.next(call, args.cursor);
}
