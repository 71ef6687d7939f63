import type { Scope } from "../../../capabilities/contract.ts";
import { refuse } from "../install/files.ts";
import { capabilityNamed, findPlugin, holdings } from "../install/holdings.ts";
import { scopeProblem } from "../install/manifest.ts";
import type { Subcommand } from "../subcommands.ts";

type Options = Partial<Record<"path" | "origin" | "prefix" | "tool", string[]>> & { maxUsd?: string };

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

function scopeOf({ path, origin, prefix, tool, maxUsd }: Options): Scope {
  if (maxUsd !== undefined && !/^(\d+\.?\d*|\.\d+)$/.test(maxUsd)) refuse("--max-usd takes an amount such as 2.50.");
  const scope = { paths: path, origins: origin, prefixes: prefix, tools: tool, budgetUsd: maxUsd && Number(maxUsd) };
  return JSON.parse(JSON.stringify(scope));
}

export default ((program, cli) => {
  program
    .command("grant <plugin> [capability]")
    .description("give a plugin, in this project, what its manifest asks for or a part of that")
    .option("--path <glob>", "only these files", collect)
    .option("--origin <url>", "only these origins", collect)
    .option("--prefix <words>", "only commands that start like this", collect)
    .option("--tool <name>", "only these tools", collect)
    .option("--max-usd <amount>", "only this much of the model")
    .action((name: string, given: string | undefined, options: Options) =>
      cli.withKernel(async (call, kernel) => {
        const [plugin, capability, scope] = [findPlugin(kernel, name), capabilityNamed(given), scopeOf(options)];
        if (!capability && Object.keys(scope).length > 0) refuse("Name the capability that this scope is for.");
        const problem = capability && scopeProblem(capability, scope);
        if (problem) refuse(`${capability}: ${problem}.`);
        await call.call("policy.grant", { plugin: name, capability, granted: true, scope });
        cli.print(`Granted to ${name} in ${kernel.project.root}.`);
        cli.table(holdings(kernel, plugin));
      }),
    );
}) satisfies Subcommand;
