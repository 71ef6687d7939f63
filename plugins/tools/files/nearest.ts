import { clip } from "./page.ts";

const MAX_LINES = 30;
/** A line that recurs more often than this, such as a closing brace, says little about where the text is. */
const MAX_REPEATS = 50;

const squeezed = (line: string) => line.replace(/\s+/g, "");
const wordsOf = (line: string): string[] => line.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

function highest(scores: Iterable<[number, number]>): number | undefined {
  let best: [number, number] | undefined;
  for (const entry of scores) if (entry[1] > (best?.[1] ?? 0)) best = entry;
  return best?.[0];
}

/** Each line that is there, spacing aside, votes for where the text would start. */
function byLines(lines: string[], wanted: string[]): number | undefined {
  const places = new Map<string, number[]>(wanted.map((line) => [squeezed(line), []]));
  places.delete("");
  for (const [index, line] of lines.entries()) places.get(squeezed(line))?.push(index);
  const votes = new Map<number, number>();
  for (const [offset, line] of wanted.entries()) {
    const found = places.get(squeezed(line)) ?? [];
    for (const index of found.slice(0, MAX_REPEATS))
      votes.set(index - offset, (votes.get(index - offset) ?? 0) + line.trim().length / found.length);
  }
  return highest(votes);
}

/** The line that shares most words with the longest one wanted. */
function byWords(lines: string[], wanted: string[]): number | undefined {
  const longest = wanted.reduce((one, other) => (other.length > one.length ? other : one));
  const words = new Set(wordsOf(longest));
  const likeness = (line: string) => {
    const own = new Set(wordsOf(line));
    return [...own].filter((word) => words.has(word)).length / (own.size + words.size);
  };
  const index = highest(lines.map(likeness).entries());
  return index === undefined ? undefined : index - wanted.indexOf(longest);
}

/** The numbered lines of `text` that are most like `missed`, and whether only their spacing differs. */
export function nearest(text: string, missed: string): { lines: string; onlySpacing: boolean } | undefined {
  const [lines, wanted] = [text.split("\n"), missed.replace(/\n$/, "").split("\n")];
  const start = byLines(lines, wanted) ?? byWords(lines, wanted);
  if (start === undefined) return undefined;
  const first = Math.max(0, start);
  const found = lines.slice(first, start + wanted.length);
  const onlySpacing = squeezed(found.join("")).includes(squeezed(missed));
  const differs = found.findIndex((line, index) => !line.includes(wanted[index + first - start] ?? ""));
  const skipped = Math.max(0, Math.min(differs - 3, found.length - MAX_LINES));
  const shown = (line: string) =>
    onlySpacing ? line.replaceAll("\t", "→").replace(/ +$/, (spaces) => "·".repeat(spaces.length)) : line;
  const numbered = found
    .slice(skipped, skipped + MAX_LINES)
    .map((line, index) => `${first + skipped + index + 1}\t${shown(clip(line, 400))}`);
  return { lines: numbered.join("\n"), onlySpacing };
}
