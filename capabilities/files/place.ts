// The facts about a path that the rules weigh.
import type { Stats } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import { isInside } from "../../sandbox/paths.ts";
import { holdsSecret } from "../../sandbox/secrets/classify.ts";
import { look } from "../../sandbox/workspace/entries.ts";
import type { Call, Host } from "../host.ts";
import type { Plan } from "../operation.ts";
import { workspaceOf } from "../workspace.ts";
import { absolutePath, explain, isSameFile, type Location, locate } from "./pin.ts";
import { type Place, shownPath, tmpHint } from "./rules.ts";

const KINDS: Place["kinds"] = ["secret", "git", "assistant", "host-run"];
const MAX_HARMLESS_BYTES = 2 ** 20;

export const pathSchema = z.string().check(z.maxLength(4096), z.regex(/^[^\0]+$/, "must not be empty or hold NUL"));

/** A certificate, or an `.npmrc` without a token, is named like a secret but holds none. */
function isHarmless(host: Host, { path, pin, missing }: Location): boolean {
  const workspace = workspaceOf(host);
  if (workspace.special().has(path) || workspace.kindOf(join(dirname(path), "bin"))) return false;
  if (missing.length) return !holdsSecret(path, new Uint8Array());
  return pin.stats.isFile() && pin.stats.size <= MAX_HARMLESS_BYTES && !holdsSecret(path, pin.read());
}

/** A hard link is the same file under another name, and so of the same kind. */
function kindsOfOtherNames(host: Host, stats: Stats) {
  if (!stats.isFile() || stats.nlink < 2) return [];
  return [...workspaceOf(host).special()]
    .filter(([path, { isDirectory }]) => !isDirectory && isSameFile(stats, look(path)))
    .map(([, { kind }]) => kind);
}

/** The workspace must be in sync. */
export function placeOf(host: Host, named: string, location: Location): Place {
  const { path, pin, missing } = location;
  const { stats } = pin;
  const { project, settings } = host;
  const workspace = workspaceOf(host);
  const kinds = new Set<string | undefined>([workspace.kindOf(path)]);
  if (kinds.has("secret") && isHarmless(host, location)) kinds.delete("secret");
  if (named !== path) kinds.add(workspace.kindOf(named));
  if (!missing.length) for (const kind of kindsOfOtherNames(host, stats)) kinds.add(kind);
  const shared = settings.user.sandbox?.read?.some((folder) => isInside(absolutePath(folder, project), path));
  return {
    path,
    type: missing.length ? "missing" : stats.isFile() ? "file" : stats.isDirectory() ? "folder" : "other",
    kinds: KINDS.filter((kind) => kinds.has(kind)),
    ...(named !== path && { named }),
    ...(shared && { shared }),
  };
}

/** Pins what `path` leads to for as long as the plan lives. */
export async function planAt<Facts, Result>(
  { host }: Call,
  path: string,
  plan: (place: Place, location: Location) => Plan<Facts, Result>,
): Promise<Plan<Facts, Result>> {
  await workspaceOf(host).sync();
  const named = absolutePath(path, host.project);
  const location = locate(named);
  const release = () => location.pin.close();
  try {
    const planned = plan(placeOf(host, named, location), location);
    const perform = async () => {
      try {
        return await planned.perform();
      } catch (error) {
        throw explain(error, location.path);
      }
    };
    return { ...planned, perform, release };
  } catch (error) {
    release();
    throw explain(error, location.path);
  }
}

export const notFound = (path: string, { host: { project } }: Call): MwkError =>
  new MwkError("not_found", `${shownPath(path, project)} does not exist.${tmpHint(path, project)}`);
