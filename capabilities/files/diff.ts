import { structuredPatch } from "diff";

const CONTEXT = 3;
/** Past this many changed lines the shortest diff takes too long to find, so all that lies between is shown. */
const MAX_EDIT_LENGTH = 600;

const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];
const marked = (mark: string, lines: string[]) => lines.map((line) => mark + line.replace(/\n$/, ""));

/** A unified diff. `before` is absent for a new file. */
export function unifiedDiff(name: string, before: string | undefined, after: string): string {
  let [old, now] = [linesOf(before ?? ""), linesOf(after)];
  const room = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < room && old[head] === now[head]) head++;
  while (tail < room - head && old[old.length - 1 - tail] === now[now.length - 1 - tail]) tail++;
  [head, tail] = [Math.max(0, head - CONTEXT), Math.max(0, tail - CONTEXT)];
  [old, now] = [old.slice(head, old.length - tail), now.slice(head, now.length - tail)];
  const options = { context: CONTEXT, maxEditLength: MAX_EDIT_LENGTH };
  const hunks = structuredPatch("", "", old.join(""), now.join(""), "", "", options)?.hunks ?? [
    {
      oldStart: 1,
      oldLines: old.length,
      newStart: 1,
      newLines: now.length,
      lines: [...marked("-", old), ...marked("+", now)],
    },
  ];
  const range = (start: number, count: number) => `${head + start - (count ? 0 : 1)},${count}`;
  const body = hunks.map(
    (hunk) =>
      `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@\n${hunk.lines.join("\n")}\n`,
  );
  return `--- ${before === undefined ? "/dev/null" : name}\n+++ ${name}\n${body.join("")}`;
}
