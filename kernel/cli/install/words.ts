// What a person reads before they install, update or grant.
import type { HookPoint, Scope } from "../../../capabilities/contract.ts";
import type { Manifest } from "../../../capabilities/manifest.ts";
import { CAPABILITIES, type CapabilityName } from "../../../capabilities/names.ts";
import { SCOPE_FIELD } from "./manifest.ts";

/** A stranger's text stays on one line and inside quotes, so it cannot pass for mwk's own. */
const quote = (text: string) => JSON.stringify(text);
const listOf = (items: string[]) => items.map(quote).join(", ") || "none";

const UNLIMITED: Record<keyof Scope, string> = {
  paths: "anywhere in the project",
  origins: "to any host that you allow",
  prefixes: "whichever it likes",
  tools: "all of them",
  budgetUsd: "with no budget of its own",
};

const HOOKS: Record<HookPoint, string> = {
  context: "add instructions for the model",
  before_tool: "see every tool call with its arguments, and veto it",
  after_tool: "see every finished tool call with its arguments, and add to its result",
  before_stop: "see every final answer, and send the agent back to work",
};

export function scopeWords({ paths, origins, prefixes, tools, budgetUsd }: Scope): string[] {
  return [
    paths && `only these paths: ${listOf(paths)}`,
    origins && `only to: ${listOf(origins)}`,
    prefixes && `only those that start with: ${listOf(prefixes)}`,
    tools && `only these: ${listOf(tools)}`,
    budgetUsd !== undefined && `up to $${budgetUsd}`,
  ].filter((words) => typeof words === "string");
}

export function capabilityWords(capability: CapabilityName, scopes: Scope[]): string {
  const field = SCOPE_FIELD[capability];
  const limits = scopes.flatMap(scopeWords).join("; and ") || (field && UNLIMITED[field]);
  return [CAPABILITIES[capability].words, limits].filter(Boolean).join(", ");
}

function powers(
  { name, capabilities, hooks = [], secrets = [], providers = [] }: Manifest,
  installed = true,
): string[] {
  return [
    ...(Object.entries(capabilities) as [CapabilityName, Scope][]).map(([capability, scope]) => {
      const off = installed && capability === "approve" ? `; off until you run \`mwk grant ${name} approve\`` : "";
      return `${capabilityWords(capability, [scope])}${off} (${capability})`;
    }),
    ...hooks.map((point) => `${HOOKS[point]} (hook)`),
    ...secrets.map((secret) => `have mwk send the secret ${secret.name} to ${secret.origin}`),
    ...providers.flatMap(({ name, key }) => (key ? `have mwk send the key ${key.name} to the provider ${name}` : [])),
  ];
}

function offers({ name, tools = [], providers = [], commands = [], frontend }: Manifest): string[] {
  return [
    ...tools.map((tool) => `the tool ${tool.name}: ${quote(tool.description)}`),
    ...providers.map(({ name, baseUrl }) => `the provider ${name}, at ${baseUrl ? quote(baseUrl) : "a URL you set"}`),
    ...commands.map((command) => `the command /${command.name}: ${quote(command.description)}`),
    ...(frontend ? [`a front end, started with \`mwk --ui ${name}\``] : []),
  ];
}

export const section = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? ["", title, ...lines.map((line) => `  ${line}`)] : [];

export function describe(manifest: Manifest, installed = true): string[] {
  const may = powers(manifest, installed);
  return [
    `${manifest.name} ${quote(manifest.version)}: ${quote(manifest.description)}`,
    ...section("It adds:", offers(manifest)),
    ...section("It may:", may.length > 0 ? may : ["do nothing but answer the calls made to it"]),
  ];
}

export function describeChange(before: Manifest, after: Manifest): string[] {
  const missing = (lines: string[], from: string[]) => lines.filter((line) => !from.includes(line));
  return [
    ...section("It may NOW ALSO:", missing(powers(after), powers(before))),
    ...section("It may no longer:", missing(powers(before), powers(after))),
    ...section("Changed in the manifest:", [...changedFields(before, after, "")]),
  ];
}

function* changedFields(before: unknown, after: unknown, path: string): Generator<string> {
  const [from, to] = [JSON.stringify(before), JSON.stringify(after)];
  if (from === to) return;
  if (!(before instanceof Object && after instanceof Object) || Array.isArray(before) !== Array.isArray(after))
    return yield `${quote(path.slice(1))}: ${from ?? "absent"} -> ${to ?? "absent"}`;
  const [old, current] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  for (const key of new Set([...old.keys(), ...current.keys()]))
    yield* changedFields(old.get(key), current.get(key), `${path}.${key}`);
}
