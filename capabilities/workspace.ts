// The one picture of the writable folders, shared by masks, file tools, redaction and checkpoints.
import { readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { MwkError } from "../sandbox/errors.ts";
import { builtFile, isInside } from "../sandbox/paths.ts";
import { classifyName, type Kind } from "../sandbox/secrets/classify.ts";
import { childOf, look } from "../sandbox/workspace/entries.ts";
import { hidesSecret } from "../sandbox/workspace/listing.ts";
import { type Special, SpecialPaths } from "../sandbox/workspace/special.ts";
import { Tree } from "../sandbox/workspace/tree.ts";
import type { Host } from "./host.ts";

export type { Special };

/** How long changes gather before listeners hear of them unasked. */
const GATHER_MS = 30;

export class Workspace {
  /** The writable folders, less those that lie inside another. */
  readonly roots: string[];
  readonly #tree: Tree;
  readonly #special: SpecialPaths;
  readonly #listeners = new Set<(paths: string[]) => void>();
  #running: Promise<unknown> = Promise.resolve();
  /** An update that has not begun, and so serves every caller until it does. */
  #next?: Promise<void>;
  #timer?: NodeJS.Timeout;
  #git?: Promise<{ hostRun(): Promise<string[]> }>;
  #markInUse?: () => void;
  /** Resolves when something first needs the scan. */
  readonly inUse = new Promise<void>((resolve) => {
    this.#markInUse = resolve;
  });

  constructor(
    private readonly host: Host,
    maxWatches?: number,
  ) {
    const { root, cwd, writable, home, state } = host.project;
    this.roots = [...new Set(writable)].filter((path) => !writable.some((top) => top !== path && isInside(top, path)));
    const onEvent = (): void => {
      this.#timer ??= setTimeout(() => {
        this.#timer = undefined;
        this.sync().catch((error) => host.debug("The workspace could not be followed", { error: String(error) }));
      }, GATHER_MS).unref();
    };
    this.#tree = new Tree({
      roots: this.roots,
      skip: home,
      cacheFile: join(state, "folders.json"),
      maxWatches,
      onEvent,
    });
    this.#special = new SpecialPaths(this.roots, host.redactor, this.#tree);
    // The kernel loads its own code as it goes.
    if (this.roots.some((folder) => isInside(folder, builtFile()))) this.#special.alias(builtFile(), "host-run");
    // The first prompt goes out before any scan.
    for (const folder of new Set([root, cwd])) this.#learnTopLevel(folder);
  }

  #learnTopLevel(folder: string): void {
    for (const name of namesIn(folder)) {
      if (classifyName("", name, false) !== "secret") continue;
      try {
        this.#special.learn(realpathSync.native(childOf(folder, name)));
      } catch {
        // A dangling link holds nothing.
      }
    }
  }

  /** Resolves when every change made before the call shows in `special()` and is known to the redactor. */
  sync(): Promise<void> {
    this.#markInUse?.();
    this.#next ??= this.#running.then(() => {
      this.#next = undefined;
      return this.#update();
    });
    this.#running = this.#next.catch(() => {});
    return this.#next;
  }

  async #update(): Promise<void> {
    const special = this.#special;
    this.#git ??= import("./git/mirror.ts").then(({ gitOf }) => gitOf(this.host));
    const runByGit = this.#git.then((git) => git.hostRun());
    runByGit.catch(() => {});
    const changes = await this.#tree.update();
    for (const path of changes.notable) special.check(path);
    for (const path of special.aliases.keys()) special.check(path);
    if (changes.inClassified) special.revision++;
    if (changes.paths.size > 0) for (const listener of this.#listeners) listener([...changes.paths]);
    for (const path of await runByGit) special.alias(path, "host-run");
    for (const folder of this.#tree.undecodable) {
      if (!hidesSecret(folder)) continue;
      const cause = `A secret file lies under a name in ${folder} that is not valid UTF-8, so it cannot be hidden.`;
      throw new MwkError("failed", `${cause} Rename that entry outside mwk.`);
    }
  }

  /** By real path. A folder stands for what it holds, except entries of another kind, which are listed too. */
  special(): ReadonlyMap<string, Special> {
    return this.#special.listed;
  }

  /** Grows when `special()` changes, or one of its files, or anything in one of its folders. */
  get revision(): number {
    return this.#special.revision;
  }

  /** Like `classify`, but it also knows other names of secrets and the hooks that git runs. The path may be absent. */
  kindOf(path: string): Kind | undefined {
    return this.#special.kindOf(path);
  }

  /** False where watches are lacking: new and removed paths are still found, but not every change of content. */
  get isExact(): boolean {
    return this.#tree.isExact;
  }

  /** The topmost existing paths at or below `from` that pass a test. It reads the folders anew: follow `onChange`. */
  matching(test: (path: string) => boolean, from: readonly string[] = this.roots): string[] {
    const search = (path: string): string[] => {
      if (test(path)) return look(path) ? [path] : [];
      return this.#tree.has(path) ? namesIn(path).flatMap((name) => search(childOf(path, name))) : [];
    };
    return from.flatMap(search);
  }

  /** A folder among the paths stands for everything below it. Changes are followed from the first `sync()`. */
  onChange(listener: (paths: string[]) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  dispose(): void {
    clearTimeout(this.#timer);
    this.#listeners.clear();
    this.#tree.dispose();
  }
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

const create = (host: Host): Workspace => new Workspace(host);

export const workspaceOf = (host: Host): Workspace => host.resources.use(create);
