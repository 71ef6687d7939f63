import type { AutocompleteItem, AutocompleteProvider } from "@earendil-works/pi-tui/dist/autocomplete.js";
import { fuzzyFilter } from "@earendil-works/pi-tui/dist/fuzzy.js";
import { oneLine } from "../terminal/text.ts";

export interface Sources {
  commands(): Promise<{ name: string; description: string }[]>;
  paths(glob: string, signal: AbortSignal): Promise<string[]>;
}

const MAX_SUGGESTIONS = 50;

/** The `/command` or `@path` that ends at the cursor. */
function wordAt(lines: string[], line: number, column: number): string | undefined {
  const before = lines[line]?.slice(0, column) ?? "";
  return (line === 0 ? /^\/[\w:-]*$/.exec(before) : null)?.[0] ?? /(?<=^|\s)@[^\s"]*$/.exec(before)?.[0];
}

/** Paths whose names hold the query's pieces, in either case, and all that is in a folder of such a name. */
function globFor(query: string): string {
  const pieces = query.split("/").filter((piece) => piece && piece !== ".");
  const loose = (piece: string) =>
    piece.replace(/[a-z]|[^\p{L}\d._-]/giu, (c) => (/[a-z]/i.test(c) ? `[${c.toLowerCase()}${c.toUpperCase()}]` : "?"));
  const stem = pieces
    .slice(-3)
    .map((piece) => `*${loose(piece)}*`)
    .join("/");
  return stem ? `**/${stem}{,/**}` : "**/*";
}

async function suggest(sources: Sources, word: string, signal: AbortSignal): Promise<AutocompleteItem[]> {
  const query = word.slice(1);
  if (word.startsWith("/"))
    return (await sources.commands())
      .filter(({ name }) => name.startsWith(query))
      .map(({ name, description }) => ({ value: `/${name}`, label: oneLine(name), description: oneLine(description) }));
  const paths = await sources.paths(globFor(query), signal);
  if (paths.includes(query)) return [];
  const nameFirst = (path: string) => Number(!path.toLowerCase().includes(query.toLowerCase(), path.lastIndexOf("/")));
  return fuzzyFilter(paths, query.replace(/^\.\//, ""), String)
    .sort((a, b) => nameFirst(a) - nameFirst(b) || a.length - b.length)
    .slice(0, MAX_SUGGESTIONS)
    .map((path) => ({ value: /\s/.test(path) ? `@"${path}"` : `@${path}`, label: oneLine(path) }));
}

export function completion(sources: Sources): AutocompleteProvider {
  return {
    async getSuggestions(lines, line, column, { signal }) {
      const word = wordAt(lines, line, column);
      return word ? { prefix: word, items: await suggest(sources, word, signal).catch(() => []) } : null;
    },
    applyCompletion(lines, cursorLine, cursorCol, { value }) {
      const word = wordAt(lines, cursorLine, cursorCol);
      // Typing can outrun the list.
      if (!word || (word.startsWith("/") && !value.startsWith(word))) return { lines, cursorLine, cursorCol };
      const line = lines[cursorLine] ?? "";
      const head = `${line.slice(0, cursorCol - word.length)}${value} `;
      return { lines: lines.with(cursorLine, head + line.slice(cursorCol)), cursorLine, cursorCol: head.length };
    },
  };
}
