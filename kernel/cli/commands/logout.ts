import { declaredSecrets } from "../../registry.ts";
import { keyNameOf } from "../key-name.ts";
import type { Subcommand } from "../subcommands.ts";

export default ((program, cli) =>
  program
    .command("logout")
    .argument("[provider]", "a provider, or the NAME of another secret; by default, every provider")
    .description("remove saved API keys")
    .action((provider) =>
      cli.withKernel((_, kernel) => {
        const { vault } = kernel;
        const bundled = kernel.plugins().filter(({ installed }) => !installed);
        const names = provider ? [keyNameOf(kernel, provider)] : declaredSecrets(bundled);
        const saved = names.filter((name) => vault.reveal(name) !== undefined);
        for (const name of saved) vault.save(name, undefined);
        cli.print(saved.length > 0 ? `Removed ${saved.join(", ")}.` : "No such key is saved.");
        for (const name of names) if (vault.source(name) === "shell") cli.print(`Your shell still sets ${name}.`);
      }),
    )) satisfies Subcommand;
