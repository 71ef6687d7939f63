// The classified paths of the workspace, and the values that its secret files hold.
import { readdirSync, realpathSync, type Stats } from "node:fs";
import { basename, dirname } from "node:path";
import { isInside } from "../paths.ts";
import { classify, classifyName, holdsSecret, type Kind, runsOnHost } from "../secrets/classify.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { learnFile } from "../secrets/values.ts";
import { childOf, isEndpoint, look, readRegular, stampOf } from "./entries.ts";
import type { Tree } from "./tree.ts";

const MAX_SECRET_BYTES = 4 << 20;
const TEMPLATES = [".env.example", ".env.sample", ".env.template", ".env.dist"];
/** Package managers hard-link what they install. */
const INSTALLED = /[\\/](?:node_modules|site-packages)[\\/]/;

export interface Special {
  /** A socket or named pipe may lead to a program outside the sandbox. */
  kind: Kind | "socket";
  isDirectory: boolean;
  /** Never set on a secret or an assistant's file: for those, the link's target is listed instead. */
  isLink: boolean;
  /** Changing it could run code on the host, even where it needs no mask. */
  runsOnHost: boolean;
  /** Its own name does not give it away, so renaming a folder above it would unmask it. */
  byPlace: boolean;
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export class SpecialPaths {
  readonly listed = new Map<string, Special>();
  /** What is special under an ordinary name: the other end of a link, or what git's config runs. It may be absent. */
  readonly aliases = new Map<string, Kind>();
  revision = 0;
  readonly #stamps = new Map<string, string>();

  constructor(
    private readonly roots: string[],
    private readonly redactor: Redactor,
    private readonly tree: Pick<Tree, "closed" | "folders">,
  ) {}

  #rootOf(path: string): string | undefined {
    return this.roots.find((root) => isInside(root, path));
  }

  kindOf(path: string): Kind | undefined {
    const named = classify(path, this.#rootOf(path));
    if (named === "git" || named === "secret") return named;
    let kind: Kind | undefined = named;
    for (const [alias, aliased] of this.aliases) {
      if (isInside(alias, path)) kind = aliased === "secret" ? aliased : (kind ?? aliased);
    }
    return kind;
  }

  alias(path: string, kind: Kind): void {
    if (this.aliases.has(path) || this.roots.some((root) => isInside(path, root))) return;
    this.aliases.set(path, kind);
    this.check(path);
  }

  /** Brings one path up to date. */
  check(path: string): void {
    const stats = look(path);
    const isClosed = this.tree.closed.has(path);
    // A folder's times move with its entries, which are checked themselves.
    const stamp = `${isClosed}:${!stats ? "" : stats.isDirectory() ? `${stats.ino}:${stats.birthtimeMs}` : stampOf(stats)}`;
    const isFresh = stats?.isFile() && Date.now() - stats.ctimeMs < 50;
    const isSame = stamp === this.#stamps.get(path);
    if (isSame && !isFresh && !stats?.isSymbolicLink()) return;
    this.#stamps.set(path, stamp);
    const special = isClosed ? this.#closed() : stats && this.#describe(path, stats);
    if (special ? !isSame || !this.listed.has(path) : this.listed.has(path)) this.revision++;
    if (special) this.listed.set(path, special);
    else this.listed.delete(path);
  }

  /** A command could open it up again, and read what it holds. */
  #closed(): Special {
    return { kind: "secret", isDirectory: true, isLink: false, runsOnHost: false, byPlace: false };
  }

  #describe(path: string, stats: Stats): Special | undefined {
    const root = this.#rootOf(path);
    const isDirectory = stats.isDirectory();
    const isLink = stats.isSymbolicLink();
    const name = basename(path);
    const inherited = this.kindOf(childOf(dirname(path), "bin"));
    const own = classifyName(basename(dirname(path)), name, isDirectory);
    const aliased = this.aliases.get(path);
    if (root && inherited !== "secret" && isEndpoint(stats)) {
      return { kind: "socket", isDirectory, isLink, runsOnHost: false, byPlace: false };
    }
    const kind = own !== "git" && (inherited === "secret" || aliased === "secret") ? "secret" : (own ?? aliased);
    if (!kind) return undefined;
    if (kind === "secret" && stats.isFile() && !this.learn(path) && inherited !== "secret") return undefined;
    if (kind === "secret" && stats.nlink > 1 && stats.isFile() && !aliased) this.#findHardLinks(path, stats);
    if (isLink && kind !== "git") this.#follow(path, kind);
    if (!root || (kind === inherited && kind !== "git") || (inherited === "secret" && kind !== "git")) return undefined;
    if (!isLink && !isDirectory && !stats.isFile()) return undefined;
    const hostRun = kind === "host-run" || runsOnHost(path, root);
    const byPlace = classifyName("", name, isDirectory) !== kind;
    if (!isLink || kind === "git") return { kind, isDirectory, isLink, runsOnHost: hostRun, byPlace };
    return hostRun ? { kind: "host-run", isDirectory, isLink, runsOnHost: true, byPlace } : undefined;
  }

  /** Teaches the redactor a file's values. False if it turns out to hold no secret. */
  learn(path: string): boolean {
    const bytes = readRegular(path, MAX_SECRET_BYTES);
    if (!bytes) return true;
    if (!holdsSecret(path, bytes)) return false;
    const isEnv = /env/i.test(basename(path));
    const templates = isEnv ? TEMPLATES.map((name) => childOf(dirname(path), name)).filter(look) : [];
    learnFile(this.redactor, path, bytes, templates.map((file) => readRegular(file, MAX_SECRET_BYTES)).join("\n"));
    return true;
  }

  /** What a classified link points to is as special, and stays so when a command removes the link. */
  #follow(link: string, kind: Kind): void {
    const target = attempt(() => realpathSync.native(link));
    if (!target || /[._-](?:example|sample|template|dist)$/i.test(target)) return;
    if (kind === "secret") {
      if (look(target)?.isFile() || classifyName("", basename(link), true) === "secret") this.alias(target, kind);
    } else if (runsOnHost(link, this.#rootOf(link))) this.alias(target, "host-run");
  }

  #findHardLinks(secret: string, { ino, dev }: Stats): void {
    if (INSTALLED.test(secret)) return;
    for (const folder of this.tree.folders()) {
      if (INSTALLED.test(childOf(folder, ""))) continue;
      for (const name of attempt(() => readdirSync(folder)) ?? []) {
        const path = childOf(folder, name);
        const stats = look(path);
        if (stats?.ino === ino && stats.dev === dev && this.kindOf(path) !== "secret") this.alias(path, "secret");
      }
    }
  }
}
