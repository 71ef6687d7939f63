import { fail, type McpServerInfo } from "../sdk/index.ts";

/** The text of `/mcp`. With `only`, that server and all its tools; otherwise every server and its tools that are off. */
export function describeServers(
  servers: McpServerInfo[],
  stateOf: (name: string) => string | undefined,
  only?: string,
): string {
  const shown = servers.filter(({ name }) => !only || name === only);
  if (only && shown.length === 0) fail("not_found", `There is no MCP server "${only}". /mcp lists them.`);
  const lines = shown.flatMap(({ name, source, target, problem, tools }) => [
    `${name || source}: ${problem ?? stateOf(name) ?? "starts on first use"}`,
    ...(target ? [`  ${target}${tools ? ` (tools: ${tools.filter(({ off }) => !off).length})` : ""}`] : []),
    ...(tools ?? [])
      .filter(({ off }) => only || off)
      .map((tool) => `  ${tool.name}${tool.readOnly ? " (read-only)" : ""}${tool.off ? `: ${tool.off}` : ""}`),
  ]);
  return lines.join("\n") || "There are no MCP servers. Add one with: mwk mcp add NAME -- COMMAND";
}
