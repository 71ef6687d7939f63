// A path that does not exist cannot be made read-only. So what the host would run is moved away if it appears.
import { closeSync, openSync, readlinkSync, rmSync, writeSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { readText, writeAtomic } from "../../sandbox/disk.ts";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { isInside } from "../../sandbox/paths.ts";
import { runsOnHost } from "../../sandbox/secrets/classify.ts";
import { inFolder, moveOut } from "../../sandbox/shell/evict.ts";
import { abandonedIn, ownedName } from "../../sandbox/shell/scratch.ts";
import { look } from "../../sandbox/workspace/entries.ts";
import type { Call, Host } from "../host.ts";
import { type Workspace, workspaceOf } from "../workspace.ts";
import { isInstalled } from "./masks.ts";

/** The project before any sandbox could write. */
interface Baseline {
  format: number;
  roots: string[];
  /** By host-run path, where a link leads. Anything else is kept as it is by its mount. */
  known: Record<string, string>;
  /** Folders that their owner could not list. */
  closed: string[];
  at: number;
}

/** The first byte of a record: whether a sandbox may be writing. */
const [IDLE, BUSY] = ["0", "1"];
const LISTABLE = 0o500;
const MAX_DEPTH = 2048;
/** File times lag the clock by up to one tick. */
const TICK_MS = 20;

export class Quarantine {
  readonly #workspace: Workspace;
  readonly #records: string;
  readonly #record: string;
  #fd?: number;
  #baseline?: Baseline;
  #revision = -1;
  #writers = 0;
  #recovered = false;

  constructor(private readonly host: Host) {
    this.#workspace = workspaceOf(host);
    this.#records = join(host.project.state, "shell", "writers");
    this.#record = join(this.#records, ownedName());
  }

  /** Finishes the work of any mwk that was killed while a command ran. */
  async recover(call: Call): Promise<string[]> {
    if (this.#recovered) return [];
    this.#recovered = true;
    const notes: string[] = [];
    for (const file of abandonedIn(this.#records)) {
      const text = readText(file);
      if (text?.startsWith(BUSY)) {
        const baseline = JSON.parse(text.slice(1)) as Baseline;
        if (baseline.format !== 1) throw new MwkError("config", `${file} is from a newer mwk. Upgrade, or remove it.`);
        await this.#sync();
        notes.push(...(await this.#clean(call, baseline)));
      }
      rmSync(file, { force: true });
    }
    return notes;
  }

  /** Until the result is called, a sandbox may be writing. Call it after the workspace's `sync`. */
  hold(): () => void {
    if (this.#writers === 0) {
      const { revision, roots } = this.#workspace;
      if (this.#revision !== revision)
        this.#save({ format: 1, roots, known: this.#present(), closed: this.#closed(), at: Date.now() });
      this.#revision = revision;
      this.#mark(BUSY);
    }
    this.#writers++;
    return () => {
      if (--this.#writers === 0) this.#mark(IDLE);
    };
  }

  /** The person has approved this path, so it stays although a sandbox may be writing. */
  approve(path: string): void {
    if (this.#writers === 0 || !this.#baseline) return;
    const above = [];
    for (let at = path; this.#workspace.kindOf(at) && at !== dirname(at); at = dirname(at)) above.push([at, ""]);
    this.#save({ ...this.#baseline, known: { ...Object.fromEntries(above), ...this.#baseline.known, [path]: "" } });
  }

  /** Brings the workspace up to date, moves away what has appeared since `hold`, and returns notes on it. */
  async sweep(call: Call): Promise<string[]> {
    await this.#sync();
    if (this.#writers === 0 || !this.#baseline || this.#revision === this.#workspace.revision) return [];
    return this.#clean(call, this.#baseline);
  }

  dispose(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
    if (this.#writers === 0) rmSync(this.#record, { force: true });
  }

  /** A command can make the workspace fail, which must not save what it planted. The next command reports that. */
  #sync(): Promise<void> {
    return this.#workspace.sync().catch(() => {});
  }

  #present(): Baseline["known"] {
    const found = [...this.#workspace.special()].filter(
      ([path, entry]) => entry.runsOnHost && entry.kind !== "git" && !isInstalled(path),
    );
    const targetOf = (path: string) => (look(path)?.isSymbolicLink() ? readlinkSync(path) : "");
    return Object.fromEntries(found.map(([path]) => [path, targetOf(path)]));
  }

  #closed(): string[] {
    const folders = [...this.#workspace.special()].flatMap(([path, { isDirectory }]) => (isDirectory ? path : []));
    return [...this.#workspace.roots, ...folders].filter((path) => {
      const stats = look(path);
      return stats?.uid === process.getuid?.() && ((stats?.mode ?? 0) & LISTABLE) !== LISTABLE;
    });
  }

  #save(baseline: Baseline): void {
    this.#baseline = baseline;
    writeAtomic(this.#record, (this.#writers > 0 ? BUSY : IDLE) + JSON.stringify(baseline));
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = openSync(this.#record, "r+");
  }

  #mark(state: string): void {
    if (this.#fd !== undefined) writeSync(this.#fd, state, 0);
  }

  async #clean(call: Call, baseline: Baseline): Promise<string[]> {
    const { known, closed, roots, at } = baseline;
    const rootOf = (path: string) => roots.find((root) => isInside(root, path));
    // The host can still open a file by name in a folder that it cannot list.
    for (let depth = 0; depth < MAX_DEPTH; depth++) {
      const shut = this.#closed().filter((path) => rootOf(path) && !closed.includes(path));
      if (shut.length === 0) break;
      await Promise.allSettled(shut.map(async (path) => inFolder(path, LISTABLE)));
      await this.#sync();
    }
    // An old file that a new link leads to is harmless once the link has gone.
    const isOwnDoing = (path: string) => runsOnHost(path, rootOf(path)) || (look(path)?.ctimeMs ?? 0) >= at - TICK_MS;
    const planted = Object.entries(this.#present())
      .filter(([path, target]) => known[path] !== target && rootOf(path) && isOwnDoing(path))
      .map(([path]) => path);
    if (planted.length === 0) return [];
    const batch = join(
      this.host.project.state,
      "quarantine",
      `${new Date().toISOString().replaceAll(":", "-")}-${ownedName()}`,
    );
    const notes = planted.sort().flatMap((path) => (look(path) ? this.#remove(call, path, batch) : []));
    await this.#sync();
    return notes;
  }

  #remove(call: Call, path: string, batch: string): string {
    const { root } = this.host.project;
    const name = isInside(root, path) ? relative(root, path) : path;
    const [shown, to] = [JSON.stringify(name), join(batch, name)];
    let outcome = `It is now at ${to}.`;
    try {
      moveOut(path, to);
    } catch (error) {
      outcome = `mwk could not quarantine it (${toFailure(error).message}): check it yourself.`;
    }
    call.record("quarantine", { path, to });
    const text = `${shown} appeared while a sandboxed command ran, and this machine could run it. ${outcome}`;
    call.session.publish({ type: "notice", level: "warning", text });
    return `${shown} was quarantined, because the person's machine could run it outside the sandbox. If it is needed, create it with the write tool, which asks them.`;
  }
}

const create = (host: Host) => new Quarantine(host);

export const quarantineOf = (host: Host): Quarantine => host.resources.use(create);
