/** A command line that a shell splits into exactly these words. */
export const quote = (words: readonly string[]): string =>
  words.map((word) => (/^[\w./:@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
