// The `mcpServers` files: which servers there are. Reading them starts nothing and trusts nothing.
import { statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { readText } from "../../sandbox/disk.ts";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import type { Host, Project } from "../host.ts";
import { parseJsonFile, validate } from "../validate.ts";

const MAX_SERVERS = 200;
const MAX_FILE_BYTES = 2 ** 20;

/** Made on demand: a project without servers should not pay for it. Other clients' fields are ignored. */
export function definitionSchema() {
  const text = z.optional(z.string().check(z.minLength(1)));
  const list = z.optional(z.array(z.string()));
  const values = z.optional(z.record(z.string(), z.coerce.string()));
  return z.object({
    type: text,
    command: text,
    args: z.optional(z.array(z.coerce.string())),
    env: values,
    url: text,
    headers: values,
    oauth: z.optional(
      z.object({
        clientId: text,
        clientSecret: text,
        scope: text,
        callbackPort: z.optional(z.int().check(z.gte(1), z.lte(65535))),
        grant: z.optional(z.enum(["authorization_code", "client_credentials"])),
      }),
    ),
    project: z.optional(z.enum(["none", "read", "write"])),
    hosts: list,
    read: list,
    readOnly: z.optional(z.union([z.boolean(), z.array(z.string())])),
    timeoutSeconds: z.optional(z.number().check(z.gte(1), z.lte(86_400))),
    disabled: z.optional(z.boolean()),
  });
}
export type Definition = z.infer<ReturnType<typeof definitionSchema>>;

export interface Server {
  name: string;
  /** Names its secrets and its home folder. Two projects' servers of one name share neither. */
  id: string;
  source: string;
  isEverywhere: boolean;
  definition: Definition;
}

/** In order of precedence, so that a repository cannot replace a server of the person's. */
export const definitionFiles = ({ state, home, root }: Project) => ({
  here: join(state, "mcp.json"),
  everywhere: join(home, "mcp.json"),
  project: join(root, ".mindweave", "mcp.json"),
  usual: join(root, ".mcp.json"),
});

/** Single underscores only, so that `mcp__SERVER__TOOL` can be read in one way. */
export const plainName = (name: string): string =>
  name
    .replace(/[^\w-]+|__+/g, "-")
    .slice(0, 32)
    .replace(/^[-_]+|[-_]+$/g, "");

export function serverOf(project: Project, name: string, source: string, definition: Definition): Server {
  const isEverywhere = source === definitionFiles(project).everywhere;
  const id = isEverywhere ? name : `${name}@${sha256(project.root).slice(0, 12)}`;
  return { name, id, source, isEverywhere, definition };
}

export function readEntries(path: string): Record<string, unknown> {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (!stat) return {};
  if (!stat.isFile() || stat.size > MAX_FILE_BYTES)
    throw new MwkError("config", `${path} must be a regular file of up to 1 MiB. Correct it.`);
  const schema = z.object({ mcpServers: z.record(z.string(), z.unknown()) });
  return parseJsonFile(schema, readText(path) ?? "", path).mcpServers;
}

/** Changes whenever the file does. Empty if there is none. */
export function stampOf(path: string): string {
  try {
    const stat = statSync(path, { throwIfNoEntry: false });
    return stat ? `${stat.ino} ${stat.size} ${stat.ctimeMs}` : "";
  } catch {
    return "";
  }
}

export interface Definitions {
  servers: Map<string, Server>;
  /** Files and entries that were left out. */
  faults: { name: string; source: string; problem: string }[];
}

function readDefinitions(project: Project): Definitions {
  const found: Definitions = { servers: new Map(), faults: [] };
  const schema = definitionSchema();
  const attempt = (name: string, source: string, read: () => void) => {
    try {
      read();
    } catch (error) {
      found.faults.push({ name, source, problem: toFailure(error).message });
    }
  };
  const add = (name: string, source: string, entry: unknown) => {
    const definition = validate(schema, entry, `${source} needs correcting`);
    const first = found.servers.get(name);
    if (definition.disabled) return;
    if (!name) throw new Error("Give it a name with letters or digits in it.");
    if (first) throw new Error(`It is left out, because ${first.source} has a server of that name.`);
    if (!definition.command === !definition.url) throw new Error('Give it either a "command" or a "url".');
    if (definition.type === "sse") throw new Error("HTTP+SSE is not spoken. Use the server's Streamable HTTP URL.");
    if (found.servers.size >= MAX_SERVERS) throw new Error(`At most ${MAX_SERVERS} servers are read. Remove some.`);
    found.servers.set(name, serverOf(project, name, source, definition));
  };
  for (const source of new Set(Object.values(definitionFiles(project))))
    attempt("", source, () => {
      for (const [name, entry] of Object.entries(readEntries(source)))
        attempt(plainName(name), source, () => add(plainName(name), source, entry));
    });
  return found;
}

const createCache = () => ({ stamp: "", found: { servers: new Map(), faults: [] } as Definitions });

export function definitionsOf(host: Host): Definitions {
  const cache = host.resources.use(createCache);
  const stamp = Object.values(definitionFiles(host.project)).map(stampOf).join("");
  if (stamp !== cache.stamp) Object.assign(cache, { stamp, found: readDefinitions(host.project) });
  return cache.found;
}

export function findServer(host: Host, name: string): Server {
  const { servers, faults } = definitionsOf(host);
  const server = servers.get(name);
  if (server) return server;
  const problem = faults.find((fault) => fault.name === name)?.problem ?? '"mwk mcp list" shows the servers.';
  throw new MwkError("config", `There is no usable MCP server "${name}". ${problem}`);
}
