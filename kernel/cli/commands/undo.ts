import { APPROVE_OPTION, hasTerminal } from "../consent.ts";
import type { Subcommand } from "../subcommands.ts";

const MAX_LISTED = 40;

interface Options {
  redo?: boolean;
  keepEdits?: boolean;
  keepGit?: boolean;
  approve?: string;
}

export default ((program, cli) => {
  const list = (lines: string[]): void => {
    for (const line of lines.slice(0, MAX_LISTED)) cli.print(line.replaceAll("\n", "\\n"));
    if (lines.length > MAX_LISTED) cli.print(`and ${lines.length - MAX_LISTED} more`);
  };
  program
    .command("undo")
    .description("put the working tree back to the start of the last turn")
    .option("--redo", "take back the last undo")
    .option("--keep-edits", "leave the files that were changed after the turn")
    .option("--keep-git", "leave branches and the index")
    .option(...APPROVE_OPTION)
    .action(({ approve, redo, keepEdits, keepGit }: Options) =>
      cli.withKernel(
        async (call) => {
          const request = { redo, keepEdits, keepGit, askOnce: approve !== undefined || !hasTerminal() };
          const { restored, removed, notes } = await call.call("checkpoints.undo", request);
          list(restored.map((path) => `restored ${path}`));
          list(removed.map((path) => `removed  ${path}`));
          for (const note of notes) list([note]);
          if (restored.length + removed.length === 0) cli.print("No file was changed.");
          else if (!redo) cli.print('To take this back, run "mwk undo --redo".');
        },
        { approve },
      ),
    );
}) satisfies Subcommand;
