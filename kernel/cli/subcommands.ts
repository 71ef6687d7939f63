import { Command, CommanderError } from "commander";
import { Cli } from "./cli.ts";
import { reportingErrors } from "./exit.ts";
import { FLAGS, SUBCOMMANDS, VERSION } from "./flags.ts";

/** The default export of a file in `commands/`. An action may set `cli.exitCode`. */
export type Subcommand = (program: Command, cli: Cli) => unknown;

function runHelp(): string {
  const rows = Object.entries(FLAGS).map(([name, flag]) => {
    const spelled = `${"short" in flag ? `-${flag.short}, ` : "    "}--${name}${"value" in flag ? ` ${flag.value}` : ""}`;
    return `  ${spelled.padEnd(26)}${flag.help}`;
  });
  return `Usage: mwk [OPTIONS] [PROMPT]     work in the terminal, or with -p print one answer
       mwk COMMAND                see "mwk COMMAND --help"\n\nOptions:\n${rows.join("\n")}\n`;
}

export const main = reportingErrors(async (args) => {
  // A reader that has gone, as after `| head`, is no failure of mwk's.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  const program = new Command("mwk")
    .version(VERSION, "-v, --version")
    .option("--cwd <dir>", FLAGS.cwd.help)
    .option("--verbose", FLAGS.verbose.help)
    .helpCommand(false)
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, "mwk:")) });
  const cli = new Cli(program);
  // Loading only the one that is named keeps each as quick as if it were alone.
  const named = args.find((arg, index) => SUBCOMMANDS.includes(arg) && args[index - 1] !== "--cwd");
  for (const name of named && named !== "completion" ? [named] : SUBCOMMANDS)
    (await import(`./commands/${name}.ts`)).default(program, cli);
  program.helpInformation = () => {
    const rows = program.commands.map((command) => `  ${command.name().padEnd(12)}${command.description()}`);
    return `${runHelp()}\nCommands:\n${rows.join("\n")}\n`;
  };
  try {
    await program.parseAsync(args, { from: "user" });
    return cli.exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    throw error;
  }
});
