import { findPlugin, holdings } from "../install/holdings.ts";
import type { Subcommand } from "../subcommands.ts";

export default ((program, cli) => {
  program
    .command("grants [plugin]")
    .description("show what each plugin may do in this project, and your standing answers")
    .action((name?: string) =>
      cli.withKernel(async (call, kernel) => {
        const plugins = name === undefined ? kernel.plugins() : [findPlugin(kernel, name)];
        cli.table(plugins.flatMap((plugin) => holdings(kernel, plugin)));
        const off = plugins
          .map(({ manifest }) => manifest.name)
          .filter((one) => kernel.settings.decisions.off?.includes(one));
        if (off.length > 0) cli.print(`\nRevoked as a whole: ${off.join(", ")}`);
        const { rules } = await call.call("policy.view", {});
        if (name !== undefined || rules.length === 0) return;
        cli.print('\nStanding answers and pins ("mwk revoke --rule KEY" removes one):');
        cli.table(rules.map(({ key, reach }) => [key, reach]));
      }),
    );
}) satisfies Subcommand;
