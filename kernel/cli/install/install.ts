import type { Call } from "../../../capabilities/host.ts";
import type { Manifest } from "../../../capabilities/manifest.ts";
import { sandboxOf } from "../../../capabilities/sandbox.ts";
import { compileForeignSchema } from "../../../capabilities/tools/arguments.ts";
import { toFailure } from "../../../sandbox/errors.ts";
import { sha256 } from "../../../sandbox/hash.ts";
import { type Installed, pinnedFolder, readIndex } from "../../install/index.ts";
import { changedFiles, type Pin, pinText, readPin, tampering } from "../../install/pins.ts";
import { bundledPlugins } from "../../registry.ts";
import { consent } from "../consent.ts";
import { COMMAND_LINE } from "../start.ts";
import { refuse } from "./files.ts";
import { checkClaims, readManifest, secretNames } from "./manifest.ts";
import { forgetEverywhere } from "./projects.ts";
import { selectFiles } from "./select.ts";
import { fetchSource } from "./sources.ts";
import { discard, save } from "./store.ts";
import { describe, describeChange, section } from "./words.ts";

/** Whose names an installed plugin cannot take. The journal and approvals use the last two for mwk itself. */
export const builtIn = (): Manifest[] => [
  ...bundledPlugins().map(({ manifest }) => manifest),
  COMMAND_LINE.manifest,
  { ...COMMAND_LINE.manifest, name: "mwk" },
];

export function findInstalled(home: string, name: string): Installed {
  const found = readIndex(home).find(({ manifest }) => manifest.name === name);
  if (found) return found;
  if (builtIn().some((manifest) => manifest.name === name))
    refuse(`${name} is part of mwk. "mwk revoke ${name}" turns it off in this project.`);
  return refuse(`No plugin "${name}" is installed. "mwk plugin list" shows them.`);
}

/** Installs what is at `source`, or replaces the plugin of that name, once the person agrees. Returns the outcome. */
export async function install(call: Call, source: string, options: { approve?: string; expected?: string }) {
  const { host } = call;
  const { home } = host.project;
  const { tree, manifest: manifestPath } = await fetchSource(host, source);
  const { files, secrets } = selectFiles(tree);
  const manifest = readManifest(files, manifestPath);
  const { name, version } = manifest;
  if (options.expected && name !== options.expected)
    refuse(
      `${source} now holds the plugin ${name}, not ${options.expected}. Use "mwk plugin install" to add that one.`,
    );
  await checkParameters(manifest);
  const check = (others: Installed[]) =>
    checkClaims(manifest, [...builtIn(), ...others.map((other) => other.manifest)]);
  const index = readIndex(home);
  const before = index.find((other) => other.manifest.name === name);
  check(index.filter((other) => other !== before));

  const pin: Pin = new Map([...files].map(([path, content]) => [path, sha256(content)]));
  const plugin = { manifest, hash: sha256(pinText(pin)), source };
  if (
    JSON.stringify(before) === JSON.stringify(plugin) &&
    !tampering(pinnedFolder(home, name, plugin.hash), plugin.hash)
  )
    return `${name} ${version} is up to date.`;
  const text = [
    ...describe(manifest),
    ...section(
      "Left out, as secret:",
      secrets.map((path) => JSON.stringify(path)),
    ),
    ...section("From:", [source, `${files.size} files, content hash ${plugin.hash.slice(0, 16)}`]),
    ...(before ? describeReplacement(home, before, plugin, pin) : []),
  ];
  await consent({ action: "plugin.install", ...plugin, replaces: before ?? null }, text.join("\n"), options.approve);

  if (!before) forgetEverywhere(host.project, name);
  save(home, plugin, files, pin, check);
  call.record("plugin", {
    summary: `install the plugin ${name} ${version}`,
    hash: plugin.hash,
    source,
    capabilities: manifest.capabilities,
  });
  const status = await sandboxOf(host).status();
  return [
    `\n${before ? "Updated" : "Installed"} ${name} ${version}.`,
    ...secretNames(manifest)
      .filter((secret) => !host.vault.source(secret) && !host.env[secret])
      .map((secret) => `It uses ${secret}: set that in your shell, or in ${home}/.env.`),
    ...("problem" in status && !sandboxOf(host).unsandboxedAllowed(name)
      ? [`It cannot start without a sandbox. ${status.problem}`]
      : []),
  ].join("\n");
}

export function remove(call: Call, name: string): void {
  const { project, vault } = call.host;
  const plugin = findInstalled(project.home, name);
  discard(project.home, plugin);
  call.record("plugin", { summary: `remove the plugin ${name}`, hash: plugin.hash });
  for (const secret of secretNames(plugin.manifest)) if (vault.reveal(secret)) vault.save(secret, undefined);
  forgetEverywhere(project, name);
}

async function checkParameters({ tools = [] }: Manifest): Promise<void> {
  for (const { name, parameters } of tools)
    await compileForeignSchema(parameters).catch((error) =>
      refuse(`The parameters of the tool ${name} are not a valid JSON Schema: ${toFailure(error).message}`),
    );
}

function describeReplacement(home: string, before: Installed, after: Installed, pin: Pin): string[] {
  const folder = pinnedFolder(home, before.manifest.name, before.hash);
  const oldPin = readPin(folder, before.hash);
  const damage = tampering(folder, before.hash);
  return [
    ...section("It replaces the installed plugin, and takes over its grants, secrets and data:", [
      `version ${JSON.stringify(before.manifest.version)}, from ${before.source === after.source ? "the same source" : `ANOTHER SOURCE, ${before.source}`}`,
      ...(damage ? [`blocked, because ${damage}`] : []),
    ]),
    ...describeChange(before.manifest, after.manifest),
    ...section("Changed files:", oldPin ? changedFiles(oldPin, pin) : ["unknown"]),
  ];
}
