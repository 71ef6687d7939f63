// What each operator is given. The plan shows this, its hash covers it, and a step runs under it.
import { dirname, extname, posix, resolve } from "node:path";
import { findProgram } from "../../sandbox/bubblewrap/programs.ts";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import type { Call } from "../host.ts";
import { type Launch, launchOf } from "../mcp/launch.ts";
import { chosenModel, findModel } from "../model/providers.ts";
import type { CapabilityName } from "../names.ts";
import { findTool } from "../tools/catalog.ts";
import type { FlowSpec, NodeSpec, SpecOf } from "./spec.ts";
import { digestOf } from "./store.ts";
import { fillText } from "./template.ts";

const INTERPRETERS: Record<string, string> = {
  ...{ ".js": "node", ".mjs": "node", ".cjs": "node", ".py": "python3", ".sh": "bash" },
  ...{ ".rb": "ruby", ".pl": "perl", ".php": "php", ".lua": "lua", ".r": "Rscript" },
};
const SHEBANG = /^#!\s*(?:\S*\/env\s+(?:-S\s+)?)?(\S.*)/;

export interface Grant {
  capabilities: CapabilityName[];
  domains: string[];
  /** The hosts of an MCP server, which its own profile holds it to. */
  serverHosts?: string[];
  paths?: string[];
  tools?: string[];
  model?: string;
  /** A script's command line, and the hash of each of its files. */
  argv?: string[];
  files?: Record<string, string>;
  /** By tool, its plugin's version or pinned hash. */
  providedBy?: Record<string, string>;
}

/** A mistake in one field of a node. */
export class FieldError extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
}

/** Reads a file as a tool would: through the guard, and redacted. */
export async function readWhole(
  call: Call,
  path: string,
): Promise<{ path: string; bytes: Uint8Array; isRedacted: boolean }> {
  const file = await call.borrow("files.read", (reader) => reader.call("files.read", { path }));
  if (file.entries) throw new MwkError("config", `${path} is a folder. Name a file.`);
  return { path: file.path, bytes: file.bytes, isRedacted: sha256(file.bytes) !== file.hash };
}

/** A reference in a path stands for part of one name, unless the node lists its `paths`. */
function pathsOf({ path, paths }: SpecOf<"read" | "write">): string[] {
  if (paths) return paths;
  const marked = posix.normalize(fillText(path, () => "\0"));
  if (/^(\/|~|\.\.(\/|$))/.test(marked))
    throw new FieldError("path", "It lies outside the project. Write it from the project's top folder.");
  if (marked === "\0")
    throw new FieldError("path", "It could be any file. List the globs that it may match under paths.");
  return [marked.replace(/[*?[\]{}()!+@|]/g, "\\$&").replace(/\0+/g, "*")];
}

/** A call to an MCP server can do all that the server's own approved profile allows. */
function serverNeeds({ url, program }: Launch, isReadOnly: boolean): CapabilityName[] {
  const { project = "none", hosts = [] } = program?.profile ?? {};
  const needs: CapabilityName[] = ["servers", "lease", "person"];
  if (url || hosts.length > 0) needs.push("network");
  if (project !== "none") needs.push("files.read");
  if (project === "write" || !isReadOnly) needs.push("files.write");
  return needs;
}

export class Granter {
  /** The scripts' bytes by hash: these are what run, whatever happens to the files. */
  readonly pinned = new Map<string, Uint8Array>();
  private readonly hashes = new Map<string, string>();
  private readonly programs = new Set<string>();

  constructor(
    private readonly call: Call,
    private readonly flow: FlowSpec,
    private readonly file: string,
  ) {}

  async grant(node: NodeSpec): Promise<Grant> {
    switch (node.use) {
      case "read":
        return { capabilities: ["files.read"], domains: [], paths: pathsOf(node) };
      case "write":
        return { capabilities: ["files.read", "files.write"], domains: [], paths: pathsOf(node) };
      case "glob":
        return { capabilities: ["files.read"], domains: [] };
      case "http":
        return this.http(node);
      case "code":
        return this.code(node);
      case "model":
        return { capabilities: ["model", "provider"], domains: [], model: await this.model(node) };
      case "tool": {
        const grant = this.tools("tool", [node.tool], node.domains);
        if (grant.capabilities.some((one) => /^(commands|model|agents)/.test(one)))
          throw new FieldError("tool", `${node.tool} runs commands or a model. Use a code, model or agent node.`);
        return grant;
      }
      case "agent": {
        const grant = this.tools("tools", node.tools, node.domains);
        if (node.paths && grant.capabilities.includes("commands"))
          throw new FieldError("paths", "A shell cannot be held to some paths. Leave out paths, or the shell.");
        if (grant.serverHosts)
          throw new FieldError(
            "tools",
            "An MCP server that uses the network cannot be held to an agent's domains. Call it in a tool node.",
          );
        const own: CapabilityName[] = ["agents", "conversation", "model", "provider", "person", "files.read"];
        const capabilities = [...new Set([...own, ...grant.capabilities])];
        return { ...grant, capabilities, paths: node.paths, model: await this.model(node) };
      }
    }
  }

  private http({ url, secret, domains = this.flow.domains ?? [] }: SpecOf<"http">): Grant {
    if (secret !== undefined && !Object.hasOwn(this.flow.secrets, secret))
      throw new FieldError("secret", `There is no secret ${secret}. Declare it under secrets.`);
    if (domains.length === 0) throw new FieldError("url", "The flow may reach no host. List it under domains.");
    if (!/^(https?:\/\/|\$\{\{)/i.test(url)) throw new FieldError("url", "Start it with https:// or a reference.");
    return { capabilities: ["network"], domains };
  }

  private async model({ model = this.flow.model ?? chosenModel(this.call) }: SpecOf<"model" | "agent">) {
    const found = await findModel(this.call, model).catch((error) => {
      throw new FieldError("model", toFailure(error).message);
    });
    return found.model.id;
  }

  private tools(field: string, tools: string[], domains: string[] = []): Grant {
    const { host } = this.call;
    const capabilities = new Set<CapabilityName>(["tools"]);
    const providedBy: Record<string, string> = {};
    let serverHosts: string[] | undefined;
    for (const name of tools) {
      const tool = findTool(host, name);
      if (!tool)
        throw new FieldError(field, `There is no tool "${name}". Correct it, or add its plugin or MCP server.`);
      const { plugin, description, parameters, bundled, needs, mcp } = tool;
      const launch = mcp && launchOf(host, mcp.server);
      const digest = digestOf([plugin.installed?.hash, launch?.fingerprint, description, parameters]);
      providedBy[name] = `${plugin.manifest.name} ${plugin.manifest.version}${bundled ? "" : `, digest ${digest}`}`;
      for (const capability of [...needs, ...(mcp && launch ? serverNeeds(launch, mcp.readOnly) : [])])
        capabilities.add(capability);
      const hosts = launch?.url ? [launch.url.origin] : launch?.program?.profile.hosts;
      if (hosts?.length) serverHosts = hosts;
    }
    return { capabilities: [...capabilities], domains, tools, providedBy, serverHosts };
  }

  private async code(node: SpecOf<"code">): Promise<Grant> {
    const { script, run, project, domains = [] } = node;
    if ((script === undefined) === (run === undefined))
      throw new FieldError("script", "A code node has either script, a file, or run, its text.");
    if (node.deterministic && (project !== "none" || domains.length > 0))
      throw new FieldError("deterministic", "A node that can see the project or the network is not deterministic.");
    const files = new Map<string, string>();
    for (const [field, names] of [
      ["script", script ? [script] : []],
      ["files", node.files ?? []],
    ] as const)
      for (const name of names) files.set(posix.normalize(name), await this.pin(field, name));
    const main = script ? posix.normalize(script) : "run";
    if (run) files.set(main, this.keep(new TextEncoder().encode(run)));
    const start = new TextDecoder().decode(this.pinned.get(files.get(main) ?? "")?.subarray(0, 200));
    const guess = SHEBANG.exec(start)?.[1] ?? (run ? "bash -e" : INTERPRETERS[extname(main).toLowerCase()]);
    const words = node.interpreter ?? guess;
    if (!words) throw new FieldError("script", `Its language is unknown. Add a #! line, or name an interpreter.`);
    const argv = [...(typeof words === "string" ? words.trim().split(/\s+/) : words), `/code/${main}`];
    this.requireProgram(argv[0] ?? "");
    const access = { none: [], read: ["files.read"], write: ["files.read", "files.write"] } as const;
    const capabilities: CapabilityName[] = [
      "servers",
      ...access[project],
      ...(domains.length ? (["network"] as const) : []),
    ];
    return { capabilities, domains, argv, files: Object.fromEntries(files) };
  }

  /** One inside the project would be code that the plan does not pin. */
  private requireProgram(program: string): void {
    if (this.programs.has(program)) return;
    const { env, project } = this.call.host;
    const path = program.includes("/") ? dirname(program) : env.PATH;
    if (!findProgram(posix.basename(program), { path, writable: project.writable }))
      throw new FieldError(
        "interpreter",
        `There is no program ${program} outside the project. Install it, or name another.`,
      );
    this.programs.add(program);
  }

  private async pin(field: string, name: string): Promise<string> {
    if (/^(\/|\.\.(\/|$))/.test(posix.normalize(name)))
      throw new FieldError(field, `${name} is outside the flow's folder. Move it there.`);
    const known = this.hashes.get(name);
    if (known) return known;
    const { bytes, isRedacted } = await readWhole(this.call, resolve(dirname(this.file), name)).catch((error) => {
      throw new FieldError(field, `${toFailure(error).message} A script's path starts at the flow's folder.`);
    });
    if (isRedacted) throw new FieldError(field, `${name} holds a credential. Take it out.`);
    this.hashes.set(name, this.keep(bytes));
    return sha256(bytes);
  }

  private keep(bytes: Uint8Array): string {
    this.pinned.set(sha256(bytes), bytes);
    return sha256(bytes);
  }
}
