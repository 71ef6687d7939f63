// `mwk mcp add` and `remove`: the person's own definitions, with their secrets moved to the vault.
import { relative } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import type { Host } from "../../../capabilities/host.ts";
import {
  definitionFiles,
  definitionSchema,
  definitionsOf,
  plainName,
  readEntries,
  type Server,
  serverOf,
} from "../../../capabilities/mcp/definitions.ts";
import { describeLaunch, FIRST_SIGHT, launchOf, pinLaunch } from "../../../capabilities/mcp/launch.ts";
import { LOGIN_VARIABLE } from "../../../capabilities/mcp/oauth.ts";
import { forgetPins } from "../../../capabilities/mcp/pins.ts";
import { isSaved, REFERENCE, SECRET_NAME, vaultName, wantedSecrets } from "../../../capabilities/mcp/secrets.ts";
import { validate } from "../../../capabilities/validate.ts";
import { readText, withLock, writeAtomic } from "../../../sandbox/disk.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { looksRandom } from "../../../sandbox/secrets/shapes.ts";
import { consent } from "../consent.ts";
import { readSecret } from "../secret-input.ts";

export interface AddOptions {
  env?: string[];
  header?: string[];
  host?: string[];
  read?: string[];
  project?: string;
  readOnly?: boolean;
  readOnlyTool?: string[];
  timeout?: string;
  clientId?: string;
  clientSecret?: boolean;
  clientCredentials?: boolean;
  callbackPort?: string;
  scope?: string;
  here?: boolean;
  approve?: string[];
}

function refuse(problem: string): never {
  throw new MwkError("config", problem);
}

/** Reads `NAME=VALUE` or `Name: value`. A value that looks secret goes to `secrets`, and leaves a reference. */
function pairs(given: string[] | undefined, form: RegExp, usage: string, secrets: Map<string, string>) {
  const entries = given?.map((text) => {
    const [, name = refuse(`Write each ${usage}.`), value] = form.exec(text) ?? [];
    const variable = name.replaceAll("-", "_");
    if (value === undefined) return [name, `\${${variable}}`];
    const isSecret =
      SECRET_NAME.test(name) || /:\/\/[^/]*:[^/]*@/.test(value) || (looksRandom(value) && !/^[/~.]/.test(value));
    if (!value || !isSecret || value.match(REFERENCE)) return [name, value];
    const scheme = usage.startsWith("--header") ? (/^(?:Bearer|Basic|Token) +/i.exec(value)?.[0] ?? "") : "";
    secrets.set(variable, value.slice(scheme.length));
    return [name, `${scheme}\${${variable}}`];
  });
  return entries && Object.fromEntries(entries);
}

function definitionFrom([first = "", ...args]: string[], options: AddOptions, secrets: Map<string, string>) {
  const { clientId, scope, callbackPort, timeout } = options;
  const isRemote = /^https?:\/\//i.test(first);
  const oauth = {
    clientId,
    scope,
    clientSecret: options.clientSecret && `\${CLIENT_SECRET}`,
    callbackPort: callbackPort && Number(callbackPort),
    grant: options.clientCredentials && "client_credentials",
  };
  const remote = {
    headers: pairs(options.header, /^([\w-]+): *(.*)$/, '--header as "Name: value"', secrets),
    oauth: Object.values(oauth).some(Boolean) ? oauth : undefined,
  };
  const local = {
    args: args.length > 0 ? args : undefined,
    env: pairs(options.env, /^([A-Za-z_]\w*)(?:=(.*))?$/s, "--env as NAME=VALUE, or NAME for a secret", secrets),
    project: options.project,
    hosts: options.host,
    read: options.read,
  };
  const [stray] = Object.entries(isRemote ? local : remote).find(([, value]) => value) ?? [];
  if (stray) refuse(`A server ${isRemote ? "at a URL" : "that is a command"} takes no ${stray}. Leave that out.`);
  const definition = {
    ...(isRemote ? { url: first, ...remote } : { command: first, ...local }),
    readOnly: options.readOnly ?? options.readOnlyTool,
    timeoutSeconds: timeout && Number(timeout),
  };
  return validate(definitionSchema(), definition, "That server cannot be added", "config");
}

function setEntry(path: string, name: string, value: unknown): void {
  withLock(path, () => {
    readEntries(path);
    const before = readText(path) ?? '{\n  "format": 1,\n  "mcpServers": {}\n}\n';
    const formattingOptions = { insertSpaces: true, tabSize: 2 };
    writeAtomic(path, applyEdits(before, modify(before, ["mcpServers", name], value, { formattingOptions })));
  });
}

/** Saves the secrets that a server wants: from the shell's variable of that name, or else typed or piped in. */
export async function saveSecrets(host: Host, server: Server, { again }: { again: boolean }): Promise<string[]> {
  const saved: string[] = [];
  for (const { variable, reference, isOptional } of wantedSecrets(server)) {
    const known = host.env[reference]?.trim();
    if (saved.includes(variable) || (isOptional && !known) || (!again && isSaved(host, server, variable))) continue;
    const value = known || (await readSecret(`${reference} for ${server.name}`));
    const template = server.definition.env?.[variable];
    const line = (template?.replace(REFERENCE, () => value) ?? value).replace(/\r?\n/g, "\\n");
    host.vault.save(vaultName(server, variable), line);
    saved.push(variable);
  }
  return saved;
}

export async function addServer(host: Host, name: string, words: string[], options: AddOptions): Promise<Server> {
  const { project } = host;
  if (!name || plainName(name) !== name)
    refuse("Name it with up to 32 letters, digits, dashes and single underscores.");
  const secrets = new Map<string, string>();
  const definition = definitionFrom(words, options, secrets);
  const files = definitionFiles(project);
  const launch = launchOf(host, serverOf(project, name, files.here, definition));
  const isHere = options.here || Object.keys(launch.parts).some((label) => label.startsWith("script "));
  const server = serverOf(project, name, isHere ? files.here : files.everywhere, definition);
  const before = definitionsOf(host).servers.get(name);
  if (before?.source === files.here && !isHere)
    refuse(`This project has its own ${name}. Add --here, or remove it first.`);
  const text = [
    `${before?.source === server.source ? "Replace" : "Add"} the MCP server ${name}, for ${isHere ? "this project" : "all your projects"}:`,
    describeLaunch(launch).replace(/^/gm, "  "),
    launch.url
      ? "Whatever the model passes to its tools is sent there."
      : "It runs in a sandbox, with no more than that.",
    FIRST_SIGHT,
  ];
  await consent(
    { mcp: name, source: server.source, fingerprint: launch.fingerprint },
    text.join("\n"),
    options.approve,
  );
  for (const [variable, value] of secrets) host.vault.save(vaultName(server, variable), value);
  await saveSecrets(host, server, { again: false });
  setEntry(server.source, name, definition);
  // Slash commands are looked for only where the home folder has this file.
  if (isHere && readText(files.everywhere) === undefined) setEntry(files.everywhere, name, undefined);
  pinLaunch(host, server, launch);
  return server;
}

export function removeServer(host: Host, name: string): void {
  const { project } = host;
  const files = definitionFiles(project);
  const source = [files.here, files.everywhere].find((path) => Object.hasOwn(readEntries(path), name));
  const server = definitionsOf(host).servers.get(name);
  if (!source && server) refuse(`${relative(project.cwd, server.source)} defines ${name}. Remove it there.`);
  if (!source) refuse(`There is no MCP server "${name}". "mwk mcp list" shows them.`);
  setEntry(source, name, undefined);
  if (server?.source !== source) return;
  for (const variable of [LOGIN_VARIABLE, ...wantedSecrets(server).map((wanted) => wanted.variable)])
    if (isSaved(host, server, variable)) host.vault.save(vaultName(server, variable), undefined);
  forgetPins(host, server);
}
