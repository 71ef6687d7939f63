import { readdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Project } from "../../../capabilities/host.ts";
import { storageFolder } from "../../../capabilities/storage/folder.ts";
import { LiveSettings } from "../../settings.ts";

function everyProject(project: Project): Project[] {
  const folder = dirname(project.state);
  const entries = statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder, { withFileTypes: true }) : [];
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => ({ ...project, state: join(folder, name) }));
}

/** Grants and stored data are kept by name, and a later plugin of the same name must inherit nothing. */
export function forgetEverywhere(project: Project, plugin: string): void {
  for (const each of everyProject(project)) {
    const settings = new LiveSettings(each, { change() {}, broken() {} });
    if (Object.hasOwn(settings.decisions.grants, plugin))
      settings.decide((decisions) => {
        delete decisions.grants[plugin];
        decisions.off = decisions.off?.filter((name) => name !== plugin);
      });
    rmSync(storageFolder(each, plugin), { recursive: true, force: true });
  }
}
