// Using a server: every way in passes the launch's approval, and a tool passes the guard and its pin as well.
import * as z from "zod/mini";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import type { ToolOutput } from "../contract.ts";
import type { Call, Session } from "../host.ts";
import { imageSchema } from "../model/schemas.ts";
import { deny, type Operation } from "../operation.ts";
import { checkArguments } from "../tools/arguments.ts";
import { frame } from "../tools/frame.ts";
import { validate } from "../validate.ts";
import { workspaceOf } from "../workspace.ts";
import type { McpConnect, McpRequest } from "./contract.ts";
import type { Server } from "./definitions.ts";
import { approveLaunch, reachesNetwork } from "./launch.ts";
import { offeredIn } from "./offer.ts";
import { type Prompt, pinsOf } from "./pins.ts";
import { PLUGIN } from "./secrets.ts";
import { FORBIDDEN, findMcpTool, isForbidden, type McpTool, pinnedTools, RESOURCES, whyOff } from "./tools.ts";

const TIMEOUT_SECONDS = 120;

const outputSchema = z.object({ data: z.string(), images: z.array(imageSchema), isError: z.optional(z.boolean()) });
const promptSchema = z.array(z.object({ text: z.string(), isResource: z.boolean() }));

function invoke(call: Call, method: string, args: McpConnect | McpRequest, onEvent?: (event: unknown) => unknown) {
  const plugin = call.host.plugins().find(({ manifest }) => manifest.name === PLUGIN);
  if (!plugin) throw new MwkError("config", "This build has no mcp plugin. Build mwk again.");
  return call.invoke(plugin, method, args, { onEvent });
}

const addressOf = ({ session }: Call, { name }: Server) => ({ session: session.id, server: name });

/** Where nothing may change, a server that could write is started with the project read-only. */
export async function connect(call: Call, server: Server): Promise<void> {
  const { fingerprint, url, program } = await approveLaunch(call, server);
  const mayChange = call.session.mode !== "architect" && !call.ceilings.some(({ readOnly }) => readOnly);
  await invoke(call, "connect", {
    ...addressOf(call, server),
    isRemote: url !== undefined,
    fingerprint,
    writes: mayChange && program?.profile.project === "write",
    timeoutSeconds: server.definition.timeoutSeconds ?? TIMEOUT_SECONDS,
  });
}

/** A remote server that has forgotten the session did nothing with the request, so it is safe to send again. */
async function connected<T>(call: Call, server: Server, work: () => Promise<T>): Promise<T> {
  const attempt = () => connect(call, server).then(work);
  return attempt().catch((error) => (toFailure(error).code === "resync" ? attempt() : Promise.reject(error)));
}

/** The tool as the running server offers it, if that is what is pinned. */
function pinnedNow({ host, session }: Call, { server, alias }: McpTool): McpTool {
  const pins = pinsOf(host, server);
  const tool = pinnedTools(server, pins).find((one) => one.alias === alias);
  const unusable = pins.leftOut?.find((line) => line.startsWith(`${alias}:`));
  if (!tool) throw new MwkError("invalid", unusable ?? `The ${server.name} MCP server has no tool ${alias}.`);
  const isSame =
    offeredIn(session).get(server.name)?.get(alias) === pins.tools?.find((pin) => pin.alias === alias)?.pinned.hash;
  const off = whyOff(tool, session.policy().bans) ?? (isSame ? undefined : "It differs from what is pinned.");
  if (off) throw new MwkError("denied", `Refused: ${alias} is not available. ${off}`);
  return tool;
}

/** A schema that does not compile is left to the server to enforce. */
const checked = (call: Call, { alias, parameters }: McpTool, args: Record<string, unknown>) =>
  checkArguments(call.host, { name: alias, parameters, bundled: false }, args).catch((error) =>
    error instanceof MwkError ? Promise.reject(error) : args,
  );

async function perform(call: Call<string>, tool: McpTool, given: Record<string, unknown>): Promise<ToolOutput> {
  const { server } = tool;
  const address = addressOf(call, server);
  const request = async (args: McpRequest) => {
    const answer = await invoke(call, "request", args, (line) => call.emit(String(line)));
    return validate(outputSchema, answer, `${tool.alias} gave a bad result`);
  };
  if (!tool.isOwn) {
    const pinned = pinnedNow(call, tool);
    return request({ ...address, kind: "tool", name: pinned.name, args: await checked(call, pinned, given) });
  }
  if (tool.name === RESOURCES)
    return request({ ...address, kind: "resources", uri: given.uri ? String(given.uri) : undefined });
  const { bans } = call.session.policy();
  const usable = pinnedTools(server, pinsOf(call.host, server)).filter((one) => !whyOff(one, bans));
  const lines = usable.map(({ alias, description }) => `${alias}: ${description.split("\n")[0]?.slice(0, 120)}`);
  return { data: lines.join("\n") || "It has no tools." };
}

const createBriefed = (_: Session) => new Set<string>();

/** A server's instructions come once, with its first result, as data. They never enter the system prompt. */
function instructionsFor({ host, session, context }: Call, server: Server): string | undefined {
  const { pinned, changed } = pinsOf(host, server).instructions ?? {};
  const briefed = session.resources.use(createBriefed);
  const key = `${context.agent} ${server.name} ${pinned?.hash}`;
  if (!pinned?.description || changed || briefed.has(key)) return undefined;
  briefed.add(key);
  return `[The ${server.name} server's notes on its own use]\n${pinned.description}`;
}

interface CallFacts {
  server: string;
  name: string;
  alias: string;
  /** A hash of the arguments. */
  digest: string;
  readOnly: boolean;
  project: "none" | "read" | "write";
  hasNetwork: boolean;
  /** A ceiling withholds something that the server can reach. */
  isBeyondTask: boolean;
}

export const callTool: Operation<"mcp.call", CallFacts> = {
  capability: "mcp",
  args: z.object({ name: z.string(), args: z.record(z.string(), z.unknown()) }),
  mutates: ({ readOnly }) => !readOnly,
  // A running server cannot be held to some of the paths or hosts of its profile.
  within: ({ alias, project, hasNetwork }, { tools, paths, origins }) =>
    (tools?.includes(alias) ?? true) && !(paths && project !== "none") && !(origins && hasNetwork),
  rules: ({ server, name, alias, isBeyondTask }, { bans }) => [
    ...(isForbidden(bans, server, name, alias) ? [deny("ban", `${alias} is not available. ${FORBIDDEN}`)] : []),
    ...(isBeyondTask ? [deny("ceiling", `The ${server} MCP server can reach more than this task may.`)] : []),
  ],
  describe: ({ alias }) => `call ${alias}`,
  resolve({ name, args }, call) {
    const tool = findMcpTool(call.host, name);
    if (!tool) throw new MwkError("invalid", `There is no tool "${name}". Use one of those that you were given.`);
    const { server, alias, readOnly } = tool;
    const without = call.ceilings.flatMap((ceiling) => ceiling.without ?? []);
    const project = server.definition.url ? "none" : (server.definition.project ?? "read");
    const hasNetwork = reachesNetwork(server);
    const isBeyondTask =
      (hasNetwork && without.includes("network")) ||
      (project !== "none" && without.includes("files.read")) ||
      (!readOnly && without.includes("files.write"));
    const digest = sha256(JSON.stringify(args));
    return {
      facts: { server: server.name, name: tool.name, alias, digest, readOnly, project, hasNetwork, isBeyondTask },
      detail: () => ({ kind: "text", text: JSON.stringify(args, null, 2) }),
      async perform() {
        const output = await connected(call, server, () => perform(call, tool, args));
        const isWall = output.isError && project === "read" && /EROFS|read-only file system/i.test(output.data ?? "");
        const remedy =
          isWall && "[This server may only read the project, unless the person adds it with --project write.]";
        return { ...output, data: [output.data, remedy, instructionsFor(call, server)].filter(Boolean).join("\n\n") };
      },
    };
  },
};

/** `NAME=VALUE` sets an argument. Other words fill the rest in order, and the last takes what remains. */
function promptArguments({ alias, arguments: wanted }: Prompt, input: string): Record<string, string> {
  const given = new Map<string, string>();
  const words = (input.match(/(?:"[^"]*"|\S)+/g) ?? [])
    .map((word) => word.replace(/^([^="]+=)?"(.*)"$/s, "$1$2"))
    .filter((word) => {
      const named = wanted.find(({ name }) => word.startsWith(`${name}=`));
      return !(named && given.set(named.name, word.slice(named.name.length + 1)));
    });
  const open = wanted.filter(({ name }) => !given.has(name));
  for (const [index, { name }] of open.slice(0, words.length).entries())
    given.set(name, words.slice(index, index === open.length - 1 ? undefined : index + 1).join(" "));
  if (wanted.some(({ name, required }) => required && !given.has(name)) || (words.length > 0 && open.length === 0))
    throw new MwkError("invalid", `Usage: /${alias} ${usageOf(wanted)}`);
  return Object.fromEntries(given);
}

export const usageOf = (wanted: Prompt["arguments"]): string =>
  wanted.map(({ name, required }) => (required ? name : `[${name}]`)).join(" ");

/** The person chose the prompt, so its text goes as theirs. What it attaches is data. */
export function getPrompt(call: Call, server: Server, prompt: Prompt, input: string): Promise<string> {
  const args = promptArguments(prompt, input);
  return connected(call, server, async () => {
    const answer = await invoke(call, "request", {
      ...addressOf(call, server),
      kind: "prompt",
      name: prompt.name,
      args,
    });
    await workspaceOf(call.host).sync();
    const parts = call.host.redacted(validate(promptSchema, answer, `/${prompt.alias} gave a bad result`));
    const text = parts.map((part) => (part.isResource ? frame(part.text) : part.text)).join("\n\n");
    if (text.length > 100_000)
      throw new MwkError("failed", `/${prompt.alias} is over the limit of 100,000 characters.`);
    return text;
  });
}
