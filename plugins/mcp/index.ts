import { type Context, definePlugin, fail, type McpConnect, type McpRequest } from "../sdk/index.ts";
import type { Connection } from "./connection.ts";
import { describeServers } from "./status.ts";

/** The last connection of each session to each server, open or not. */
const connections = new Map<string, Connection>();
const keyOf = ({ session, server }: { session: string; server: string }) => `${session} ${server}`;

async function connect(target: McpConnect, context: Context): Promise<void> {
  // The protocol library is large, and listing commands does not need it.
  const { Connection } = await import("./connection.ts");
  const known = connections.get(keyOf(target));
  if (known?.serves(target)) return known.refresh(context.signal);
  const connection = new Connection(target, context, known);
  connections.set(keyOf(target), connection);
  await connection.opened(context.signal);
}

async function manage(input: string, session: string, context: Context): Promise<string> {
  const [first, second] = input.trim().split(/\s+/);
  const isStarting = second !== undefined && (first === "start" || first === "restart");
  if (second !== undefined && !isStarting) fail("invalid", "Use /mcp, /mcp NAME or /mcp restart NAME.");
  if (isStarting) {
    await connections.get(keyOf({ session, server: second }))?.close();
    await context.call("mcp.start", { server: second });
  }
  const stateOf = (server: string) => connections.get(keyOf({ session, server }))?.state;
  return describeServers(await context.call("mcp.list", {}), stateOf, second ?? first);
}

export default definePlugin({
  methods: {
    // Both go back to the kernel, which decides and then calls `connect` and `request`.
    tool: ({ name, args }: { name: string; args: Record<string, unknown> }, context: Context<string>) =>
      context.call("mcp.call", { name, args }, { onEvent: context.emit }),
    command: async (args: { name: string; input: string; conversation: string }, context) =>
      args.name === "mcp"
        ? { text: await manage(args.input, args.conversation.trim(), context) }
        : { prompt: await context.call("mcp.prompt", { name: args.name, input: args.input }) },
    findCommands: (_, context) => context.call("mcp.prompts", {}).catch(() => []),
    connect,
    request: (request: McpRequest, context: Context<string>) =>
      (connections.get(keyOf(request)) ?? fail("failed", `${request.server} is not connected.`)).request(
        request,
        context,
      ),
  },
});
