// One MCP connection. Its calls of guarded tools share a session, and so a shell and what has been read.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import {
  CallToolRequestSchema,
  type CallToolResult,
  ErrorCode,
  ListToolsRequestSchema,
  McpError,
  type Tool,
} from "@modelcontextprotocol/sdk/types.js";
import type { Part, SessionEvent, ToolInfo } from "../../../capabilities/contract.ts";
import { toFailure } from "../../../sandbox/errors.ts";
import { VERSION } from "../flags.ts";
import { type Backend, describeApproval } from "./backend.ts";
import { type Caller, ownTools } from "./mcp-tools.ts";

/** Clients that extend their time limit on progress then wait as long as a person takes. */
const HEARTBEAT_MS = 10_000;
const INSTRUCTIONS =
  "These tools work in one project, inside mwk's sandbox and guard. A call that needs approval waits until the " +
  "person answers in their own terminal; mwk_status shows what is pending. No tool can approve.";

const describeTool = ({ name, description, parameters, readOnly }: ToolInfo): Tool => ({
  name,
  description,
  inputSchema: { ...parameters, type: "object" },
  annotations: { readOnlyHint: readOnly },
});

const contentOf = (part: Part): CallToolResult["content"][number] =>
  part.type === "text" ? part : { type: "image", mimeType: part.mediaType, data: part.data };

function wordsFor(event: SessionEvent): string | undefined {
  if (event.type === "approval_pending") return describeApproval(event);
  if (event.type === "notice") return event.text;
  if (event.type === "tool_start") return `Running ${event.name}`;
  return event.type === "tool_end" ? `Finished ${event.name}` : undefined;
}

export function createMcpServer(backend: Backend): Server {
  const server = new Server(
    { name: "mwk", version: VERSION },
    { capabilities: { tools: {}, logging: {} }, instructions: INSTRUCTIONS },
  );
  const closed = new AbortController();
  server.onclose = () => closed.abort();

  let held: Promise<string> | undefined;
  function session(): Promise<string> {
    const forget = () => {
      held = undefined;
    };
    if (held) return held;
    held = backend.open().then(({ id }) => id);
    held.then((id) => backend.call("hold", { id }, { signal: closed.signal })).then(forget, forget);
    return held;
  }

  let known = new Set<string>();
  async function guardedTools(): Promise<ToolInfo[]> {
    const tools = await backend.call("tools", { id: await session() });
    known = new Set(tools.map(({ name }) => name));
    return tools;
  }

  async function callTool(name: string, args: Record<string, unknown>, caller: Caller): Promise<CallToolResult> {
    const own = name.startsWith("mwk_") && ownTools(backend).find((tool) => tool.name === name);
    if (own) return own.run(args, caller);
    if (!known.has(name)) await guardedTools();
    if (!known.has(name)) throw new McpError(ErrorCode.InvalidParams, `There is no tool "${name.slice(0, 100)}".`);
    const options = { signal: caller.signal, onEvent: (events: SessionEvent[]) => events.forEach(caller.report) };
    const { content, isError } = await backend.call("tool", { id: await session(), name, args }, options);
    return { content: content.map(contentOf), isError };
  }

  server.setRequestHandler(ListToolsRequestSchema, async () => {
    const [guarded, own] = [await guardedTools(), ownTools(backend)];
    const others = guarded.filter(({ name }) => !own.some((tool) => tool.name === name));
    return { tools: [...own.map(({ run: _, ...tool }) => tool), ...others.map(describeTool)] };
  });

  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal, sendNotification, sessionId }) => {
    const progressToken = params._meta?.progressToken;
    let [progress, message] = [0, "Working"];
    const announce = () => {
      if (progressToken === undefined) return;
      const notice = { progressToken, progress: ++progress, message };
      sendNotification({ method: "notifications/progress", params: notice }).catch(() => {});
    };
    const report = (event: SessionEvent) => {
      const words = wordsFor(event);
      if (!words) return;
      message = words;
      announce();
      if (event.type === "approval_pending" || event.type === "notice")
        server.sendLoggingMessage({ level: "notice", data: words }, sessionId).catch(() => {});
    };
    const heartbeat = setInterval(announce, HEARTBEAT_MS);
    try {
      return await callTool(params.name, params.arguments ?? {}, { signal, report });
    } catch (error) {
      if (error instanceof McpError) throw error;
      return { content: [{ type: "text", text: toFailure(error).message }], isError: true };
    } finally {
      clearInterval(heartbeat);
    }
  });
  return server;
}
