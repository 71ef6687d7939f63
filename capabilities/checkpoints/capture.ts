// Takes the present version of one path, and decides what a checkpoint may hold.
import { readlinkSync, type Stats } from "node:fs";
import { basename } from "node:path";
import { sha256 } from "../../sandbox/hash.ts";
import { isInside } from "../../sandbox/paths.ts";
import { banMatcher } from "../../sandbox/secrets/bans.ts";
import { classifyName, holdsSecret } from "../../sandbox/secrets/classify.ts";
import { pinned, readRegular, stampOf } from "../../sandbox/workspace/entries.ts";
import type { Host } from "../host.ts";
import { workspaceOf } from "../workspace.ts";
import type { Blocks } from "./blocks.ts";
import { isGeneratedFolder } from "./generated.ts";
import { ABSENT, contentOf, type Uncovered, type Version, versionOf } from "./version.ts";

export const MAX_FILE_BYTES = 16 << 20;
const KEY_FILE = /^\s*-----BEGIN [A-Z\d ]*PRIVATE KEY/;

export const forbiddenTest = (host: Host): ((path: string) => string | undefined) =>
  banMatcher(
    host.project.root,
    host.settings.bans.filter(({ kind }) => kind === "path").map(({ value }) => value),
  );

export interface CaptureOptions {
  /** What it held before: equal bytes are not stored again. */
  previous?: Version;
  /** The largest file for which there is still room. */
  room?: number;
}

export type Capture = (path: string, stats: Stats | undefined, options?: CaptureOptions) => Version;

/** For one pass over the tree, after the workspace's `sync`. */
export function capturer(host: Host, blocks: Blocks, roots: string[]): Capture {
  const workspace = workspaceOf(host);
  const isForbidden = forbiddenTest(host);

  return (path, stats, { previous = ABSENT, room = MAX_FILE_BYTES } = {}) => {
    if (!stats || !(stats.isFile() || stats.isDirectory() || stats.isSymbolicLink())) return ABSENT;
    const uncovered = (why: Uncovered) =>
      versionOf({ kind: "uncovered", why, stamp: stats.isDirectory() || why === "repository" ? "" : stampOf(stats) });
    const kind = workspace.kindOf(path);
    const mode = stats.mode & 0o777;
    if (kind === "git") return uncovered("repository");
    if (isForbidden(path) || path === host.project.home) return uncovered("forbidden");
    if (stats.isDirectory()) {
      if (workspace.special().get(path)?.kind === "secret" || classifyName("", basename(path), true) === "secret") {
        return uncovered(kind === "secret" ? "secret" : "unreadable");
      }
      const root = roots.find((folder) => isInside(folder, path)) ?? path;
      return isGeneratedFolder(root, path) ? uncovered("generated") : versionOf({ kind: "folder", mode });
    }
    try {
      if (stats.isSymbolicLink())
        return versionOf({ kind: "link", target: pinned(path, (name) => readlinkSync(name)) });
      if (stats.size > room) return uncovered(stats.size > MAX_FILE_BYTES ? "large" : "full");
      const bytes = pinned(path, (name) => readRegular(name, MAX_FILE_BYTES));
      if (!bytes) return uncovered("unreadable");
      if (kind === "secret" ? holdsSecret(path, bytes) : KEY_FILE.test(bytes.toString("latin1", 0, 80))) {
        return uncovered("secret");
      }
      const hash = sha256(bytes).slice(0, 24);
      const before = contentOf(previous);
      const { block, offset, size } = before.kind === "file" && before.hash === hash ? before : blocks.put(bytes);
      return versionOf({ kind: "file", mode, hash, block, offset, size });
    } catch {
      return uncovered("unreadable");
    }
  };
}
