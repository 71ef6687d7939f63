// A path that does not exist cannot be made read-only. So what the host would run is moved away if it appears.
import {
  chmodSync,
  closeSync,
  constants,
  cpSync,
  fstatSync,
  openSync,
  readlinkSync,
  renameSync,
  rmSync,
  writeSync,
} from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { makeFolder, readText, writeAtomic } from "../../sandbox/disk.ts";
import { MwkError, systemCode } from "../../sandbox/errors.ts";
import { isInside } from "../../sandbox/paths.ts";
import { abandonedIn, ownedName } from "../../sandbox/shell/scratch.ts";
import { look } from "../../sandbox/workspace/entries.ts";
import type { Call, Host } from "../host.ts";
import { type Workspace, workspaceOf } from "../workspace.ts";
import { isInstalled } from "./masks.ts";

/** By path, where a link leads. Anything else is kept as it is by its mount. */
type Known = Record<string, string>;

/** The first byte of a record: whether a sandbox may be writing. */
const [IDLE, BUSY] = ["0", "1"];

/** Acts on the folder that was opened, in case a running command swaps a link in above it. */
function moveOut(path: string, destination: string): void {
  const fd = openSync(dirname(path), constants.O_RDONLY | constants.O_DIRECTORY);
  try {
    const folder = `/proc/self/fd/${fd}`;
    if (readlinkSync(folder) !== dirname(path)) throw new Error("its folder has moved");
    const source = join(folder, basename(path));
    const { mode } = fstatSync(fd);
    if (!(mode & 0o200)) chmodSync(folder, mode | 0o200);
    makeFolder(dirname(destination));
    try {
      renameSync(source, destination);
    } catch (error) {
      if (systemCode(error) !== "EXDEV" && systemCode(error) !== "EACCES") throw error;
      // Renamed first, so that it is harmless even if the copy fails.
      const harmless = join(folder, `mwk-quarantine-${ownedName()}.env`);
      renameSync(source, harmless);
      cpSync(harmless, destination, { recursive: true, verbatimSymlinks: true });
      rmSync(harmless, { recursive: true, force: true });
    }
  } finally {
    closeSync(fd);
  }
}

export class Quarantine {
  readonly #workspace: Workspace;
  readonly #records: string;
  readonly #record: string;
  #fd?: number;
  #known: Known = {};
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
        const { format, known, roots } = JSON.parse(text.slice(1)) as { format: number; known: Known; roots: string[] };
        if (format !== 1) throw new MwkError("config", `${file} is from a newer mwk. Upgrade, or remove it.`);
        await this.#workspace.sync();
        notes.push(...this.#remove(call, known, roots));
      }
      rmSync(file, { force: true });
    }
    return notes;
  }

  /** Until the result is called, a sandbox may be writing. Call it after the workspace's `sync`. */
  hold(): () => void {
    if (this.#writers === 0) {
      if (this.#revision !== this.#workspace.revision) this.#save(this.#present());
      this.#revision = this.#workspace.revision;
      this.#mark(BUSY);
    }
    this.#writers++;
    return () => {
      if (--this.#writers === 0) this.#mark(IDLE);
    };
  }

  /** The person has approved this path, so it stays although a sandbox may be writing. */
  approve(path: string): void {
    if (this.#writers === 0) return;
    const above = [];
    for (let at = path; this.#workspace.kindOf(at) && at !== dirname(at); at = dirname(at)) above.push([at, ""]);
    this.#save({ ...Object.fromEntries(above), ...this.#known, [path]: "" });
  }

  /** Moves away what has appeared since `hold`, and returns notes on it. Call it after the workspace's `sync`. */
  sweep(call: Call): string[] {
    if (this.#writers === 0 || this.#revision === this.#workspace.revision) return [];
    return this.#remove(call, this.#known, this.#workspace.roots);
  }

  dispose(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
    if (this.#writers === 0) rmSync(this.#record, { force: true });
  }

  #present(): Known {
    const found = [...this.#workspace.special()].filter(
      ([path, entry]) => entry.runsOnHost && entry.kind !== "git" && !isInstalled(path),
    );
    const targetOf = (path: string) => (look(path)?.isSymbolicLink() ? readlinkSync(path) : "");
    return Object.fromEntries(found.map(([path]) => [path, targetOf(path)]));
  }

  #save(known: Known): void {
    this.#known = known;
    const record = JSON.stringify({ format: 1, known, roots: this.#workspace.roots });
    writeAtomic(this.#record, (this.#writers > 0 ? BUSY : IDLE) + record);
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = openSync(this.#record, "r+");
  }

  #mark(state: string): void {
    if (this.#fd !== undefined) writeSync(this.#fd, state, 0);
  }

  #remove(call: Call, known: Known, roots: string[]): string[] {
    const { root, state } = this.host.project;
    const batch = join(state, "quarantine", `${new Date().toISOString().replaceAll(":", "-")}-${ownedName()}`);
    const isNew = ([path, target]: [string, string]) =>
      known[path] !== target && roots.some((top) => isInside(top, path));
    const paths = Object.entries(this.#present())
      .filter(isNew)
      .map(([path]) => path);
    return paths.sort().flatMap((path) => {
      if (!look(path)) return [];
      const name = isInside(root, path) ? relative(root, path) : path;
      const [shown, to] = [JSON.stringify(name), join(batch, name)];
      let text = `${shown} appeared while a sandboxed command ran, and this machine could run it. It is now at ${to}.`;
      try {
        moveOut(path, to);
      } catch (error) {
        text = `${shown} appeared while a sandboxed command ran, and this machine could run it. mwk could not quarantine it (${(error as Error).message}): check it yourself.`;
      }
      call.record("quarantine", { path, to });
      call.session.publish({ type: "notice", level: "warning", text });
      return `${shown} was quarantined, because the person's machine could run it outside the sandbox. If it is needed, create it with the write tool, which asks them.`;
    });
  }
}

const create = (host: Host) => new Quarantine(host);

export const quarantineOf = (host: Host): Quarantine => host.resources.use(create);
