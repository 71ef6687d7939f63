// Finding a repository from its work tree.
import { realpathSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { type Config, setting, tryConfig } from "./config.ts";
import { Folder, peek } from "./folder.ts";

/** Real, absolute paths. The two git directories differ in a linked worktree. */
export interface Checkout {
  workTree: string;
  gitDir: string;
  commonDir: string;
}

export type HashName = "sha1" | "sha256";

export const hashOf = (config: Config): HashName =>
  setting(config, "extensions.objectformat") === "sha256" ? "sha256" : "sha1";

export const ownConfig = (gitDir: string): Config => tryConfig(new Folder(gitDir).text("config", "utf8")) ?? new Map();

export const pointerTarget = (text = ""): string | undefined => /^gitdir: ([^\r\n\0]+)\r?\n?$/.exec(text)?.[1];

export function real(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

/** The repository whose top folder this is. */
export function locate(workTree: string): Checkout | undefined {
  const entry = real(join(workTree, ".git"));
  if (!entry) return undefined;
  const target = peek(entry)?.isDirectory() ? entry : pointerTarget(new Folder(workTree).text(".git", "utf8"));
  const gitDir = target && real(resolve(workTree, target));
  if (!gitDir || !peek(join(gitDir, "HEAD"))) return undefined;
  const commonDir = real(resolve(gitDir, new Folder(gitDir).text("commondir", "utf8")?.trim() ?? "."));
  const hasStore = commonDir && ["pack", "info"].some((name) => peek(join(commonDir, "objects", name)));
  const isOwn = gitDir === commonDir || dirname(gitDir) === `${commonDir}${sep}worktrees`;
  return hasStore && isOwn ? { workTree, gitDir, commonDir } : undefined;
}

/** Whether the git directory names this work tree in return. A pointer alone could lead to any repository. */
export function pointsBack({ workTree, gitDir, commonDir }: Checkout): boolean {
  if (gitDir === join(workTree, ".git")) return true;
  const back =
    gitDir === commonDir
      ? setting(ownConfig(gitDir), "core.worktree")
      : new Folder(gitDir).text("gitdir", "utf8")?.replace(/\/\.git\s*$/, "");
  return back !== undefined && real(resolve(gitDir, back)) === workTree;
}
