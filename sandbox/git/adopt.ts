// A worktree or submodule that a sandbox added exists only in its mirror, until it gets a real git directory.
import { dirname, join, relative } from "node:path";
import { formatConfig } from "./config.ts";
import type { Mirror } from "./mirror.ts";
import { dissociate } from "./transfer.ts";
import { harmlessConfig } from "./vet.ts";

/** Makes the empty git directory, which the next exchange fills. True if it is a repository of its own. */
export function adopt({ real, mirror }: Mirror, gitDir: string, workTree: string, lenders: readonly string[]): boolean {
  const name = relative(real.folder.path, gitDir);
  if (real.folder.stats(name) || !mirror.folder.stats(`${name}/HEAD`)?.isFile()) return false;
  const folder = real.folder.child(name);
  if (/^worktrees\/[^/]+$/.test(name)) {
    const head = real.refs.get("HEAD") ?? "";
    folder.write("commondir", "../..\n");
    folder.write("gitdir", Buffer.from(`${join(workTree, ".git")}\n`));
    folder.write("HEAD", Buffer.from(`${head}\n`));
    real.values.set(`${name}/HEAD`, head);
    return false;
  }
  const modules = /^(worktrees\/[^/]+\/)?modules(?=\/)/.exec(name)?.[0];
  if (!modules) return false;
  for (let above = dirname(name); above !== modules; above = dirname(above)) {
    if (real.folder.stats(`${above}/HEAD`)) return false;
  }
  dissociate(mirror.folder.child(name), lenders);
  const { config } = harmlessConfig(mirror.folder.text(`${name}/config`, "utf8"), lenders);
  config.set("core.worktree", [relative(gitDir, workTree)]);
  for (const part of ["objects/pack", "refs/heads", "refs/tags"]) folder.makeFolder(part);
  folder.write("config", formatConfig(config));
  folder.write("HEAD", "ref: refs/heads/main\n");
  return true;
}
