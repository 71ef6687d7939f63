// Grants and stored data are kept by project and plugin name, so they have to follow what that name means.
import { readdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Decisions, Project } from "../../../capabilities/host.ts";
import type { Manifest } from "../../../capabilities/manifest.ts";
import type { CapabilityName } from "../../../capabilities/names.ts";
import { storageFolder } from "../../../capabilities/storage/folder.ts";
import { LiveSettings } from "../../settings.ts";

function everyProject(project: Project): Project[] {
  const folder = dirname(project.state);
  const entries = statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder, { withFileTypes: true }) : [];
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => ({ ...project, state: join(folder, name) }));
}

function changeGrants(project: Project, plugin: string, change: (grants: Decisions["grants"]) => void): void {
  const settings = new LiveSettings(project, { change() {}, broken() {} });
  if (Object.hasOwn(settings.decisions.grants, plugin)) settings.decide(({ grants }) => change(grants));
}

/** A later plugin of the same name inherits nothing. */
export function forgetEverywhere(project: Project, plugin: string): void {
  for (const each of everyProject(project)) {
    changeGrants(each, plugin, (grants) => delete grants[plugin]);
    rmSync(storageFolder(each, plugin), { recursive: true, force: true });
  }
}

/** Where the person has revoked everything, an update does not bring the plugin back under new capabilities. */
export function keepRevoked(project: Project, before: Manifest, after: Manifest): void {
  const requested = ({ capabilities }: Manifest) => Object.keys(capabilities) as CapabilityName[];
  for (const each of everyProject(project))
    changeGrants(each, before.name, ({ [before.name]: grant = {} }) => {
      if (requested(before).every((capability) => grant[capability] === false))
        for (const capability of requested(after)) grant[capability] = false;
    });
}
