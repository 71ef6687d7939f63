// Turns "replace this text with that" into byte splices.
import type { Splice, ToolOutput } from "../../sdk/index.ts";
import { nearest } from "./nearest.ts";
import { byteLength, countLines, encode, type Text, withLf } from "./text.ts";

export interface Edit {
  oldText: string;
  newText: string;
  all?: boolean;
}

/** Characters `start` to `end` of the file give way to `text`. */
interface Replacement {
  start: number;
  end: number;
  text: string;
}

function occurrences(text: string, part: string, step: number): number[] {
  const found: number[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + step)) found.push(at);
  return found;
}

/** Maps rising offsets in `withLf(text)` to offsets in `text`. */
function offsetMapper(text: string): (offset: number) => number {
  let [passed, next] = [0, text.indexOf("\r\n")];
  return (offset) => {
    for (; next >= 0 && next - passed < offset; passed++) next = text.indexOf("\r\n", next + 2);
    return offset + passed;
  };
}

/** Lines that stay keep their own endings, and new ones take the ending of the line at which they go in. */
function withEndings(text: string, { start, end, text: replacement }: Replacement): string {
  const old = text.slice(start, end).split(/(?<=\n)/);
  const lines = replacement.split(/(?<=\n)/);
  if (!replacement.includes("\n")) return replacement;
  const room = Math.min(old.length, lines.length);
  let [head, tail] = [0, 0];
  while (head < room && withLf(old[head] ?? "") === lines[head]) head++;
  while (tail < room - head && withLf(old.at(-1 - tail) ?? "") === lines.at(-1 - tail)) tail++;
  const following = text.indexOf("\n", start + old.slice(0, head).join("").length);
  const isCrlf = text[(following >= 0 ? following : text.lastIndexOf("\n")) - 1] === "\r";
  const middle = lines.slice(head, lines.length - tail).join("");
  return [
    ...old.slice(0, head),
    isCrlf ? middle.replaceAll("\n", "\r\n") : middle,
    ...old.slice(old.length - tail),
  ].join("");
}

const refusal = (message: string, data?: string): ToolOutput => ({
  isError: true,
  message: `Nothing was changed. ${message}`,
  ...(data && { data }),
});

function missed(text: string, oldText: string, label: string): ToolOutput {
  const near = nearest(text, oldText);
  if (!near) return refusal(`${label} is not in the file. Read the file and copy the text exactly.`);
  const hint = near.onlySpacing
    ? "Only its whitespace differs from these lines, where → is a tab and · a trailing space."
    : "These lines are the nearest; copy them exactly, without the numbers.";
  return refusal(`${label} is not in the file. ${hint}`, near.lines);
}

/** Every edit is matched against the file as it is now, whatever its line endings. All apply, or none. */
export function spliceEdits({ text, encoding, bom }: Text, edits: Edit[]): Splice[] | ToolOutput {
  const plain = withLf(text);
  const replacements: (Replacement & { label: string })[] = [];
  for (const [index, edit] of edits.entries()) {
    const label = edits.length > 1 ? `oldText ${index + 1}` : "oldText";
    const [oldText, newText] = [withLf(edit.oldText), withLf(edit.newText)];
    if (!oldText) return refusal(`${label} is empty. Quote the text to replace, or use write for a whole file.`);
    if (!oldText.isWellFormed()) return refusal(`${label} holds half of a surrogate pair. Quote whole characters.`);
    const found = occurrences(plain, oldText, edit.all ? oldText.length : 1);
    if (!found.length) return missed(plain, oldText, label);
    if (found.length > 1 && !edit.all) {
      const lines = found.slice(0, 5).map((at) => countLines(plain, at) + 1);
      const where = `${lines.join(", ")}${found.length > lines.length ? ", …" : ""}`;
      return refusal(`${label} occurs ${found.length} times (lines ${where}). Quote more around it, or set all.`);
    }
    for (const start of found) replacements.push({ start, end: start + oldText.length, text: newText, label });
  }
  replacements.sort((one, other) => one.start - other.start);

  const toOriginal = offsetMapper(text);
  const splices: Splice[] = [];
  let [characters, bytes] = [0, bom.length];
  const toBytes = (offset: number) => {
    bytes += byteLength(text.slice(characters, offset), encoding);
    characters = offset;
    return bytes;
  };
  for (const [index, replacement] of replacements.entries()) {
    const previous = replacements[index - 1];
    if (previous && previous.end > replacement.start)
      return refusal(`${previous.label} and ${replacement.label} overlap. Merge them into one edit.`);
    const [start, end] = [toOriginal(replacement.start), toOriginal(replacement.end)];
    const styled = plain === text ? replacement.text : withEndings(text, { start, end, text: replacement.text });
    splices.push({ start: toBytes(start), end: toBytes(end), bytes: encode(styled, encoding) });
  }
  return splices;
}
