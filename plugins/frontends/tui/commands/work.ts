// Looking at what the session has done, and taking it back.
import { style } from "../terminal/style.ts";
import { columns, count, oneLine, safe } from "../terminal/text.ts";
import { diffRows } from "../view/diff.ts";
import { cost } from "../view/status.ts";
import { expandedRows, outputRows, title } from "../view/tool-call.ts";
import type { Scene } from "./command.ts";

const LISTED_FILES = 12;

function listed(verb: string, paths: string[]): string {
  const more = paths.length > LISTED_FILES ? ` and ${paths.length - LISTED_FILES} more` : "";
  return `${verb} ${paths.slice(0, LISTED_FILES).join(", ")}${more}`;
}

export const undo =
  (redo: boolean) =>
  async ({ ui: { transcript }, chat }: Scene): Promise<void> => {
    const report = await chat.task((signal) => chat.kernel.call("checkpoints.undo", { redo }, { signal }));
    const changes = [
      ...(report.restored.length > 0 ? [listed("Restored", report.restored)] : []),
      ...(report.removed.length > 0 ? [listed("Removed", report.removed)] : []),
    ];
    for (const change of changes) transcript.note(change);
    for (const note of report.notes) transcript.note(note, "warning");
    if (changes.length > 0) chat.carry(`I ran /${redo ? "redo" : "undo"} on the files. ${changes.join(". ")}.`);
    else if (report.notes.length === 0) transcript.note("No file had to change.");
  };

export async function showDiff({ ui: { screen, transcript }, chat }: Scene): Promise<void> {
  const { diff } = await chat.task((signal) => chat.kernel.call("checkpoints.diff", {}, { signal }));
  if (diff.trim()) screen.print(diffRows(safe(diff), screen.columns, { names: true }));
  else transcript.note("This session has changed nothing.");
}

export async function showCost({ ui: { screen, transcript }, chat }: Scene): Promise<void> {
  const { total, context, contextWindow } = chat.meter;
  if (!total) return transcript.note("Nothing has been spent since this session opened. mwk spend shows the rest.");
  const unpriced = total.unpricedCalls > 0 ? ` (${count(total.unpricedCalls, "call")} with no known price)` : "";
  const window = contextWindow ? ` of ${contextWindow.toLocaleString("en-US")}` : "";
  const rows: [string, string][] = [
    [style.dim("Cost"), cost(total) + unpriced],
    [style.dim("Used"), `${count(total.tokens, "token")} in ${count(total.steps, "step")}`],
    [style.dim("Context"), count(context ?? 0, "token") + window],
  ];
  screen.print(columns(rows, screen.columns));
}

export async function jobs({ ui: { screen, transcript, dialogs }, chat }: Scene): Promise<void> {
  const all = await chat.kernel.call("commands.jobs", {});
  if (all.length === 0) return transcript.note("There are no background commands.");
  const options = all.map((value) => ({ value, label: oneLine(value.command), hint: value.status }));
  const chosen = await dialogs.pick("Background commands", options);
  if (!chosen) return;
  const action =
    chosen.status === "running"
      ? await dialogs.pick<"commands.output" | "commands.stop">(oneLine(chosen.command), [
          { value: "commands.output", label: "Show its output" },
          { value: "commands.stop", label: "Stop it" },
        ])
      : "commands.output";
  if (!action) return;
  const { job } = chosen;
  const { status, output } = await (action === "commands.stop"
    ? chat.kernel.call(action, { job })
    : chat.kernel.call(action, { job, offset: 0 }));
  transcript.note(`${chosen.command}: ${status}`);
  screen.print(outputRows(output, screen.columns));
}

export async function expandToolCall({ ui: { screen, transcript, dialogs } }: Scene): Promise<void> {
  const options = transcript.runs.toReversed().map((run) => ({ value: run, label: title(run) }));
  if (options.length === 0) return transcript.note("There is no tool call to expand yet.");
  const run = await dialogs.pick("Expand a tool call, newest first", options);
  if (run) screen.print(["", ...expandedRows(run, screen.columns), ""]);
}
