// Refs and their logs, read and changed under git's own locks.
import { dirname } from "node:path";
import type { Folder, Watch } from "./folder.ts";

/** Its log keeps commits that would otherwise have no name left. */
export const KEPT = "MWK_KEPT";

export const isObjectId = (text: string): boolean => /^[\da-f]{40}([\da-f]{24})?$/.test(text);

export const isRefName = (name: string): boolean =>
  name.length < 1024 &&
  /^refs(\/[^/.][^/]*)+$/.test(name) &&
  !/[\p{Cc} ~^:?*[\\]|\.\.|@\{|\.lock(\/|$)|\.$/u.test(name);

export const isRefValue = (value: string): boolean =>
  isObjectId(value) || (value.startsWith("ref: ") && isRefName(value.slice(5)));

const isRef = (name: string): boolean => /^(worktrees\/[^/]+\/)?(refs\/|HEAD$)/.test(name);

/** The file that logs a ref. A linked worktree keeps its own. */
export const logOf = (name: string): string => name.replace(/^(worktrees\/[^/]+\/)?/, "$1logs/");

export const linesOf = (text = ""): string[] => text.split("\n").filter(Boolean);

export const joinLines = (lines: string[]): string => lines.map((line) => `${line}\n`).join("");

export function logLine(from: string | undefined, to: string, message: string): string {
  const text = Buffer.from(message).toString("latin1");
  return `${from ?? "0".repeat(to.length)} ${to} mwk <mwk> ${Math.floor(Date.now() / 1000)} +0000\t${text}\n`;
}

/** The small files of one git directory, by name. A ref's value has no line end; any other file's is its text. */
export class Refs {
  private cache?: { version: string | undefined; refs: Map<string, string> };

  private listed: string[] = [];

  constructor(readonly folder: Folder) {}

  private packed(): Map<string, string> {
    const version = this.folder.version("packed-refs");
    if (!this.cache || this.cache.version !== version) {
      const refs = new Map<string, string>();
      for (const line of linesOf(this.folder.text("packed-refs", "utf8"))) {
        const space = line.indexOf(" ");
        if (line.startsWith("refs/", space + 1)) refs.set(line.slice(space + 1), line.slice(0, space));
      }
      this.cache = { version, refs };
    }
    return this.cache.refs;
  }

  get(name: string): string | undefined {
    if (!isRef(name)) return this.folder.text(name);
    return this.folder.text(name, "utf8")?.trim() ?? this.packed().get(name);
  }

  all(watch?: Watch): Map<string, string> {
    // Loose ones first: `git pack-refs` moves them into the packed file.
    const names = this.folder.walk("refs", watch).filter(isRefName);
    const loose = names.map((name) => [name, this.get(name)] as const);
    const refs = new Map(this.packed());
    for (const [name, value] of loose) if (value !== undefined) refs.set(name, value);
    this.listed = [...refs.keys()];
    return refs;
  }

  /** Those that `all` last found. */
  names(): string[] {
    return this.listed;
  }

  /** A ref cannot be both a name and a folder of names. */
  private collides(name: string): boolean {
    for (let above = dirname(name); above.includes("/"); above = dirname(above)) if (this.get(above)) return true;
    for (const other of this.packed().keys()) if (other.startsWith(`${name}/`)) return true;
    return this.folder.walk(name).length > 0;
  }

  private unpack(name: string): boolean {
    const withoutIt = (text = "") => {
      const lines = linesOf(text);
      const at = lines.findIndex((line) => line.endsWith(` ${name}`));
      if (at >= 0) lines.splice(at, lines[at + 1]?.startsWith("^") ? 2 : 1);
      return Buffer.from(joinLines(lines));
    };
    const rewrite = () =>
      this.folder.locked("packed-refs", (lock) => lock.commit(withoutIt(this.folder.text("packed-refs", "utf8"))));
    return !this.packed().has(name) || rewrite() !== undefined;
  }

  private prune(name: string): void {
    const isKept = (folder: string) => /^(\.|(worktrees\/[^/]+\/?)?(logs\/?)?(refs(\/[^/]+)?)?)$/.test(folder);
    for (let above = dirname(name); !isKept(above); above = dirname(above)) this.folder.removeIfEmpty(above);
  }

  /** Compare and swap. `alongside` runs under the same lock. */
  swap(name: string, from?: string, to?: string, alongside?: () => void): "done" | "moved" | "busy" {
    if (from === undefined && name.startsWith("refs/") && this.collides(name)) return "moved";
    const outcome = this.folder.locked(name, (lock) => {
      if (this.get(name) !== from) return "moved";
      if (to === undefined && !this.unpack(name)) return "busy";
      alongside?.();
      if (to === undefined) for (const file of [name, logOf(name)]) this.folder.remove(file);
      else lock.commit(isRef(name) ? Buffer.from(`${to}\n`) : to);
      return "done";
    });
    if (to === undefined) for (const file of [name, logOf(name)]) this.prune(file);
    return outcome ?? "busy";
  }

  keep(id: string, why: string): void {
    this.folder.append(logOf(KEPT), logLine(undefined, id, why));
    this.folder.locked(KEPT, (lock) => lock.commit(`${id}\n`));
  }
}
