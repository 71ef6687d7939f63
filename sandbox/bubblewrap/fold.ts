import { cpSync, existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { isInside } from "../paths.ts";
import { effectiveMounts, type Mount } from "./argv.ts";

/**
 * Each mount costs bubblewrap about a third of a millisecond. This replaces the read-only mounts below `top` with one,
 * of a copy in `folder`. A mount inside another stays, so nothing is ever copied through a link.
 */
export function foldMounts(all: readonly Mount[], top: string, folder: string): Mount[] {
  const mounts = effectiveMounts(all);
  const below = mounts.filter(({ path }) => isInside(top, path));
  const outermost = below.filter((one) => !below.some((other) => other !== one && isInside(other.path, one.path)));
  for (const mount of outermost) {
    if (mount.kind !== "read") throw new Error(`${mount.path} is not read-only`);
    const { path, source = path, optional } = mount;
    if (optional && !existsSync(source)) continue;
    cpSync(realpathSync(source), join(folder, path.slice(top.length)), { recursive: true, verbatimSymlinks: true });
  }
  return [...mounts.filter((mount) => !outermost.includes(mount)), { kind: "read", path: top, source: folder }];
}
