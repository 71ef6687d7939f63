// A git directory that a sandbox made in the work tree is real. Whatever in it could run code is set aside.
import { join } from "node:path";
import { type Config, formatConfig, setting, tryConfig } from "./config.ts";
import type { Folder, Watch } from "./folder.ts";
import { ALTERNATES } from "./objects.ts";
import { asData, PROGRESS_FILE, PROGRESS_FOLDERS } from "./progress.ts";
import { harmless, withoutCredentials } from "./settings.ts";
import { dissociate } from "./transfer.ts";

export const QUARANTINE = "quarantined";

export function harmlessConfig(
  text: string | undefined,
  lenders: readonly string[],
): { config: Config; isWhole: boolean } {
  const whole = tryConfig(text);
  const config = harmless(whole ?? new Map(), lenders);
  // A submodule's git directory names its work tree.
  const workTree = whole && setting(whole, "core.worktree");
  if (workTree?.startsWith("../")) config.set("core.worktree", [workTree]);
  return { config, isWhole: config.size === whole?.size };
}

function quarantine(folder: Folder, name: string): void {
  folder.move(name, join(QUARANTINE, `${Date.now()}-${name.replaceAll("/", "-")}`));
}

/** The kernel writes into a repository that has a mirror, so no link may be left among its refs and objects. */
export function quarantineLinks(folder: Folder): void {
  for (const name of folder.walk(".")) {
    if (!name.startsWith(QUARANTINE) && folder.stats(name)?.isSymbolicLink()) quarantine(folder, name);
  }
}

const hooksOf = (folder: Folder, watch?: Watch): string[] =>
  folder.list("hooks", watch).flatMap(({ name }) => (name.endsWith(".sample") ? [] : `hooks/${name}`));

/** Whether it has gained hooks, settings or credentials that vetting would not leave to a sandbox. */
export function isPersonalised(folder: Folder, lenders: readonly string[]): boolean {
  const { config, isWhole } = harmlessConfig(folder.text("config", "utf8"), lenders);
  const hasCredentials = [...config.values()].flat().some((value) => value !== withoutCredentials(value));
  return !isWhole || hasCredentials || hooksOf(folder).length > 0;
}

/** Returns the names that were set aside or rewritten. */
export function vetGitDir(folder: Folder, watch: Watch, lenders: readonly string[]): string[] {
  const found: string[] = [];
  const setAside = (name: string) => {
    if (!folder.stats(name)) return;
    quarantine(folder, name);
    found.push(name);
  };
  /** A file with a second name could be changed through that one, unseen. */
  const keepOnly = (name: string, content: Buffer | undefined, isWhole: boolean) => {
    if (!isWhole) setAside(name);
    const isInPlace = folder.stats(name)?.nlink === 1 && content && folder.read(name)?.bytes.equals(content);
    if (content && !isInPlace) folder.write(name, content);
  };
  const watched = (name: string, encoding?: "utf8") => {
    watch.add(join(folder.path, name));
    return folder.text(name, encoding);
  };
  const isLink = (name: string) => folder.stats(name)?.isSymbolicLink();

  const names = folder.list(".", watch).map(({ name }) => name);
  for (const name of [...names, "objects/info"]) if (isLink(name)) setAside(name);
  for (const name of hooksOf(folder, watch)) setAside(name);
  for (const name of ["config", "config.worktree"]) {
    const text = watched(name, "utf8");
    if (!folder.stats(name)) continue;
    const { config, isWhole } = harmlessConfig(text, lenders);
    keepOnly(name, formatConfig(config), isWhole && text !== undefined);
  }
  const isLinked = /(^|\/)worktrees\/[^/]+$/.test(folder.prefix) && watched("commondir") === "../..\n";
  if (!isLinked) setAside("commondir");
  watch.add(join(folder.path, ALTERNATES));
  dissociate(folder, lenders);
  setAside(ALTERNATES);

  const progress = PROGRESS_FOLDERS.flatMap((name) => folder.walk(name, watch));
  for (const name of [...progress, ...names.filter((name) => name.startsWith("BISECT") && PROGRESS_FILE.test(name))]) {
    const text = watched(name);
    const data = text === undefined ? undefined : asData(name.slice(name.indexOf("/") + 1), text);
    keepOnly(name, data === undefined ? undefined : Buffer.from(data, "latin1"), text !== undefined && data === text);
  }

  const nested = (name: string): string[] =>
    folder.list(name, watch).flatMap((entry) => {
      const child = join(name, entry.name);
      if (entry.isSymbolicLink()) setAside(child);
      if (!entry.isDirectory()) return [];
      if (!folder.stats(`${child}/HEAD`) && !folder.stats(`${child}/config`)?.isFile()) return nested(child);
      return vetGitDir(folder.child(child), watch, lenders).map((inner) => join(child, inner));
    });
  const deeper = [...nested("modules"), ...nested("worktrees")];
  return [...found, ...deeper];
}
