export type Paint = (text: string) => string;

const sgr =
  (on: number, off: number): Paint =>
  (text) =>
    text && `\x1b[${on}m${text}\x1b[${off}m`;

/** Only the terminal's own palette and no backgrounds, so that every theme, light or dark, stays readable. */
export const style = {
  bold: sgr(1, 22),
  dim: sgr(2, 22),
  italic: sgr(3, 23),
  underline: sgr(4, 24),
  strike: sgr(9, 29),
  red: sgr(31, 39),
  green: sgr(32, 39),
  yellow: sgr(33, 39),
  blue: sgr(34, 39),
  magenta: sgr(35, 39),
  cyan: sgr(36, 39),
};

// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches escape sequences
export const STYLE = /(\x1b\[[\d;]*m)/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches escape sequences
const COLOUR = /\x1b\[3\dm/g;

export const withoutColour = (line: string): string => line.replace(COLOUR, "");
