// Which paths of the writable folders a sandbox sees covered or read-only.
import { existsSync, readdirSync, realpathSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { effectiveMounts, type Mount } from "../../sandbox/bubblewrap/argv.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import { builtFile, isInside } from "../../sandbox/paths.ts";
import { banMatcher } from "../../sandbox/secrets/bans.ts";
import { standIn } from "../../sandbox/secrets/stand-in.ts";
import { foreignSocketNames } from "../../sandbox/shell/sockets.ts";
import { look, readRegular } from "../../sandbox/workspace/entries.ts";
import { gitOf, type Masked } from "../git/mirror.ts";
import type { Session } from "../host.ts";
import { type Special, type Workspace, workspaceOf } from "../workspace.ts";
import { scratchOf } from "./scratch.ts";

const MAX_FILE_BYTES = 4 << 20;
/** A folder with more is hidden whole. */
const MAX_FOLDER_ENTRIES = 200;
/** bubblewrap takes 9,000 arguments, and its time grows with the square of the mounts. */
const MAX_MOUNTS = 2000;

export interface Covers {
  mounts: Mount[];
  /** Every folder above those: renamed, it would carry a secret to a name that nothing covers. */
  pinned: string[];
  masked: Masked[];
  /** Equal for covers that make the same sandbox. */
  signature: string;
}

/** Published packages are full of test keys and editor settings, and one mount in there would break `npm ci`. */
export function isInstalled(path: string): boolean {
  const npmPackage = /^.*\/node_modules\/(?:@[^/]+\/)?[^/.@][^/]*(?=\/)/.exec(path)?.[0];
  return npmPackage ? existsSync(join(npmPackage, "package.json")) : /\/python[\d.]+t?\/site-packages\//.test(path);
}

export function foldersAbove(paths: readonly string[], roots: readonly string[]): string[] {
  const folders = new Set<string>();
  const isBelowRoot = (path: string) => roots.some((root) => root !== path && isInside(root, path));
  for (const path of paths)
    for (let folder = dirname(path); !folders.has(folder) && isBelowRoot(folder); folder = dirname(folder))
      folders.add(folder);
  return [...folders];
}

/** All that a folder holds besides folders and links, or undefined if it cannot be masked file by file. */
function filesIn(folder: string): string[] | undefined {
  const [folders, files] = [[folder], [] as string[]];
  try {
    for (const parent of folders) {
      for (const entry of readdirSync(parent, { withFileTypes: true })) {
        if (entry.name.includes("\ufffd") || entry.name === ".git") return undefined;
        if (!entry.isSymbolicLink()) (entry.isDirectory() ? folders : files).push(join(parent, entry.name));
      }
      if (folders.length + files.length > MAX_FOLDER_ENTRIES) return undefined;
    }
    return files;
  } catch {
    return undefined;
  }
}

export class Masks {
  /** Process 1 of this session's sandboxes, whose own sockets need no mask. */
  readonly ownPids = new Set<number>();
  readonly #workspace: Workspace;
  readonly #written = new Map<string, string>();
  readonly #latest = new Map<boolean, { key: string; covers: Promise<Covers> }>();
  readonly #unsubscribe: () => void;
  #patterns = "[]";
  #banned = new Set<string>();
  #changed = new Set<string>();

  constructor(private readonly session: Session) {
    this.#workspace = workspaceOf(session.host);
    this.#unsubscribe = this.#workspace.onChange((paths) => {
      if (this.#patterns !== "[]") for (const path of paths) this.#changed.add(path);
    });
  }

  /** The same object while nothing has changed. Call it after the workspace's `sync`. */
  current(realSecrets = false): Promise<Covers> {
    const banned = this.#bannedPaths();
    const key = `${this.#workspace.revision}\0${banned.join("\0")}`;
    const latest = this.#latest.get(realSecrets);
    if (latest?.key === key) return latest.covers;
    const covers = this.#plan(banned, realSecrets);
    this.#latest.set(realSecrets, { key, covers });
    covers.catch(() => this.#latest.delete(realSecrets));
    return covers;
  }

  /** A mount that shows nothing of what is at `path`. */
  hide(path: string, isDirectory: boolean): Mount {
    if (isDirectory) return { kind: "empty", path };
    const source = join(scratchOf(this.session), "closed");
    if (!existsSync(source)) writeFileSync(source, "", { mode: 0 });
    return { kind: "read", path, source };
  }

  /** A mount that shows `content`. Later content is written in place, so a running sandbox sees it. */
  show(path: string, content: string | Uint8Array): Mount {
    const source = join(scratchOf(this.session), sha256(path));
    const hash = sha256(content);
    if (this.#written.get(path) !== hash) writeFileSync(source, content, { mode: 0o600 });
    this.#written.set(path, hash);
    return { kind: "read", path, source };
  }

  dispose(): void {
    this.#unsubscribe();
  }

  #bannedPaths(): string[] {
    const { bans, project } = this.session.policy();
    const patterns = bans.filter(({ kind }) => kind === "path").map(({ value }) => value);
    const isNew = JSON.stringify(patterns) !== this.#patterns;
    if (!isNew && this.#changed.size === 0) return [...this.#banned];
    this.#patterns = JSON.stringify(patterns);
    const matcher = banMatcher(project.root, patterns);
    const from = isNew ? undefined : [...this.#changed];
    const found = patterns.length > 0 ? this.#workspace.matching((path) => matcher(path) !== undefined, from) : [];
    this.#changed = new Set();
    this.#banned = new Set([...(isNew ? [] : this.#banned), ...found].filter(look));
    return [...this.#banned];
  }

  async #plan(bannedNames: string[], realSecrets: boolean): Promise<Covers> {
    const { roots } = this.#workspace;
    const { host } = this.session;
    // Nothing can be mounted on a link, so a forbidden one hides what it leads to.
    const banned = [...bannedNames, host.project.home]
      .flatMap((path) => (existsSync(path) ? realpathSync.native(path) : []))
      .filter((path) => roots.some((root) => isInside(root, path)));
    const special = [...this.#workspace.special()].filter(
      ([path, { kind, isLink }]) => kind !== "git" && !isLink && !isInstalled(path),
    );
    const isPrivate = ({ kind }: Special) => kind === "assistant" || (kind === "secret" && !realSecrets);
    const hidden = new Map(banned.map((path) => [path, look(path)?.isDirectory() ?? false]));
    for (const path of this.#foreignEndpoints(special)) hidden.set(path, false);

    const candidates = special.flatMap(([path, entry]) => {
      if (!isPrivate(entry)) return [];
      const files = entry.isDirectory ? filesIn(path) : [path];
      if (!files) hidden.set(path, true);
      return (files ?? []).map((file) => ({
        path: file,
        top: path,
        kind: entry.kind,
        bytes: readRegular(file, MAX_FILE_BYTES),
      }));
    });
    const readable = candidates.flatMap(({ path, bytes }) => (bytes ? [{ path, bytes }] : []));
    const committed = await gitOf(host).committed(readable);
    const standIns = new Map<string, Uint8Array>();
    const covered = new Set<string>();
    for (const { path, top, kind, bytes } of candidates) {
      if (committed.has(path) || hidden.has(path)) continue;
      covered.add(top);
      if (!bytes) hidden.set(path, false);
      else if (kind === "secret") standIns.set(path, standIn(path, bytes));
      else standIns.set(path, Buffer.from(path.endsWith(".json") ? "{}\n" : ""));
    }

    const closed = [...hidden].filter(([, isDirectory]) => isDirectory).map(([path]) => path);
    const isOpen = (path: string) => !closed.some((folder) => folder !== path && isInside(folder, path));
    const readOnly = special.filter(
      ([path, entry]) => entry.runsOnHost || covered.has(path) || (realSecrets && entry.kind === "secret"),
    );
    // mwk loads its own code as it goes, and may be installed in the project.
    const own = [builtFile(), process.execPath].filter((path) => roots.some((root) => isInside(root, path)));
    const all = [
      ...own.map((path): Mount => ({ kind: "read", path })),
      ...readOnly.map(([path]): Mount => ({ kind: "read", path })),
      ...[...standIns].map(([path, content]) => this.show(path, content)),
      ...[...hidden].map(([path, isDirectory]) => this.hide(path, isDirectory)),
    ];
    const mounts = effectiveMounts(all.filter(({ path }) => isOpen(path)));
    const pinned = foldersAbove([...mounts.map(({ path }) => path), ...bannedNames], roots);
    if (mounts.length + pinned.length > MAX_MOUNTS) {
      const cause = `The sandbox would have to protect ${mounts.length} paths, such as ${mounts.at(-1)?.path}`;
      throw new MwkError("failed", `${cause}, which is too many. Forbid their folder, which then counts as one.`);
    }
    const masked = [
      ...[...standIns].map(([path, content]) => ({ path, standIn: content })),
      ...[...hidden.keys()].map((path) => ({ path })),
    ].filter(({ path }) => isOpen(path));
    return { mounts, pinned, masked, signature: JSON.stringify([mounts, pinned]) };
  }

  /** Sockets and named pipes that may lead to a program outside the sandbox. */
  #foreignEndpoints(special: [string, Special][]): string[] {
    let names: string[] | undefined;
    return special.flatMap(([path, { kind }]) => {
      const stats = kind === "socket" ? look(path) : undefined;
      if (!stats?.isSocket()) return stats && stats.birthtimeMs < performance.timeOrigin ? [path] : [];
      names ??= foreignSocketNames([...this.ownPids]);
      // Some servers bind under a longer name and then rename.
      return names.some((name) => name.includes(basename(path))) ? [path] : [];
    });
  }
}

const create = (session: Session) => new Masks(session);

export const masksOf = (session: Session): Masks => session.resources.use(create);
