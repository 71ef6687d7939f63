import type { Host, PluginInfo } from "../../../capabilities/host.ts";
import type { CapabilityName } from "../../../capabilities/names.ts";
import { catalogOf } from "../../../capabilities/tools/catalog.ts";
import { refuse } from "../install/files.ts";
import { capabilityNamed, findPlugin, requestedBy } from "../install/holdings.ts";
import type { Subcommand } from "../subcommands.ts";

/** Other capabilities that reach the same files. */
const ALSO_THROUGH: Partial<Record<CapabilityName, CapabilityName[]>> = {
  "files.read": ["commands", "commands.read"],
  "files.write": ["commands"],
};

function* consequences(host: Host, plugin: PluginInfo, only?: CapabilityName): Generator<string> {
  const revoked = only ? [only] : requestedBy(plugin);
  const tools = [...catalogOf(host).values()].filter((tool) => tool.plugin === plugin);
  const lost = tools.filter(({ needs }) => !only || needs.includes(only));
  if (lost.length > 0) yield `No longer offered to the model: ${lost.map((tool) => tool.name).join(", ")}`;
  const holders = (capability: CapabilityName) =>
    host
      .plugins()
      .flatMap((other) => (host.scopes(other, capability) ? other.manifest.name : []))
      .join(", ");
  for (const capability of revoked) {
    yield holders(capability)
      ? `${capability} is still held by: ${holders(capability)}`
      : `No plugin holds ${capability} now.`;
    for (const other of ALSO_THROUGH[capability] ?? [])
      if (holders(other)) yield `  ${other} reaches files too, and is held by: ${holders(other)}`;
  }
}

export default ((program, cli) => {
  program
    .command("revoke [plugin] [capability]")
    .description("take a capability, or all of them, from a plugin in this project")
    .option("--rule <key>", 'remove a standing answer that "mwk grants" lists')
    .action((name: string | undefined, given: string | undefined, { rule }: { rule?: string }) =>
      cli.withKernel(async (call, kernel) => {
        if (rule !== undefined && name === undefined) {
          await call.call("policy.forget", { key: rule });
          return cli.print(`Removed the rule ${rule}.`);
        }
        if (name === undefined || rule !== undefined) refuse("Name either a plugin or a --rule.");
        const [plugin, capability] = [findPlugin(kernel, name), capabilityNamed(given)];
        await call.call("policy.grant", { plugin: name, capability, granted: false });
        cli.print(`Revoked from ${name} in ${kernel.project.root}: ${capability ?? "everything"}`);
        for (const line of consequences(kernel, plugin, capability)) cli.print(line);
      }),
    );
}) satisfies Subcommand;
