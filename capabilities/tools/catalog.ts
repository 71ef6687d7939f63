import type { ToolInfo } from "../contract.ts";
import type { Call, Host, PluginInfo } from "../host.ts";
import type { ToolManifest } from "../manifest.ts";
import { CAPABILITIES, type CapabilityName } from "../names.ts";

export interface Tool extends ToolManifest {
  plugin: PluginInfo;
  needs: CapabilityName[];
  /** Its schema and words are the project's own, and the build has compiled its schema. */
  bundled: boolean;
}

/** Every tool by name. Of two with the same name, the first plugin's stands. */
function createCatalog(host: Host): Map<string, Tool> {
  const tools = new Map<string, Tool>();
  for (const plugin of host.plugins()) {
    const requested = Object.keys(plugin.manifest.capabilities) as CapabilityName[];
    for (const tool of plugin.manifest.tools ?? []) {
      const needs = (tool.needs ?? requested).filter((capability) => capability !== "approve");
      if (!tools.has(tool.name)) tools.set(tool.name, { ...tool, plugin, needs, bundled: !plugin.installed });
    }
  }
  return tools;
}

export const catalogOf = (host: Host): ReadonlyMap<string, Tool> => host.resources.use(createCatalog);

const mutates = (tool: Tool) => tool.needs.some((capability) => CAPABILITIES[capability].mutates);

/** Why this caller cannot use the tool now, if it cannot. */
export function withheld(tool: Tool, { host, session, ceilings }: Call): string | undefined {
  const mode = ceilings.some(({ readOnly }) => readOnly) ? "architect" : session.mode;
  if (mode === "architect" && mutates(tool))
    return session.mode === mode ? "Nothing may change in architect mode." : "This task is read-only.";
  if (tool.modes && !tool.modes.includes(mode)) return `It is not offered in ${mode} mode.`;
  const { name } = tool.plugin.manifest;
  if (host.settings.decisions.off?.includes(name)) return `The person has revoked the ${name} plugin.`;
  const lost = tool.needs.find((capability) => !host.scopes(tool.plugin, capability));
  if (lost) return `The person has revoked "${lost}" from the ${name} plugin.`;
  const barred = ceilings.some(
    ({ tools, without }) => tools?.includes(tool.name) === false || without?.some((one) => tool.needs.includes(one)),
  );
  return barred ? "It is outside this task's grant." : undefined;
}

export function offeredTools(call: Call): ToolInfo[] {
  return [...catalogOf(call.host).values()]
    .filter((tool) => !withheld(tool, call))
    .map((tool) => ({
      name: tool.name,
      description: tool.description,
      parameters: tool.parameters,
      plugin: tool.plugin.manifest.name,
      readOnly: !mutates(tool),
      deferred: tool.deferred ?? false,
    }));
}
