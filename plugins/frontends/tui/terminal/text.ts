// Measuring, cutting and wrapping text for a grid of cells.
import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui/dist/utils.js";
import { visible } from "../../../sdk/index.ts";
import { SIMPLE } from "./graphemes.ts";
import { STYLE } from "./style.ts";

export const isSimple = (line: string): boolean => SIMPLE.test(line.replace(STYLE, ""));

export function widthOf(line: string): number {
  const text = line.replace(STYLE, "");
  return SIMPLE.test(text) ? text.length : visibleWidth(text);
}

export const clip = (line: string, width: number): string =>
  widthOf(line) <= width ? line : truncateToWidth(line, Math.max(1, width), "…");

/** Foreign text, exactly: even a carriage return at the end of a line shows. */
export const exact = (text: string): string => visible(text).replaceAll("\t", "    ");

/** Foreign text for reading. */
export const safe = (text: string): string => exact(text.replaceAll("\r\n", "\n"));

/** The start of foreign text, on one line. */
export const oneLine = (text: string): string =>
  safe(text.length > 500 ? `${text.slice(0, 500)}…` : text)
    .replace(/\s+/g, " ")
    .trim();

/** Wraps styled prose at spaces. Later rows are indented as far as `lead` reaches. */
export function wrap(text: string, width: number, lead = ""): string[] {
  const indent = " ".repeat(widthOf(lead));
  const room = Math.max(2, width - indent.length);
  const rows = !text.includes("\n") && widthOf(text) <= room ? [text] : wrapTextWithAnsi(text, room);
  return rows.map((row, index) => (index === 0 ? lead : indent) + row);
}

/**
 * Cuts one unstyled line into rows and drops nothing, spaces included. Terminals disagree on which characters
 * are wide, so any that might be counts as two cells.
 */
export function fold(line: string, width: number): string[] {
  const rows: string[] = [];
  let [row, used] = ["", 0];
  for (const character of line) {
    const cells = character < "\u1100" || SIMPLE.test(character) ? 1 : 2;
    if (row && used + cells > width) {
      rows.push(row);
      [row, used] = ["", 0];
    }
    row += character;
    used += cells;
  }
  return [...rows, row];
}

export const count = (amount: number, noun: string): string =>
  `${amount.toLocaleString("en-US")} ${noun}${amount === 1 ? "" : "s"}`;

/** Two columns, the first padded to its widest cell. */
export function columns(rows: [string, string][], width: number): string[] {
  const first = Math.max(0, ...rows.map(([name]) => widthOf(name))) + 2;
  return rows.flatMap(([name, text]) => wrap(text, width, `  ${name}${" ".repeat(first - widthOf(name))}`));
}
