// Rarely used tools stay out of the prompt until the model looks for them.
import type { ToolInfo, ToolSpec } from "../sdk/index.ts";

export const FIND_TOOLS = "find_tools";
const MAX_LISTED_CHARACTERS = 600;
const MAX_FOUND = 6;

export function findToolsSpec(deferred: ToolInfo[]): ToolSpec {
  // An MCP server stands for all of its tools.
  const names = [...new Set(deferred.map(({ name }) => name.replace(/^(mcp__.+?__).+/, "$1*")))];
  let length = 0;
  const listed = names.filter((name) => {
    length += name.length + 2;
    return length <= MAX_LISTED_CHARACTERS;
  });
  const more = listed.length < names.length ? ` and ${names.length - listed.length} more` : "";
  return {
    name: FIND_TOOLS,
    description: `Load more tools by name or keyword: ${listed.join(", ")}${more}.`,
    parameters: { type: "object", properties: { query: { type: "string" } }, required: ["query"] },
  };
}

/** The tools that `query` names, or else those whose name and description share most of its words. */
export function findTools(deferred: ToolInfo[], query: string): ToolInfo[] {
  const asked = query.toLowerCase().split(/[^\w-]+/);
  const named = deferred.filter(({ name }) => asked.includes(name.toLowerCase()));
  if (named.length > 0) return named;
  const words = query.toLowerCase().match(/[\p{L}\p{N}]{2,}/gu) ?? [];
  const hits = (text: string) => words.filter((word) => text.toLowerCase().includes(word)).length;
  return deferred
    .map((tool) => ({ tool, score: 3 * hits(tool.name) + hits(tool.description) }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, MAX_FOUND)
    .map(({ tool }) => tool);
}
