// A bundle of its own, so that the protocols' SDKs cost the other subcommands nothing.
import type { Project } from "../../../capabilities/host.ts";
import type { Mode } from "../../../capabilities/names.ts";
import { a2aRoutes } from "./a2a.ts";
import { Backend, type OfferedFlow } from "./backend.ts";
import { listen } from "./http.ts";
import { mcpRoute, serveStdio } from "./mcp-transports.ts";
import { isAuthorized, tokenOf } from "./token.ts";

export interface ServeOptions {
  project: Project;
  mode?: Mode;
  /** Without a port it speaks MCP on standard input and output. */
  port?: number;
  flows(): OfferedFlow[];
  onListening(url: string): void;
}

export async function serve({ project, mode, port, flows, onListening }: ServeOptions): Promise<void> {
  const backend = new Backend(project, mode, flows);
  await backend.connect();
  if (port === undefined) return serveStdio(backend);
  tokenOf(project);
  const routes = new Map([["/mcp", mcpRoute(backend)], ...a2aRoutes(backend)]);
  onListening(`http://127.0.0.1:${await listen(port, routes, (header) => isAuthorized(project, header))}`);
  await new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve));
}
