// All that start-up loads of installed plugins: one small file, and none of their code.
import { join } from "node:path";
import type { Host, PluginInfo } from "../../capabilities/host.ts";
import type { Manifest } from "../../capabilities/manifest.ts";
import { readText } from "../../sandbox/disk.ts";
import { MwkError } from "../../sandbox/errors.ts";
import type { Runner } from "../../sandbox/runner.ts";

/** What installed tools may add to every request. The model finds the rest by search. */
const PROMPT_BYTES = 750;

export interface Installed {
  /** As the kernel is to see it: its secrets are under the plugin's own prefix. */
  manifest: Manifest;
  /** Of the list of its files and their hashes. */
  hash: string;
  /** What `update` fetches again. */
  source: string;
}

export const indexFile = (home: string): string => join(home, "plugins", "index.json");
export const pinnedFolder = (home: string, name: string, hash: string): string => join(home, "plugins", name, hash);

export function readIndex(home: string): Installed[] {
  const file = indexFile(home);
  const text = readText(file);
  if (text === undefined) return [];
  let index: { format?: number; plugins?: Installed[] } | undefined;
  try {
    index = JSON.parse(text);
  } catch {
    // Reported below, like any other damage.
  }
  if (Number(index?.format) > 1) throw new MwkError("config", `${file} was written by a newer mwk. Upgrade mwk.`);
  const plugins = index?.plugins;
  if (Array.isArray(plugins) && plugins.every((plugin) => plugin?.manifest?.name && plugin.hash)) return plugins;
  throw new MwkError("config", `${file} is damaged. Delete it, then install your plugins again.`);
}

export function installedPlugins(home: string): PluginInfo[] {
  let room = PROMPT_BYTES;
  return readIndex(home).map(({ manifest, hash }) => {
    for (const tool of manifest.tools ?? []) {
      if (tool.deferred) continue;
      if (room > 0) room -= Buffer.byteLength(JSON.stringify([tool.name, tool.description, tool.parameters])) + 50;
      tool.deferred = room <= 0;
    }
    return { manifest, installed: { folder: pinnedFolder(home, manifest.name, hash), hash } };
  });
}

export async function startInstalled(host: Host, plugin: PluginInfo): Promise<Runner> {
  return (await import("./start.ts")).start(host, plugin);
}
