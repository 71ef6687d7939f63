import { BAN_KINDS, type BanKind } from "../../../capabilities/names.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import type { Subcommand } from "../subcommands.ts";

const EFFECTS: Record<BanKind, string> = {
  path: "keep every tool from reading, searching or changing a path or glob",
  command: "keep a command from running, however it is chained or wrapped",
  "mcp-tool": "hide an MCP tool from the model",
};

export default ((program, cli) => {
  const forbid = program.command("forbid").description("ban a path, command or MCP tool in this project");
  for (const kind of BAN_KINDS)
    forbid
      .command(`${kind} <value...>`)
      .description(EFFECTS[kind])
      .allowUnknownOption(kind === "command")
      .action((words: string[]) =>
        cli.withKernel(async (call) => {
          for (const value of kind === "command" ? [words.join(" ")] : words) {
            const { warning } = await call.call("policy.forbid", { kind, value });
            cli.print([`Forbidden in this project: ${kind} ${value}`, warning].filter(Boolean).join("\n"));
          }
        }),
      );
  forbid
    .command("list", { isDefault: true })
    .description("show the bans")
    .action(() =>
      cli.withKernel((_, { settings: { bans } }) =>
        bans.length > 0 ? cli.table(bans.map(({ kind, value }) => [kind, value])) : cli.print("Nothing is forbidden."),
      ),
    );
  forbid
    .command("remove <words...>")
    .usage("[path|command|mcp-tool] VALUE")
    .description("lift a ban")
    .allowUnknownOption()
    .action((words: string[]) =>
      cli.withKernel(async (call, { settings }) => {
        const named = words.length > 1 ? BAN_KINDS.find((one) => one === words[0]) : undefined;
        const value = words.slice(named ? 1 : 0).join(" ");
        const kinds = new Set(settings.bans.filter((ban) => ban.value === value).map((ban) => ban.kind));
        if (!named && kinds.size > 1)
          throw new MwkError("config", `Say which: mwk forbid remove ${[...kinds].join("|")} ${value}`);
        const kind = named ?? [...kinds][0] ?? "path";
        await call.call("policy.unforbid", { kind, value });
        cli.print(`No longer forbidden: ${kind} ${value}`);
      }),
    );
}) satisfies Subcommand;
