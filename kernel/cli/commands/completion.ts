import { Argument, type Command } from "commander";
import { MODES } from "../../../capabilities/names.ts";
import { FLAGS } from "../flags.ts";
import type { Subcommand } from "../subcommands.ts";

const wordsAfter = (command: Command): string[] => [
  ...command.commands.flatMap((child) => [child.name(), ...child.options.flatMap(({ long }) => long ?? [])]),
  ...command.options.flatMap(({ long }) => long ?? []),
];

function scripts(program: Command) {
  const first = [
    ...program.commands.map((command) => command.name()),
    ...Object.keys(FLAGS).map((name) => `--${name}`),
  ];
  const later = program.commands.map((command) => [command.name(), [...new Set(wordsAfter(command))].join(" ")]);
  const bash = `_mwk() {
  local words
  case "\${COMP_WORDS[1]}:$COMP_CWORD" in
${later.map(([name, words]) => `    ${name}:[2-9]) words="${words}" ;;`).join("\n")}
    *) words="${first.join(" ")}" ;;
  esac
  [ "\${COMP_WORDS[COMP_CWORD-1]}" = --mode ] && words="${MODES.join(" ")}"
  COMPREPLY=($(compgen -W "$words" -- "\${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _mwk mwk`;
  const fish = [
    `complete -c mwk -n __fish_use_subcommand -a "${first.join(" ")}"`,
    `complete -c mwk -l mode -x -a "${MODES.join(" ")}"`,
    ...later.map(([name, words]) => `complete -c mwk -n "__fish_seen_subcommand_from ${name}" -a "${words}"`),
  ];
  return { bash, zsh: `autoload -U +X bashcompinit && bashcompinit\n${bash}`, fish: fish.join("\n") };
}

export default ((program, cli) =>
  program
    .command("completion")
    .description("print the completion script for a shell")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .action((shell: "bash" | "zsh" | "fish") => cli.print(scripts(program)[shell]))) satisfies Subcommand;
