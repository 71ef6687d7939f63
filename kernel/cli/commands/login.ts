import { join } from "node:path";
import { keyNameOf } from "../key-name.ts";
import { readSecret } from "../secret-input.ts";
import type { Subcommand } from "../subcommands.ts";

export default ((program, cli) =>
  program
    .command("login")
    .argument("[provider]", "a provider, or the NAME of another secret", "anthropic")
    .description("save a provider's API key")
    .action((provider) =>
      cli.withKernel(async (_, kernel) => {
        const name = keyNameOf(kernel, provider);
        kernel.vault.save(name, await readSecret(name));
        cli.print(`Saved ${name} in ${join(kernel.project.home, ".env")}, which only you can read.`);
        if (kernel.vault.source(name) === "shell")
          cli.print(`Your shell also sets ${name}, and that one is used first.`);
      }),
    )) satisfies Subcommand;
