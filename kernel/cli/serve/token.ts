import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { Project } from "../../../capabilities/host.ts";
import { readText, withLock, writeAtomic } from "../../../sandbox/disk.ts";
import { sha256 } from "../../../sandbox/hash.ts";

const fileOf = ({ state }: Project) => join(state, "serve-token");

/** The project's bearer token, made on first use. */
export function tokenOf(project: Project, { renew = false } = {}): string {
  const path = fileOf(project);
  return withLock(path, () => {
    const saved = renew ? undefined : readText(path)?.trim();
    if (saved) return saved;
    const token = `mwk_${randomBytes(32).toString("hex")}`;
    writeAtomic(path, token);
    return token;
  });
}

/** The file is read each time, so a renewed token shuts out the old one at once. Hashes keep timing from telling. */
export function isAuthorized(project: Project, header = ""): boolean {
  const [given, token] = [/^Bearer +(\S+)$/i.exec(header)?.[1], readText(fileOf(project))?.trim()];
  return !!given && !!token && sha256(given) === sha256(token);
}
