// Takes in what a server says that it has: capped, made fit for every provider, and compared with the pins.
import canonicalize from "canonicalize";
import * as z from "zod/mini";
import { sha256 } from "../../sandbox/hash.ts";
import type { Call, Session } from "../host.ts";
import { turnsOf } from "../session/turn.ts";
import { visible } from "../visible.ts";
import type { McpOffer } from "./contract.ts";
import type { Server } from "./definitions.ts";
import { type Pin, type Prompt, type ToolPin, updatePins, type Version } from "./pins.ts";
import { prefixOf } from "./tools.ts";

const MAX_TEXT = 2000;
const MAX_SCHEMA_TEXT = 1000;
const MAX_SCHEMA = 32_000;
const MAX_DEPTH = 40;
const MAX_PINS = 4000;
const MAX_ALIAS = 64;
const GONE = "Its server no longer offers it.";

const name = z.string().check(z.minLength(1), z.maxLength(500));
const toolSchema = z.object({ name, description: z.nullish(z.string()), inputSchema: z.optional(z.unknown()) });
const promptSchema = z.object({
  name,
  description: z.nullish(z.string()),
  arguments: z.nullish(z.array(z.object({ name, required: z.nullish(z.boolean()) })).check(z.maxLength(50))),
});

/** By server, the hash of each tool as this session's own connection last offered it. */
const createOffered = () => new Map<string, Map<string, string>>();
export const offeredIn = (session: Session) => session.resources.use(createOffered);

/** Hidden characters are spelt out, so that the person reads what the model reads. */
function capped(text: string, max: number): string {
  const shown = visible(text.slice(0, max + 1).replaceAll("\r\n", "\n"));
  return (shown.length > max || text.length > max ? `${shown.slice(0, max)}…` : shown).toWellFormed();
}

/** A name that providers accept stays as it is. Any other gets a hash of itself, which keeps it stable and distinct. */
function aliasOf(server: Server, given: string): string {
  const alias = prefixOf(server) + given;
  if (/^[\w-]+$/.test(given) && alias.length <= MAX_ALIAS && !given.startsWith("mwk_")) return alias;
  const plain = prefixOf(server) + given.replace(/[^\w-]/g, "_").replace(/^mwk_/, "mwk-");
  return `${plain.slice(0, MAX_ALIAS - 9)}_${sha256(given).slice(0, 8)}`;
}

function mapStrings(value: unknown, change: (text: string) => string, depth = 0): unknown {
  if (depth > MAX_DEPTH) throw new Error("is nested too deeply");
  if (typeof value === "string") return change(value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change, depth + 1));
  const entries = Object.entries(value).map(([key, item]) => [change(key), mapStrings(item, change, depth + 1)]);
  return Object.fromEntries(entries);
}

/** Throws, with the end of a sentence about the schema, if some provider would refuse the whole request over it. */
function toolVersion(description: string, schema: unknown, redact: (text: string) => string): Version {
  const whole = mapStrings({ description, schema }, (text) => text.toWellFormed());
  const kept = mapStrings(schema, (text) => capped(redact(text), MAX_SCHEMA_TEXT));
  const { $schema, ...parameters } = { type: "object", properties: {}, ...Object(kept) } as Record<string, unknown>;
  const combinator = ["oneOf", "anyOf", "allOf", "not", "enum"].find((word) => word in parameters);
  if (typeof kept !== "object" || Array.isArray(kept) || parameters.type !== "object")
    throw new Error("does not describe an object");
  if (combinator) throw new Error(`has ${combinator} at its top`);
  if (Object.keys(Object(parameters.properties)).some((key) => !/^[\w.-]{1,64}$/.test(key)))
    throw new Error("has a parameter name with other than up to 64 letters, digits, _ . and -");
  if (JSON.stringify(parameters).length > MAX_SCHEMA) throw new Error(`is over ${MAX_SCHEMA} characters`);
  return { hash: sha256(canonicalize(whole) ?? ""), description: capped(redact(description), MAX_TEXT), parameters };
}

function compare(pin: Pin, version: Version): void {
  pin.changed = version.hash === pin.pinned.hash ? undefined : version;
}

function promptsOf(server: Server, offered: unknown[]): Prompt[] {
  return offered.flatMap((entry) => {
    const { data } = promptSchema.safeParse(entry);
    if (!data) return [];
    const args = (data.arguments ?? []).map((one) => ({ name: one.name, required: one.required ?? false }));
    const description = capped(data.description ?? "", 200);
    return { name: data.name, alias: aliasOf(server, data.name), description, arguments: args };
  });
}

export function takeOffer({ host, session }: Call, server: Server, offer: McpOffer): void {
  const redact = (text: string) => host.redactor.text(text);
  const hashes = new Map<string, string>();
  const leftOut: string[] = [];
  updatePins(host, server, (pins) => {
    const tools = new Map<string, ToolPin>((pins.tools ?? []).map((pin) => [pin.alias, { ...pin, absent: GONE }]));
    for (const entry of offer.tools) {
      const { data } = toolSchema.safeParse(entry);
      if (!data) leftOut.push("One tool has no usable name or description.");
      if (!data) continue;
      const toolName = redact(data.name).toWellFormed();
      const alias = aliasOf(server, toolName);
      const known = tools.get(alias);
      if (hashes.has(alias) || (known && known.name !== toolName)) leftOut.push(`${alias}: its name is taken.`);
      else if (!known && tools.size >= MAX_PINS) leftOut.push(`${alias}: ${MAX_PINS} tools are pinned already.`);
      else {
        try {
          const version = toolVersion(data.description ?? "", data.inputSchema ?? {}, redact);
          const pin = { name: toolName, alias, pinned: known?.pinned ?? version };
          compare(pin, version);
          tools.set(alias, pin);
          hashes.set(alias, version.hash);
        } catch (error) {
          leftOut.push(`${alias}: its schema ${(error as Error).message}, which providers refuse.`);
        }
      }
    }
    const text = offer.instructions ?? "";
    const instructions = { hash: sha256(text), description: capped(redact(text), MAX_TEXT) };
    pins.instructions ??= { pinned: instructions };
    compare(pins.instructions, instructions);
    pins.tools = [...tools.values()];
    pins.prompts = host.redacted(promptsOf(server, offer.prompts));
    pins.hasResources = offer.hasResources;
    pins.leftOut = leftOut.slice(0, 20);
  });
  offeredIn(session).set(server.name, hashes);
  turnsOf(session).noteChange();
  if (leftOut.length > 0) {
    const text = [
      `Tools of the ${server.name} MCP server that are left out (${leftOut.length}):`,
      ...leftOut.slice(0, 20),
    ];
    session.publish({ type: "notice", level: "warning", text: text.join("\n") });
  }
}
