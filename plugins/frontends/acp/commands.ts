import type { AvailableCommand } from "@agentclientprotocol/sdk";
import type { CommandOutput, Kernel, UndoReport } from "../../sdk/index.ts";

interface Command extends AvailableCommand {
  /** Of its output, for the editor to colour. */
  language?: string;
  run(input: string, signal: AbortSignal): Promise<CommandOutput>;
}

const undoText = ({ restored, removed, notes }: UndoReport) =>
  [...restored.map((path) => `Restored ${path}`), ...removed.map((path) => `Removed ${path}`), ...notes].join("\n") ||
  "Nothing changed.";

/** What the editor has no control of its own for, then the commands of other plugins. */
export async function slashCommands(kernel: Kernel): Promise<Command[]> {
  const undo = (redo: boolean) => async (_: string, signal: AbortSignal) => ({
    text: undoText(await kernel.call("checkpoints.undo", { redo }, { signal })),
  });
  const own: Command[] = [
    { name: "undo", description: "Take back the last turn's changes to files", run: undo(false) },
    { name: "redo", description: "Take back the last undo", run: undo(true) },
    {
      name: "diff",
      description: "Show what this session has changed",
      language: "diff",
      run: async () => ({ text: (await kernel.call("checkpoints.diff", {})).diff || "Nothing has changed." }),
    },
    {
      name: "model",
      description: "Show or change the model",
      input: { hint: "PROVIDER/ID" },
      run: async (model) => ({ text: (await kernel.call("session.set", model ? { model } : {})).model ?? "No model." }),
    },
  ];
  const others = (await kernel.call("session.commands", {})).filter(
    ({ name }) => !own.some((mine) => mine.name === name),
  );
  return own.concat(
    others.map(({ name, description }) => ({
      name,
      description,
      input: { hint: "input, if any" },
      run: (input, signal) => kernel.call("session.command", { name, input }, { signal }),
    })),
  );
}
