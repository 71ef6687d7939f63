import { readFileSync } from "node:fs";
import type { Scope } from "../capabilities/contract.ts";
import type { Decisions, PluginInfo } from "../capabilities/host.ts";
import type { Manifest } from "../capabilities/manifest.ts";
import type { CapabilityName } from "../capabilities/names.ts";
import { builtFile } from "../sandbox/paths.ts";
import { installedPlugins } from "./install/index.ts";

/** The build has validated these manifests. */
export function bundledPlugins(): PluginInfo[] {
  const manifests: Manifest[] = JSON.parse(readFileSync(builtFile("manifests.json"), "utf8"));
  return manifests.map((manifest) => ({ manifest }));
}

/** Bundled plugins come first, and keep their names. */
export function allPlugins(home: string): PluginInfo[] {
  const bundled = bundledPlugins();
  const taken = new Set(bundled.map(({ manifest }) => manifest.name));
  return [...bundled, ...installedPlugins(home).filter(({ manifest }) => !taken.has(manifest.name))];
}

export const declaredSecrets = (plugins: PluginInfo[]): string[] =>
  plugins.flatMap(({ manifest: { providers = [], secrets = [] } }) =>
    [...providers.flatMap(({ key }) => key ?? []), ...secrets].map(({ name }) => name),
  );

/** The manifest's request, narrowed by the person's grant for this project. */
export function grantedScopes(
  { manifest, installed }: PluginInfo,
  capability: CapabilityName,
  { grants, off }: Decisions,
): Scope[] | undefined {
  const requested = manifest.capabilities[capability];
  const granted = Object.hasOwn(grants, manifest.name) ? grants[manifest.name]?.[capability] : undefined;
  if (!requested || granted === false || off?.includes(manifest.name)) return undefined;
  if (granted) return [requested, granted];
  return installed && capability === "approve" ? undefined : [requested];
}
