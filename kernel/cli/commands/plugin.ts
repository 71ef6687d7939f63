import { resolve } from "node:path";
import { readIndex } from "../../install/index.ts";
import { tampering } from "../../install/pins.ts";
import { APPROVE_OPTION } from "../consent.ts";
import { findPlugin, holdings } from "../install/holdings.ts";
import { builtIn, findInstalled, install, remove } from "../install/install.ts";
import { scaffold } from "../install/scaffold.ts";
import { resolveSource } from "../install/sources.ts";
import { describe, section } from "../install/words.ts";
import type { Subcommand } from "../subcommands.ts";

type Options = { approve?: string };

export default ((program, cli) => {
  const plugin = program.command("plugin").description("install, inspect, remove or write plugins");
  plugin
    .command("install <source>")
    .description("install from a folder, a manifest, a tarball, an npm name or a git URL")
    .option(...APPROVE_OPTION)
    .action((source: string, { approve }: Options) =>
      cli.withKernel(async (call) => cli.print(await install(call, resolveSource(source, process.cwd()), { approve }))),
    );
  plugin
    .command("update <name>")
    .description("fetch a plugin again, and show the difference for approval")
    .option(...APPROVE_OPTION)
    .action((name: string, { approve }: Options) =>
      cli.withKernel(async (call, { project }) =>
        cli.print(await install(call, findInstalled(project.home, name).source, { approve, expected: name })),
      ),
    );
  plugin
    .command("list", { isDefault: true })
    .description("show the bundled and installed plugins")
    .action(() =>
      cli.withKernel((_, kernel) =>
        cli.table(
          kernel.plugins().map(({ manifest: { name, version, description }, installed }) => {
            const state = !installed
              ? "bundled"
              : tampering(installed.folder, installed.hash)
                ? "blocked"
                : "installed";
            return [name, version, state, description];
          }),
        ),
      ),
    );
  plugin
    .command("show <name>")
    .description("show what a plugin adds and may do")
    .action((name: string) =>
      cli.withKernel((_, kernel) => {
        const shown = findPlugin(kernel, name);
        const { manifest, installed } = shown;
        const damage = installed && tampering(installed.folder, installed.hash);
        const origin = installed
          ? [findInstalled(kernel.project.home, name).source, `pinned in ${installed.folder}`]
          : ["mwk itself"];
        const lines = [
          ...describe(manifest, Boolean(installed)),
          ...section("From:", origin),
          ...section(
            "In this project:",
            holdings(kernel, shown).map(([, capability, state]) => `${capability}: ${state}`),
          ),
          ...section("Blocked, because it is not what was approved:", damage ? [damage] : []),
        ];
        cli.print(lines.join("\n"));
      }),
    );
  plugin
    .command("remove <name>")
    .description("remove a plugin with its grants, secrets and stored data")
    .action((name: string) =>
      cli.withKernel((call) => {
        remove(call, name);
        cli.print(`Removed ${name}, with its grants, secrets and stored data.`);
      }),
    );
  plugin
    .command("init <dir>")
    .description("write a tool plugin with a test")
    .action((dir: string) => {
      const taken = [...builtIn(), ...readIndex(cli.project.home).map(({ manifest }) => manifest)];
      const name = scaffold(
        resolve(dir),
        taken.map((manifest) => manifest.name),
      );
      cli.print(`Wrote the plugin ${name}. In ${resolve(dir)}:\n  npm test\n  mwk plugin install .`);
    });
}) satisfies Subcommand;
