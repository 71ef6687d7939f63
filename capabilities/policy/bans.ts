import { existsSync, realpathSync } from "node:fs";
import { relative, resolve } from "node:path";
import { MwkError } from "../../sandbox/errors.ts";
import { isInside } from "../../sandbox/paths.ts";
import type { Ban } from "../contract.ts";
import { gitOf } from "../git/mirror.ts";
import type { Call, Host, Project } from "../host.ts";

export const sameBan = (a: Ban) => (b: Ban) => a.kind === b.kind && a.value === b.value;

/** A path is stored as its real one, from the project's root if it lies inside. */
function normalised({ root, cwd, userHome }: Project, { kind, value }: Ban): Ban {
  if (kind !== "path") return { kind, value };
  const typed = resolve(cwd, value.replace(/^~(?=$|\/)/, userHome));
  const path = existsSync(typed) ? realpathSync.native(typed) : typed;
  return { kind, value: isInside(root, path) ? relative(root, path) || "." : path };
}

export function existingBan({ settings, project }: Host, wanted: Ban): Ban {
  const ban = settings.bans.find(sameBan(wanted)) ?? settings.bans.find(sameBan(normalised(project, wanted)));
  if (ban) return { kind: ban.kind, value: ban.value };
  throw new MwkError("config", `The ${wanted.kind} ${wanted.value} is not forbidden. "mwk forbid list" shows what is.`);
}

export async function addBan(given: Ban, { host, session }: Call): Promise<{ warning?: string }> {
  const ban = normalised(host.project, given);
  const suspended = session.suspendedBans.findIndex(sameBan(ban));
  if (suspended >= 0) session.suspendedBans.splice(suspended, 1);
  host.settings.decide(({ bans }) => bans.some(sameBan(ban)) || bans.push(ban));
  if (ban.kind !== "path" || !(await gitOf(host).historyHolds(resolve(host.project.root, ban.value)))) return {};
  return { warning: `Git history holds a copy of ${ban.value}, and git commands can still show that copy.` };
}

export function removeBan(given: Ban, { host }: Call): void {
  const isIt = sameBan(existingBan(host, given));
  if (!host.settings.decisions.bans.some(isIt))
    throw new MwkError(
      "config",
      'That ban stands under "forbid" in a config file, or comes from a repository that holds this one. Remove it there.',
    );
  host.settings.decide((decisions) => Object.assign(decisions, { bans: decisions.bans.filter((ban) => !isIt(ban)) }));
}
