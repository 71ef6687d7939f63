import { type Paint, style } from "../terminal/style.ts";
import { fold } from "../terminal/text.ts";

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const NOISE = /^(?:Index: |===|diff |index |$)/;
const PAINTS: Record<string, Paint> = { "+": style.green, "-": style.red, "\\": style.dim };

type DiffLine = { kind: "change"; number: string; text: string } | { kind: "file" | "gap" | "note"; text: string };

/** Follows each hunk's counts, so that a changed line that looks like a header is still shown as a change. */
function* parse(diff: string): Generator<DiffLine> {
  let [before, after, removable, addable, hunks] = [0, 0, 0, 0, 0];
  let oldName = "";
  for (const text of diff.split("\n")) {
    const hunk = HUNK.exec(text);
    if (text.startsWith("\\")) yield { kind: "change", number: "", text };
    else if (removable > 0 || addable > 0) {
      yield { kind: "change", number: String(text[0] === "-" ? before : after), text };
      if (text[0] !== "+") [before, removable] = [before + 1, removable - 1];
      if (text[0] !== "-") [after, addable] = [after + 1, addable - 1];
    } else if (hunk) {
      [before, removable] = [Number(hunk[1]), Number(hunk[2] ?? 1)];
      [after, addable] = [Number(hunk[3]), Number(hunk[4] ?? 1)];
      if (hunks++ > 0) yield { kind: "gap", text: "…" };
    } else if (text.startsWith("--- ")) oldName = text;
    else if (text.startsWith("+++ ")) {
      hunks = 0;
      const name = text.startsWith("+++ /dev/null") ? `${oldName} (deleted)` : text;
      yield { kind: "file", text: name.slice(4).replace(/^[ab]\//, "") };
    } else if (!NOISE.test(text)) yield { kind: "note", text };
  }
}

/** Rows for a unified diff that has been made safe to print. */
export function diffRows(diff: string, width: number, { names = false } = {}): string[] {
  const lines = [...parse(diff)];
  const digits = lines.reduce((most, line) => Math.max(most, line.kind === "change" ? line.number.length : 0), 1);
  const gutter = (number: string) => style.dim(`  ${number.padStart(digits)} `);
  return lines.flatMap((line) => {
    if (line.kind === "file") return names ? ["", ...fold(line.text, width).map(style.bold)] : [];
    if (line.kind === "gap") return [gutter(line.text)];
    if (line.kind !== "change") return fold(line.text, width - 2).map((row) => `  ${row}`);
    const sign = line.text[0] ?? " ";
    const paint = PAINTS[sign] ?? String;
    return fold(line.text.slice(1), width - digits - 5).map(
      (row, index) => gutter(index === 0 ? line.number : "") + paint(`${index === 0 ? sign : " "} ${row}`),
    );
  });
}

export function diffSize(diff: string): string {
  const signs = [...parse(diff)].flatMap((line) => (line.kind === "change" ? [line.text[0]] : []));
  const amount = (sign: string) => signs.filter((each) => each === sign).length;
  return `+${amount("+")} -${amount("-")}`;
}
