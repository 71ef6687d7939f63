import type { ToolOutput } from "../../sdk/index.ts";
import { countLines } from "./text.ts";

const DEFAULT_LINES = 2000;
const MAX_LINE_LENGTH = 2000;
const MAX_PAGE_LENGTH = 50_000;

/** Cuts between characters. */
export function clip(line: string, max = MAX_LINE_LENGTH): string {
  if (line.length <= max) return line;
  const kept = line.slice(0, max).replace(/[\uD800-\uDBFF]$/, "");
  return `${kept}… [${line.length - kept.length} more characters]`;
}

/** Some lines of `text`, from line `offset`, and how to get the next. */
export function page(text: string, offset: number, limit = DEFAULT_LINES, numbered = true): ToolOutput {
  const total = countLines(text) + (text.endsWith("\n") ? 0 : 1);
  if (offset > total) return { isError: true, message: `There are only ${total} lines. Use a smaller offset.` };
  let at = 0;
  for (let line = 1; line < offset; line++) at = text.indexOf("\n", at) + 1;
  const lines: string[] = [];
  let isClipped = false;
  for (let length = 0; at < text.length && lines.length < limit && length < MAX_PAGE_LENGTH; ) {
    const found = text.indexOf("\n", at);
    const end = found < 0 ? text.length : found;
    const whole = text.slice(at, text[end - 1] === "\r" ? end - 1 : end);
    const line = clip(whole, limit === 1 ? MAX_PAGE_LENGTH : MAX_LINE_LENGTH);
    isClipped ||= line !== whole;
    lines.push(numbered ? `${offset + lines.length}\t${line}` : line);
    length += line.length + 6;
    at = end + 1;
  }
  const last = offset + lines.length - 1;
  const notes = [
    last < total && `Lines ${offset}-${last} of ${total}. Continue with offset ${last + 1}.`,
    isClipped && limit > 1 && "Long lines are cut; limit 1 shows more of one.",
  ].filter(Boolean);
  return { data: lines.join("\n"), ...(notes.length > 0 && { message: notes.join(" ") }) };
}
