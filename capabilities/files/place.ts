// The facts about a path that the rules weigh.
import { lstatSync, type Stats } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import { isInside } from "../../sandbox/paths.ts";
import { classify } from "../../sandbox/secrets/classify.ts";
import type { Call, Host } from "../host.ts";
import type { Plan } from "../operation.ts";
import { workspaceOf } from "../workspace.ts";
import { absolutePath, explain, isSameFile, type Location, locate } from "./pin.ts";
import { type Place, shownPath, tmpHint } from "./rules.ts";

export const pathSchema = z.string().check(z.maxLength(4096), z.regex(/^[^\0]+$/, "must not be empty or hold NUL"));

/** What `path` is by its name, and by what the workspace has found out about it and the folders above it. */
export function kindsAt(host: Host, path: string): Place["kinds"] {
  const special = workspaceOf(host).special();
  const kinds = [classify(path)];
  for (let at = path; at !== dirname(at); at = dirname(at)) kinds.push(special.get(at)?.kind);
  return kinds.filter((kind) => kind !== undefined);
}

/** A hard link is the same file under another name, and so of the same kind. */
function kindsOfOtherNames(host: Host, stats: Stats): Place["kinds"] {
  if (!stats.isFile() || stats.nlink < 2) return [];
  return [...workspaceOf(host).special()]
    .filter(([path, { isDirectory }]) => !isDirectory && isSameFile(stats, lstatSync(path, { throwIfNoEntry: false })))
    .map(([, { kind }]) => kind);
}

/** The workspace must be in sync. */
export function placeOf(host: Host, named: string, { path, pin, missing }: Location): Place {
  const { stats } = pin;
  const kinds = [...kindsAt(host, path), ...(named === path ? [] : kindsAt(host, named))];
  if (!missing.length) kinds.push(...kindsOfOtherNames(host, stats));
  const shared = host.settings.user.sandbox?.read?.some((folder) => isInside(absolutePath(folder, host.project), path));
  return {
    path,
    type: missing.length ? "missing" : stats.isFile() ? "file" : stats.isDirectory() ? "folder" : "other",
    kinds: [...new Set(kinds)].sort(),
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
