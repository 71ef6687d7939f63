// The servers' tools as the model meets them, taken from the pins without starting anything.
import type { Ban } from "../contract.ts";
import type { Host } from "../host.ts";
import { definitionsOf, type Server } from "./definitions.ts";
import { type Pins, pinsOf } from "./pins.ts";

/** mwk's own two tools for a server. No alias of a server's tool begins with `mwk_`. */
export const START = "mwk_start";
export const RESOURCES = "mwk_resources";

export interface McpTool {
  server: Server;
  /** The server's name for it. */
  name: string;
  alias: string;
  description: string;
  parameters: Record<string, unknown>;
  /** By the person's word, never the server's. */
  readOnly: boolean;
  isOwn?: boolean;
  off?: string;
}

export const prefixOf = (server: Server): string => `mcp__${server.name}__`;

function isMarked({ definition: { readOnly } }: Server, ...names: string[]): boolean {
  return Array.isArray(readOnly) ? names.some((name) => readOnly.includes(name)) : readOnly === true;
}

function ownTool(server: Server, name: typeof START | typeof RESOURCES): McpTool {
  const description =
    name === START
      ? `Start the ${server.name} MCP server and list its tools.`
      : `List the resources of the ${server.name} MCP server, or read the one with this uri.`;
  const parameters = { type: "object", properties: name === START ? {} : { uri: { type: "string" } } };
  return { server, name, alias: prefixOf(server) + name, description, parameters, readOnly: true, isOwn: true };
}

export function pinnedTools(server: Server, { tools = [] }: Pins): McpTool[] {
  const awaited = `It has changed since it was pinned, and is off until the person approves that: mwk mcp start ${server.name}`;
  return tools.map(({ name, alias, pinned: { description, parameters = {} }, changed, absent }) => ({
    server,
    name,
    alias,
    description,
    parameters,
    readOnly: isMarked(server, name, alias),
    off: absent ?? (changed && awaited),
  }));
}

/** A server whose pins cannot be read offers nothing. Starting or listing it shows the cause. */
export function readablePins(host: Host, server: Server): Pins {
  try {
    return pinsOf(host, server);
  } catch {
    return { format: 1 };
  }
}

export function mcpTools(host: Host): McpTool[] {
  return [...definitionsOf(host).servers.values()].flatMap((server) => {
    const pins = readablePins(host, server);
    if (!pins.tools) return ownTool(server, START);
    return [...pinnedTools(server, pins), ...(pins.hasResources ? [ownTool(server, RESOURCES)] : [])];
  });
}

/** Any name under a known server is a tool until that server says otherwise: it may never have been started. */
export function findMcpTool(host: Host, alias: string): McpTool | undefined {
  const [, serverName, name] = /^mcp__(.+?)__(.+)$/.exec(alias) ?? [];
  const server = serverName && definitionsOf(host).servers.get(serverName);
  if (!server || !name) return undefined;
  if (name === START || name === RESOURCES) return ownTool(server, name);
  const pinned = pinnedTools(server, readablePins(host, server)).find((tool) => tool.alias === alias);
  const parameters = { type: "object" };
  return pinned ?? { server, name, alias, description: "", parameters, readOnly: isMarked(server, name, alias) };
}

/** A ban names `mcp__SERVER__TOOL`, `SERVER/TOOL`, or `TOOL` on every server. A last `*` stands for any ending. */
export function isForbidden(bans: readonly Ban[], server: string, name: string, alias: string): boolean {
  return bans.some(({ kind, value }) => {
    if (kind !== "mcp-tool") return false;
    const banned = value.trim().toLowerCase();
    return [alias, name, ...["__", "/", ":", "."].map((mark) => server + mark + name), `mcp__${server}__${name}`]
      .map((form) => form.toLowerCase())
      .some((form) => (banned.endsWith("*") ? form.startsWith(banned.slice(0, -1)) : form === banned));
  });
}

export const FORBIDDEN = "The person has forbidden it.";

/** Why the model does not get this tool, if it does not. */
export const whyOff = ({ server, name, alias, off }: McpTool, bans: readonly Ban[]): string | undefined =>
  isForbidden(bans, server.name, name, alias) ? FORBIDDEN : off;
