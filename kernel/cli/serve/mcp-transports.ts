import { randomUUID } from "node:crypto";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { isInitializeRequest } from "@modelcontextprotocol/sdk/types.js";
import type { Backend } from "./backend.ts";
import { Refusal, type Route } from "./http.ts";
import { createMcpServer } from "./mcp.ts";

const MAX_SESSIONS = 32;
const IDLE_MS = 30 * 60_000;

interface Connection {
  transport: StreamableHTTPServerTransport;
  /** Requests and streams that are open now. */
  open: number;
  expiry: NodeJS.Timeout;
}

/** Returns when the client has gone. */
export async function serveStdio(backend: Backend): Promise<void> {
  const server = createMcpServer(backend);
  await server.connect(new StdioServerTransport());
  await new Promise((resolve) => {
    process.stdin.on("end", resolve).on("close", resolve);
    for (const name of ["SIGINT", "SIGTERM"]) process.on(name, resolve);
  });
  await server.close();
  // Lets the cancellation of the calls that were still open reach the daemon.
  await backend.list().catch(() => {});
}

export function mcpRoute(backend: Backend): Route {
  /** The one that was used longest ago comes first. */
  const connections = new Map<string, Connection>();

  async function connect(): Promise<Connection> {
    if (connections.size >= MAX_SESSIONS) {
      // Most clients go without saying so.
      const unused = [...connections.values()].find(({ open }) => open === 0);
      if (!unused) throw new Refusal(429, `At most ${MAX_SESSIONS} MCP sessions can be open. Close one.`);
      await unused.transport.close();
    }
    const id = randomUUID();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => id });
    const expiry = setTimeout(() => (connection.open > 0 ? expiry.refresh() : transport.close()), IDLE_MS);
    const connection: Connection = { transport, open: 0, expiry };
    transport.onclose = () => {
      clearTimeout(expiry);
      connections.delete(id);
    };
    connections.set(id, connection);
    await createMcpServer(backend).connect(transport);
    return connection;
  }

  function resume(id: string): Connection {
    const connection = connections.get(id);
    if (!connection) throw new Refusal(404, "That MCP session has ended. Initialize a new one.", {}, -32001);
    connections.delete(id);
    connections.set(id, connection);
    return connection;
  }

  return {
    methods: ["POST", "GET", "DELETE"],
    async handle({ request, response, body, signal }) {
      const id = request.headers["mcp-session-id"];
      if (!id && !isInitializeRequest(body)) throw new Refusal(400, "Send initialize first, and then Mcp-Session-Id.");
      const connection = id ? resume(String(id)) : await connect();
      if (signal.aborted) return;
      connection.open++;
      signal.addEventListener("abort", () => {
        connection.open--;
        connection.expiry.refresh();
      });
      await connection.transport.handleRequest(request, response, body);
    },
  };
}
