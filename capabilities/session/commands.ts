import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import type { CommandInfo, CommandOutput } from "../contract.ts";
import type { Call, PluginInfo } from "../host.ts";
import type { CapabilityName } from "../names.ts";
import { isNeeded } from "../tools/hooks.ts";
import { validate } from "../validate.ts";
import { turnsOf } from "./turn.ts";

const listSchema = z.array(z.object({ name: z.string().check(z.regex(/^[\w:.-]{1,100}$/)), description: z.string() }));
const outputSchema = z.object({ text: z.optional(z.string()), prompt: z.optional(z.string()) });

const needsOf = ({ manifest }: PluginInfo) =>
  (Object.keys(manifest.capabilities) as CapabilityName[]).filter((capability) => capability !== "approve");

/** Slash commands: first those that manifests list, then those that plugins find, such as Markdown files. */
export async function listCommands(call: Call): Promise<CommandInfo[]> {
  const plugins = call.host
    .plugins()
    .filter(({ manifest }) => !call.host.settings.decisions.off?.includes(manifest.name));
  const from = (plugin: PluginInfo) => (command: Omit<CommandInfo, "plugin">) => ({
    ...command,
    plugin: plugin.manifest.name,
  });
  const commands = plugins.flatMap((plugin) => (plugin.manifest.commands ?? []).map(from(plugin)));
  for (const plugin of plugins.filter((one) => one.manifest.findsCommands && isNeeded(call.host, one))) {
    const found = await call.invoke(plugin, "findCommands", {}, { needs: needsOf(plugin) });
    commands.push(...call.host.redacted(validate(listSchema, found, "A bad list of commands")).map(from(plugin)));
  }
  return commands.filter(({ name }, index) => commands.findIndex((first) => first.name === name) === index);
}

export async function runCommand(call: Call, name: string, input: string): Promise<CommandOutput> {
  const { host, session } = call;
  const owner = (await listCommands(call)).find((command) => command.name === name)?.plugin;
  const plugin = host.plugins().find(({ manifest }) => manifest.name === owner);
  if (!plugin) throw new MwkError("not_found", `There is no command /${name}. /help lists them.`);
  const args = { name, input: host.redactor.text(input), conversation: `${session.id} ` };
  const run = (signal?: AbortSignal) => call.invoke(plugin, "command", args, { needs: needsOf(plugin), signal });
  // A command that rewrites the conversation cannot run beside a turn.
  const output = await (plugin.manifest.capabilities.conversation ? turnsOf(session).exclusively(call, run) : run());
  return host.redacted(validate(outputSchema, output, `/${name} gave a bad result`));
}
