// From a definition to exactly what would run or be reached, its fingerprint, and the person's yes to that.
import { basename, resolve } from "node:path";
import { MwkError } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import { parseUrl } from "../../sandbox/network/addresses.ts";
import { packageSettings } from "../../sandbox/shell/environment.ts";
import { quote } from "../../sandbox/syntax/quote.ts";
import type { ServerProfile } from "../contract.ts";
import type { Call, Host } from "../host.ts";
import { type Action, ask } from "../operation.ts";
import { localPackagesOf, outsidePaths, scriptsOf } from "./code.ts";
import type { Server } from "./definitions.ts";
import { pinsOf, updatePins } from "./pins.ts";
import { REFERENCE, SECRET_NAME } from "./secrets.ts";

export const FIRST_SIGHT =
  "Its tools are pinned when first seen. That catches a server that turns bad, not one that starts bad.";

const ACCESS = { none: "not visible", read: "can be read", write: "can be read and CHANGED" };

export interface Launch {
  fingerprint: string;
  /** In words, by label. */
  parts: Record<string, string>;
  url?: URL;
  program?: { argv: [string, ...string[]]; env: Record<string, string>; profile: ServerProfile; startsAtHome: boolean };
}

/** Fills in the references that are not secrets. */
function expanded({ project }: Host, text: string): string {
  const places: Record<string, string> = { workspaceFolder: project.root, HOME: project.userHome };
  return text.replace(REFERENCE, (whole, name: string) => (Object.hasOwn(places, name) && places[name]) || whole);
}

const NODE_RUNNER = /^(npx|pnpx|bunx)$/;
const PYTHON_RUNNER = /^(uvx|uv|pipx)$/;

const isRunner = (command: string) => [NODE_RUNNER, PYTHON_RUNNER].some((form) => form.test(basename(command)));

export const reachesNetwork = ({ definition: { url, hosts = [], command = "" } }: Server): boolean =>
  url !== undefined || hosts.length > 0 || isRunner(command);

/** `npx` and `uvx` fetch the server before they run it, from the registry that the person has set. Any other is asked about. */
function registriesFor({ env, project }: Host, command: string): string[] {
  const isNode = NODE_RUNNER.test(basename(command));
  if (!isRunner(command)) return [];
  const settings = packageSettings(env, project.userHome);
  const lines = [
    ...Object.entries({ ...env, ...settings.env }).map(([name, value]) => `${name}=${value}`),
    ...Object.values(settings.files).flatMap((text) => text.split("\n")),
  ];
  const setting = isNode
    ? /^(?:npm_config_|@[\w.-]+:)?registry\s*=\s*"?(http[^\s"]+)/i
    : /^(?:uv_|pip_)?(?:default_index|index[-_]url)\s*=\s*"?(http[^\s"]+)/i;
  return lines.flatMap((line) => URL.parse(setting.exec(line)?.[1] ?? "")?.origin ?? []);
}

/** A secret that a file spells out is shown and stored as its hash. */
const veiled = (name: string, value: string) =>
  SECRET_NAME.test(name) && !value.match(REFERENCE) ? `a secret with the hash ${sha256(value).slice(0, 32)}` : value;

const labelled = (label: string, values: Record<string, string>) =>
  Object.fromEntries(
    Object.entries(values).map(([name, value]) => [
      `${label} ${name}`,
      /^(script|local)$/.test(label) ? value : veiled(name, value),
    ]),
  );

function local(host: Host, { definition }: Server): Omit<Launch, "fingerprint"> {
  const { project } = host;
  const word = (text: string) =>
    expanded(host, text)
      .replace(REFERENCE, (whole, _, fallback?: string) => fallback ?? whole)
      .replace(/^~(?=\/)/, project.userHome);
  const command = word(definition.command ?? "");
  const args = (definition.args ?? []).map(word);
  const argv: [string, ...string[]] = [command, ...args];
  const env = Object.fromEntries(
    Object.entries(definition.env ?? {}).map(([name, text]) => [name, expanded(host, text)]),
  );
  const read = (definition.read ?? []).map((path) => resolve(project.root, word(path)));
  const profile = {
    project: definition.project ?? "read",
    hosts: [...new Set([...(definition.hosts ?? []), ...registriesFor(host, command)])],
    ...(isRunner(command) && { asksForHosts: true }),
    read: [...new Set([...read, ...outsidePaths(project, argv)])],
  };
  const scripts = scriptsOf(project, argv, Object.values(env));
  // From the project, npx would prefer its node_modules and Python its modules, and that code would get the secrets.
  const holdsSecrets = Object.entries(env).some(([name, text]) => SECRET_NAME.test(name) || text.match(REFERENCE));
  const startsAtHome = holdsSecrets && Object.keys(scripts).length === 0;
  const placed = (arg: string) => (startsAtHome && /^\.\.?(\/|$)/.test(arg) ? resolve(project.cwd, arg) : arg);
  const parts = {
    command: quote([command]),
    args: quote(args),
    ...(startsAtHome && { "starts in": "its own home folder" }),
    ...labelled("env", env),
    project: ACCESS[profile.project],
    hosts:
      [...profile.hosts, ...(profile.asksForHosts ? ["others only if you allow them, such as its registry"] : [])].join(
        ", ",
      ) || "none",
    "also reads": profile.read.join(", "),
    ...labelled("script", scripts),
    ...(!startsAtHome && labelled("local", localPackagesOf(project, argv))),
  };
  // `python -m` would let any file of the project stand in for one of the server's modules.
  const safePath = argv.includes("-m") && Object.keys(scripts).length === 0 && { PYTHONSAFEPATH: "1" };
  return {
    parts,
    program: { argv: [command, ...args.map(placed)], env: { ...safePath, ...env }, profile, startsAtHome },
  };
}

function remote({ name, definition: { url: text = "", headers = {}, oauth } }: Server): Omit<Launch, "fingerprint"> {
  const settings = Object.entries(oauth ?? {}).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  const url = text.includes("${") ? undefined : parseUrl(text);
  if (!url)
    throw new MwkError(
      "config",
      `The URL of ${name} must start with http:// or https:// and hold no login or variable.`,
    );
  return {
    url,
    parts: { url: url.href, ...labelled("header", headers), ...labelled("oauth", Object.fromEntries(settings)) },
  };
}

/** Files from other clients spell their secrets out, and a server may repeat one in a result or an error. */
function conceal({ redactor }: Host, { definition: { env, headers, oauth } }: Server): void {
  for (const [name, value] of Object.entries({ ...env, ...headers, clientSecret: oauth?.clientSecret }))
    if (value && veiled(name, value) !== value) redactor.learn(value.replace(/^(?:Bearer|Basic|Token) +/i, ""), name);
}

export function launchOf(host: Host, server: Server): Launch {
  conceal(host, server);
  const { url, readOnly = false } = server.definition;
  const launch = url ? remote(server) : local(host, server);
  const marked = Array.isArray(readOnly) ? readOnly.join(", ") : readOnly && "all";
  const entries = Object.entries({ ...launch.parts, "read-only tools": marked || "none" });
  const fingerprint = sha256(JSON.stringify(entries.toSorted(([a], [b]) => (a < b ? -1 : 1))));
  const shown = entries.filter(([label, value]) => value || label.startsWith("env "));
  return { ...launch, fingerprint, parts: Object.fromEntries(shown) };
}

export const describeLaunch = ({ parts }: Launch): string =>
  Object.entries(parts)
    .map(([label, value]) => `${label}: ${JSON.stringify(value).slice(1, -1)}`)
    .join("\n");

interface LaunchFacts {
  server: string;
  source: string;
  fingerprint: string;
  /** The parts that differ from the launch that was approved. Absent if none ever was. */
  changed?: string[];
}

const launching: Action<LaunchFacts> = {
  capability: "mcp",
  rules: ({ server, source, changed }) => [
    ask(
      "mcp-launch",
      changed
        ? `The ${server} MCP server has changed since it was approved: ${changed.join(", ")}.`
        : `${source} defines the ${server} MCP server, which has not been approved. ${FIRST_SIGHT}`,
    ),
  ],
  describe: ({ server, changed }) => `use the ${changed ? "changed " : ""}MCP server ${server}`,
};

export function pinLaunch(host: Host, server: Server, { fingerprint, parts }: Launch): void {
  updatePins(host, server, (pins) => Object.assign(pins, { launch: { fingerprint, parts } }));
}

export function changedParts(before: Launch["parts"], after: Launch["parts"]): string[] {
  return Object.keys({ ...before, ...after }).filter((label) => before[label] !== after[label]);
}

/** The launch as it stands, once the person has said yes to it. */
export async function approveLaunch(call: Call, server: Server): Promise<Launch> {
  const launch = launchOf(call.host, server);
  const before = pinsOf(call.host, server).launch;
  if (before?.fingerprint === launch.fingerprint) return launch;
  const changed = before && changedParts(before.parts, launch.parts);
  const earlier = (changed ?? []).map((label) => `\nbefore, ${label}: ${before?.parts[label] ?? "absent"}`);
  const facts = { server: server.name, source: server.source, fingerprint: launch.fingerprint, changed };
  await call.authorize("mcp.launch", launching, facts, {
    kind: "command",
    text: describeLaunch(launch) + earlier.join(""),
  });
  pinLaunch(call.host, server, launch);
  return launch;
}

/** For the moment of use: the definition or a script may have changed while the person was reading. */
export function approvedLaunch(host: Host, server: Server): Launch {
  const launch = launchOf(host, server);
  if (launch.fingerprint === pinsOf(host, server).launch?.fingerprint) return launch;
  throw new MwkError("denied", `The ${server.name} MCP server changed after it was approved. Try again.`);
}
