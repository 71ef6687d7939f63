import type { Host, PluginInfo } from "../../../capabilities/host.ts";
import { CAPABILITIES, type CapabilityName } from "../../../capabilities/names.ts";
import { refuse } from "./files.ts";
import { capabilityWords } from "./words.ts";

export function findPlugin(host: Host, name: string): PluginInfo {
  const plugin = host.plugins().find(({ manifest }) => manifest.name === name);
  return plugin ?? refuse(`There is no plugin "${name}". "mwk plugin list" shows them.`);
}

export function capabilityNamed(name: string | undefined): CapabilityName | undefined {
  if (name === undefined || Object.hasOwn(CAPABILITIES, name)) return name as CapabilityName | undefined;
  return refuse(`There is no capability "${name}". Use one of: ${Object.keys(CAPABILITIES).join(", ")}.`);
}

export const requestedBy = ({ manifest }: PluginInfo) => Object.keys(manifest.capabilities) as CapabilityName[];

/** One table row for each capability that the plugin asks for, with what it holds of it in this project. */
export function holdings(host: Host, plugin: PluginInfo): string[][] {
  const { name } = plugin.manifest;
  const { grants, off } = host.settings.decisions;
  return requestedBy(plugin).map((capability) => {
    const scopes = host.scopes(plugin, capability);
    const state = scopes ? "granted" : off?.includes(name) || grants[name]?.[capability] === false ? "revoked" : "off";
    return [
      name,
      capability,
      state,
      capabilityWords(capability, scopes ?? [plugin.manifest.capabilities[capability] ?? {}]),
    ];
  });
}
