// Turns what a stranger wrote into a manifest that the kernel can take at its word.
import { posix } from "node:path";
import type { Scope } from "../../../capabilities/contract.ts";
import { type Manifest, manifestSchema } from "../../../capabilities/manifest.ts";
import type { CapabilityName } from "../../../capabilities/names.ts";
import { parseJsonFile } from "../../../capabilities/validate.ts";
import { type Files, refuse } from "./files.ts";

export const MANIFEST = "manifest.json";
const MAX_BYTES = 256 * 1024;
const MAX_DEPTH = 40;

/** The one kind of scope that narrows each capability. Any other would look like a limit and be none. */
export const SCOPE_FIELD: Partial<Record<CapabilityName, keyof Scope>> = {
  "files.read": "paths",
  "files.write": "paths",
  commands: "prefixes",
  "commands.read": "prefixes",
  servers: "prefixes",
  network: "origins",
  tools: "tools",
  model: "budgetUsd",
};

const isDeeper = (value: unknown, depth: number): boolean =>
  value instanceof Object && (depth === 0 || Object.values(value).some((item) => isDeeper(item, depth - 1)));

/** No other plugin's prefix starts with this one, because a name never has two dashes in a row or one at its end. */
export const secretPrefix = (plugin: string): string => `PLUGIN_${plugin.toUpperCase().replaceAll("-", "_")}__`;

export function readManifest(files: Files, path: string): Manifest {
  const bytes = files.get(path) ?? refuse(`There is no ${path} at the top of this source, so it is not a plugin.`);
  // Every start of mwk reads it, as part of the index.
  if (bytes.length > MAX_BYTES) refuse(`${path} is over ${MAX_BYTES >> 10} KiB. Shorten it.`);
  const manifest = parseJsonFile(manifestSchema, new TextDecoder().decode(bytes), path);
  if (isDeeper(manifest, MAX_DEPTH)) refuse(`${path} is nested more than ${MAX_DEPTH} levels deep. Flatten it.`);
  const problems = [...problemsOf(manifest, files)];
  if (problems.length > 0) refuse(`${path} needs correcting:\n  ${problems.slice(0, 10).join("\n  ")}`);
  return withOwnNames(manifest);
}

function* problemsOf(manifest: Manifest, files: Files): Generator<string> {
  const { name, entry, capabilities, tools = [], providers = [], secrets = [] } = manifest;
  if (/\p{Cc}/u.test(manifest.version)) yield "version: keep it to one line";
  if (/--|-$/.test(name)) yield "name: put dashes only between words, one at a time";
  if (!/\.[cm]?js$/.test(entry)) yield "entry: name a .js, .mjs or .cjs file; compile TypeScript first";
  else if (!files.has(posix.normalize(entry))) yield `entry: ${entry} is not among the plugin's files`;
  if (manifest.agent) yield "agent: an installed plugin cannot replace the agent loop";
  if (manifest.findsCommands) yield "findsCommands: list each command under commands, where the person can see it";
  for (const [capability, scope] of Object.entries(capabilities)) {
    const problem = scopeProblem(capability as CapabilityName, scope);
    if (problem) yield `capabilities.${capability}: ${problem}`;
  }
  for (const tool of tools) {
    if (/^mcp__/i.test(tool.name)) yield `tool ${tool.name}: names that start with mcp__ belong to MCP servers`;
    if (tool.parameters.type !== "object") yield `tool ${tool.name}: its parameters must have "type": "object"`;
    for (const need of tool.needs ?? [])
      if (!capabilities[need]) yield `tool ${tool.name}: it needs ${need}, so add that to capabilities`;
  }
  if (providers.length > 0 && !capabilities.provider) yield 'providers: add "provider" to capabilities';
  if (manifest.frontend && !capabilities.session) yield 'frontend: add "session" to capabilities';
  for (const { name, baseUrl } of providers)
    if (baseUrl !== undefined && !isSafeForKeys(baseUrl))
      yield `provider ${name}: baseUrl must be an https URL, or an http one on this machine`;
  for (const { name, origin } of secrets)
    if (!isSafeForKeys(origin) || new URL(origin).origin !== origin || origin.includes("*"))
      yield `secret ${name}: origin must be exactly https://host[:port], or http on this machine`;
  for (const { name, header, prefix = "" } of [...secrets, ...providers.flatMap(({ key }) => key ?? [])])
    if (!/^[\w-]+$/.test(header) || !/^[ -~]*$/.test(prefix)) yield `secret ${name}: header or prefix is not valid`;
  const seen = new Set<string>();
  for (const claim of [...claimsOf(manifest), ...secrets.map(({ name }) => `secret ${name}`)]) {
    if (seen.has(claim)) yield `${claim}: it is declared twice`;
    seen.add(claim);
  }
}

export function scopeProblem(capability: CapabilityName, scope: Scope): string | undefined {
  const field = SCOPE_FIELD[capability];
  const stray = Object.keys(scope).find((key) => key !== field);
  if (stray) return `${stray} does not apply here; ${field ? `it is narrowed by ${field}` : "it takes no scope"}`;
  const origin = scope.origins?.find(
    (given) => !/^https?:\/\/(\*\.)?([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d+)?$/i.test(given),
  );
  return origin === undefined ? undefined : `write "${origin}" as https://host[:port], with no path`;
}

function isSafeForKeys(address: string): boolean {
  if (!URL.canParse(address)) return false;
  const { protocol, hostname, username, password } = new URL(address);
  const isLocal = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
  return !username && !password && (protocol === "https:" || (protocol === "http:" && isLocal));
}

/** Whatever variable a manifest names, it gets one of its own, so it can never be handed another's key. */
function withOwnNames(manifest: Manifest): Manifest {
  const copy = structuredClone(manifest);
  const prefix = secretPrefix(copy.name);
  copy.entry = posix.normalize(copy.entry);
  for (const secret of copy.secrets ?? []) secret.name = prefix + secret.name;
  for (const provider of copy.providers ?? []) {
    if (provider.key) provider.key.name = prefix + provider.key.name;
    if (provider.baseUrlVariable) provider.baseUrlVariable = prefix + provider.baseUrlVariable;
  }
  return copy;
}

export const secretNames = ({ secrets = [], providers = [] }: Manifest): string[] => [
  ...new Set([...secrets, ...providers.flatMap(({ key }) => key ?? [])].map(({ name }) => name)),
];

/** In lower case: a model would take `Read` for `read`. */
const claimsOf = ({ name, tools = [], providers = [], commands = [] }: Manifest): string[] => [
  `plugin ${name}`,
  ...tools.map((tool) => `tool ${tool.name.toLowerCase()}`),
  ...providers.map((provider) => `provider ${provider.name}`),
  ...commands.map((command) => `command ${command.name}`),
];

export function checkClaims(manifest: Manifest, others: Manifest[]): void {
  const claims = new Set(claimsOf(manifest));
  for (const other of others) {
    const taken = claimsOf(other).find((claim) => claims.has(claim));
    if (taken) refuse(`The name of the ${taken} is taken by the plugin ${other.name}. Choose another in the manifest.`);
  }
}
