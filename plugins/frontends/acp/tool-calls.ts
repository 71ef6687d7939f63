import type { SessionUpdate, ToolKind } from "@agentclientprotocol/sdk";
import { fenced, inlineCode, toolText } from "./content.ts";

const KINDS = new Map<string, ToolKind>([
  ["read", "read"],
  ["write", "edit"],
  ["edit", "edit"],
  ["move", "move"],
  ["grep", "search"],
  ["glob", "search"],
  ["bash", "execute"],
  ["web_fetch", "fetch"],
  ["web_search", "fetch"],
]);

export function toolStart(id: string, name: string, args: Record<string, unknown>, cwd: string): SessionUpdate {
  const { command, pattern, path, url, query } = args;
  const subject = [command, pattern, path, url, query].find((value) => typeof value === "string");
  const kind = KINDS.get(name) ?? "other";
  const opens = (kind === "read" || kind === "edit") && typeof path === "string";
  return {
    sessionUpdate: "tool_call",
    toolCallId: id,
    title: [name.replace(/[^\w-]/g, "?"), subject && inlineCode(subject)].filter(Boolean).join(" "),
    kind,
    status: "in_progress",
    rawInput: args,
    ...(opens && { locations: [{ path: /^(\/|[a-z]:)/i.test(path) ? path : `${cwd}/${path}` }] }),
  };
}

export const toolProgress = (id: string, output: string): SessionUpdate => ({
  sessionUpdate: "tool_call_update",
  toolCallId: id,
  content: [toolText(fenced(output))],
});

export const toolEnd = (id: string, text: string, isError: boolean, diff?: string): SessionUpdate => ({
  sessionUpdate: "tool_call_update",
  toolCallId: id,
  status: isError ? "failed" : "completed",
  content: [toolText(diff ? fenced(diff, "diff") : fenced(text))],
});
