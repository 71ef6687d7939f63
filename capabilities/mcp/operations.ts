import * as z from "zod/mini";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { quote } from "../../sandbox/syntax/quote.ts";
import type { ArgsOf, EventOf } from "../contract.ts";
import type { Call } from "../host.ts";
import { type Family, plain } from "../operation.ts";
import type { McpOperations, McpServerInfo } from "./contract.ts";
import { definitionsOf, findServer, type Server } from "./definitions.ts";
import { approvedLaunch, changedParts, launchOf } from "./launch.ts";
import { takeOffer } from "./offer.ts";
import { pinsOf } from "./pins.ts";
import { reviewChanges } from "./review.ts";
import { isSaved, missingSecret, PLUGIN, REFERENCE } from "./secrets.ts";
import { pinnedTools, readablePins, whyOff } from "./tools.ts";
import { callTool, connect, getPrompt, usageOf } from "./use.ts";

const none = z.object({});
const server = z.string();
const offered = z.array(z.unknown()).check(z.maxLength(2000));

function infoOf({ host, session }: Call, server: Server): McpServerInfo {
  const { name, source, definition } = server;
  const target = definition.url ?? quote([definition.command ?? "", ...(definition.args ?? [])]);
  try {
    const [pins, launch] = [pinsOf(host, server), launchOf(host, server)];
    const changed =
      pins.launch && `Changed since it was approved: ${changedParts(pins.launch.parts, launch.parts).join(", ")}.`;
    const isApproved = pins.launch?.fingerprint === launch.fingerprint;
    const { bans } = session.policy();
    const tools = pinnedTools(server, pins).map((tool) => {
      return { name: tool.alias, readOnly: tool.readOnly, off: whyOff(tool, bans) };
    });
    const problem = isApproved ? undefined : `${changed ?? "Not approved."} Review it with: mwk mcp start ${name}`;
    return { name, source, target, problem, tools: pins.tools && tools };
  } catch (error) {
    return { name, source, target, problem: toFailure(error).message };
  }
}

function list(call: Call): McpServerInfo[] {
  const { servers, faults } = definitionsOf(call.host);
  const usable = [...servers.values()].map((one) => infoOf(call, one));
  return call.host.redacted([...usable, ...faults.map((fault) => ({ ...fault, target: "" }))]);
}

const promptsOf = ({ host }: Call) =>
  [...definitionsOf(host).servers.values()].flatMap((server) =>
    (readablePins(host, server).prompts ?? []).map((prompt) => ({ server, prompt })),
  );

/** Whoever speaks the protocol can call any tool, so no other plugin may, whatever it was granted. */
function forProtocol({ host, plugin }: Call, name: string): Server {
  if (plugin.manifest.name === PLUGIN && !plugin.installed) return findServer(host, name);
  throw new MwkError("denied", 'Only the mcp plugin speaks to MCP servers. Use "mcp.call".');
}

function run({ server: name, writes }: ArgsOf<"mcp.run">, call: Call<EventOf<"mcp.run">>) {
  const server = forProtocol(call, name);
  const { program } = approvedLaunch(call.host, server);
  if (!program) throw new MwkError("invalid", `${name} is a remote server.`);
  const [command, ...args] = program.argv;
  const env: Record<string, string> = {};
  const secrets: string[] = [];
  for (const [variable, text] of Object.entries(program.env)) {
    if (text.match(REFERENCE) && isSaved(call.host, server, variable)) secrets.push(variable);
    else
      env[variable] = text.replace(REFERENCE, (_, __, fallback?: string) => {
        if (fallback === undefined) throw missingSecret(server, variable);
        return fallback;
      });
  }
  const project = program.profile.project === "write" && !writes ? "read" : program.profile.project;
  const { profile, startsAtHome } = program;
  const request = { id: server.id, command, args, env, secrets, startsAtHome, profile: { ...profile, project } };
  return call.borrow("servers", (borrowed) => borrowed.call("servers.run", request, (event) => call.emit(event)));
}

export default {
  "mcp.list": plain<"mcp.list">("mcp", none, (_, call) => list(call)),
  "mcp.start": plain<"mcp.start">("mcp", z.object({ server }), async (args, call) => {
    const found = findServer(call.host, args.server);
    await connect(call, found);
    await reviewChanges(call, found);
  }),
  "mcp.call": callTool,
  "mcp.prompts": plain<"mcp.prompts">("mcp", none, (_, call) =>
    promptsOf(call).map(({ prompt }) => ({
      name: prompt.alias,
      description: [usageOf(prompt.arguments), prompt.description].filter(Boolean).join(": "),
    })),
  ),
  "mcp.prompt": plain<"mcp.prompt">("mcp", z.object({ name: z.string(), input: z.string() }), (args, call) => {
    const found = promptsOf(call).find(({ prompt }) => prompt.alias === args.name);
    if (!found) throw new MwkError("not_found", `There is no command /${args.name}. /help lists them.`);
    return getPrompt(call, found.server, found.prompt, args.input);
  }),
  "mcp.run": plain<"mcp.run">("mcp", z.object({ server, writes: z.boolean() }), run),
  "mcp.write": plain<"mcp.write">("mcp", z.object({ server, bytes: z.instanceof(Uint8Array) }), (args, call) => {
    const { id } = forProtocol(call, args.server);
    return call.borrow("servers", (borrowed) => borrowed.call("servers.write", { id, bytes: args.bytes }));
  }),
  "mcp.fetch": plain<"mcp.fetch">(
    "mcp",
    z.object({
      server,
      method: z.string().check(z.regex(/^(GET|POST|DELETE)$/)),
      headers: z.record(z.string(), z.string()),
      body: z.optional(z.string()),
    }),
    async (args, call) => (await import("./http.ts")).fetchFromServer(call, forProtocol(call, args.server), args),
  ),
  "mcp.offer": plain<"mcp.offer">(
    "mcp",
    z.object({
      server,
      offer: z.object({
        tools: offered,
        prompts: offered,
        instructions: z.optional(z.string()),
        hasResources: z.boolean(),
      }),
    }),
    (args, call) => takeOffer(call, forProtocol(call, args.server), args.offer),
  ),
} as Family<McpOperations>;
