import type { ToolInfo } from "../contract.ts";
import type { Call, Host, PluginInfo } from "../host.ts";
import type { ToolManifest } from "../manifest.ts";
import { definitionsOf } from "../mcp/definitions.ts";
import { hasChanges } from "../mcp/pins.ts";
import { FORBIDDEN, findMcpTool, isForbidden, type McpTool, mcpTools, readablePins } from "../mcp/tools.ts";
import { CAPABILITIES, type CapabilityName } from "../names.ts";

export interface Tool extends ToolManifest {
  plugin: PluginInfo;
  needs: CapabilityName[];
  /** Its schema and words are the project's own, and the build has compiled its schema. */
  bundled: boolean;
  /** An MCP server's tool, whose arguments and pin are checked once its server has answered. */
  mcp?: McpTool;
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

function fromServers(host: Host, tools: McpTool[]): Tool[] {
  const plugin = host.plugins().find(({ manifest }) => manifest.name === "mcp");
  if (!plugin) return [];
  const needs: CapabilityName[] = ["mcp"];
  return tools.map((mcp) => {
    const { alias: name, description, parameters } = mcp;
    return { name, description, parameters, plugin, needs, bundled: false, deferred: true, mcp };
  });
}

export function findTool(host: Host, name: string): Tool | undefined {
  const mcp = findMcpTool(host, name);
  return mcp ? fromServers(host, [mcp])[0] : catalogOf(host).get(name);
}

/** Before the model's next step: what to tell or ask the person about the MCP servers. */
export async function reviewChangedTools(call: Call): Promise<void> {
  const { host, session, context } = call;
  const { servers, faults } = definitionsOf(host);
  if (context.agent) return;
  for (const fault of faults) {
    const text = host.redactor.text(`MCP${fault.name && ` server ${fault.name}`}: ${fault.problem}`);
    const told = session.resources.use(createTold);
    if (!told.has(text)) session.publish({ type: "notice", level: "warning", text });
    told.add(text);
  }
  for (const server of servers.values()) {
    if (!hasChanges(readablePins(host, server))) continue;
    const { reviewOnce } = await import("../mcp/review.ts");
    await call.borrow("mcp", (borrowed) => reviewOnce(borrowed, server));
  }
}

const createTold = () => new Set<string>();

const mutates = (tool: Tool) =>
  tool.mcp ? !tool.mcp.readOnly : tool.needs.some((capability) => CAPABILITIES[capability].mutates);

/** Why this caller cannot use the tool now, if it cannot. */
export function withheld(
  tool: Tool,
  { host, session, ceilings }: Call,
  bans = session.policy().bans,
): string | undefined {
  const { mcp } = tool;
  if (mcp && isForbidden(bans, mcp.server.name, mcp.name, mcp.alias)) return FORBIDDEN;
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

export function offeredTools(call: Call, loaded?: string[]): ToolInfo[] {
  const unloaded = {};
  const { bans } = call.session.policy();
  const served = mcpTools(call.host).filter(({ off }) => !off);
  return [...catalogOf(call.host).values(), ...fromServers(call.host, served)]
    .filter((tool) => !withheld(tool, call, bans))
    .map((tool) => ({
      name: tool.name,
      description: tool.description,
      parameters: tool.deferred && loaded?.includes(tool.name) === false ? unloaded : tool.parameters,
      plugin: tool.plugin.manifest.name,
      readOnly: !mutates(tool),
      deferred: tool.deferred ?? false,
    }));
}
