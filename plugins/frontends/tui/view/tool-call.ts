// How one tool call looks: while it runs, as one line when it is done, and expanded.
import { style } from "../terminal/style.ts";
import { clip, count, fold, oneLine, safe, widthOf, wrap } from "../terminal/text.ts";
import { diffRows, diffSize } from "./diff.ts";

export interface ToolRun {
  name: string;
  args: Record<string, unknown>;
  agent?: string;
  /** The end of the output so far, then the result. */
  text: string;
  isError?: boolean;
  diff?: string;
}

const SUBJECTS = ["command", "pattern", "path", "url", "query", "description"];
const LIVE_LINES = 5;
const ERROR_LINES = 4;
const DIFF_ROWS = 24;

export function title({ name, args, agent }: ToolRun): string {
  const subject = [...SUBJECTS.map((key) => args[key]), ...Object.values(args)].find((arg) => typeof arg === "string");
  const owner = agent ? style.dim(`${oneLine(agent)} › `) : "";
  return `${owner}${style.bold(oneLine(name))} ${oneLine(subject ?? "")}`.trimEnd();
}

const linesOf = (text: string) => (text.trim() ? text.trimEnd().split(/\r?\n/) : []);
const quoted = (row: string) => `  ${style.dim("│")} ${row}`;
const glimpse = (line: string, width: number) => quoted(style.dim(clip(safe(line.slice(0, 500)), width - 4)));

export const outputRows = (text: string, width: number): string[] =>
  linesOf(text).flatMap((line) => fold(safe(line), width - 4).map(quoted));

export function runningRows(run: ToolRun, width: number): string[] {
  // A progress bar rewrites its line with carriage returns: only its latest state is of interest.
  const tail = linesOf(run.text).slice(-LIVE_LINES);
  return [`${style.dim("○")} ${title(run)}`, ...tail.map((line) => glimpse(line.replace(/^.*\r/s, ""), width))];
}

function headline(run: ToolRun, outcome: string, width: number): string {
  const suffix = outcome && style.dim(` · ${outcome}`);
  return `${run.isError ? style.red("×") : style.green("●")} ${clip(title(run), width - 2 - widthOf(suffix))}${suffix}`;
}

export function finishedRows(run: ToolRun, width: number): string[] {
  const lines = linesOf(run.text);
  if (run.isError) {
    const said = lines.filter((line) => line.trim());
    const shown = said.length > ERROR_LINES + 1 ? [said[0] ?? "", "…", ...said.slice(1 - ERROR_LINES)] : said;
    const rows = shown.flatMap((line) => wrap(safe(line.slice(0, 500)), width - 4));
    return [headline(run, "", width), ...rows.map((row) => quoted(style.dim(row)))];
  }
  if (!run.diff) {
    const [only = ""] = lines;
    const isBrief = lines.length <= 1 && run.name !== "read" && only.length <= width / 3;
    return [headline(run, isBrief ? oneLine(only) : count(lines.length, "line"), width)];
  }
  const rows = diffRows(safe(run.diff), width);
  const more = rows.length > DIFF_ROWS ? [style.dim(`  … ${count(rows.length - DIFF_ROWS, "more row")} (Ctrl-O)`)] : [];
  return [headline(run, diffSize(run.diff), width), ...rows.slice(0, DIFF_ROWS), ...more, ""];
}

export function expandedRows(run: ToolRun, width: number): string[] {
  const head = headline(run, "", width);
  if (run.diff) return [head, ...diffRows(safe(run.diff), width)];
  const args = Object.entries(run.args)
    .map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)] as const)
    .filter(([, value]) => !head.endsWith(` ${value}`))
    .flatMap(([key, value]) => safe(`${key}: ${value}`).split("\n"))
    .flatMap((line) => fold(line, width - 2).map((row) => `  ${style.dim(row)}`));
  return [head, ...args, ...outputRows(run.text, width)];
}
