// The tools that need only tree-sitter.
import { fail, type Kernel, type Tool } from "../../sdk/index.ts";
import { type Changed, Feed, textOf } from "./feed.ts";
import { EXTENSIONS, grammarOf } from "./grammars.ts";
import { type Definition, Outliner } from "./outline.ts";
import { Symbols } from "./symbols.ts";

/** How long a lookup waits for the index. After that it answers from what there is, and indexing goes on. */
const PATIENCE_MS = { symbols: 300, map: 3000 };
const MAX_SYMBOLS = 50;
const MAX_OUTLINE = 600;
const MAX_MAP_LENGTH = 8000;
const MAX_MAP_FILES = 120;

const indented = ({ depth, header }: Definition) => "  ".repeat(Math.min(depth, 8)) + header;

export function structureTools(): Record<string, Tool> {
  const outliner = new Outliner();
  const index = new Symbols();
  let isIndexing = false;

  async function take(files: Omit<Changed, "isNew">[]) {
    for (const { path, bytes } of files) {
      const grammar = grammarOf(path);
      const text = bytes && textOf(bytes);
      // Minified code has names that nobody looks for.
      if (!grammar || !text || /^[^\n]{5000}/m.test(text.slice(0, 10_000))) index.remove(path);
      else index.set(path, text, await outliner.outline(grammar, text));
    }
  }
  const feed = new Feed({ feed: "index", extensions: EXTENSIONS }, take);

  async function keepIndexing(kernel: Kernel) {
    const lease = kernel.withToken((await kernel.call("lease.open", {})).token);
    isIndexing = true;
    // If the lease is ended early, the next lookup takes over.
    const work = async () => {
      do await lease.call("search.quiet", {});
      while (!(await feed.catchUp(lease, 0)));
    };
    void work()
      .finally(() => {
        isIndexing = false;
        return lease.call("lease.close", {});
      })
      .catch(() => {});
  }

  async function isCurrent(kernel: Kernel, patienceMs: number): Promise<boolean> {
    if (await feed.catchUp(kernel, patienceMs)) return true;
    if (!isIndexing) await keepIndexing(kernel);
    return false;
  }

  /** The index is shared, and older than the policy that holds for this caller now. */
  async function permitted<Item extends { path: string }>(kernel: Kernel, items: Item[]): Promise<Item[]> {
    const paths = new Set(
      await kernel.call("search.permitted", { paths: [...new Set(items.map(({ path }) => path))] }),
    );
    return items.filter(({ path }) => paths.has(path));
  }

  /** Lets the files that mention a name jump the queue. False if there were too many. */
  async function indexMentions(kernel: Kernel, name: string): Promise<boolean> {
    const pattern = `(?i)${name.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")}`;
    const glob = `*.{${EXTENSIONS.join()}}`;
    const { matches, truncated } = await kernel.call("search.grep", { pattern, glob, limit: 300 });
    for (const path of new Set(matches.map((match) => match.path)))
      await take([{ path, bytes: (await kernel.call("files.read", { path })).bytes }]);
    return !truncated;
  }

  const unfinished = () => `Indexing goes on, with ${feed.left} files left, so this may be incomplete.`;

  return {
    async outline({ path }: { path: string }, kernel) {
      const file = await kernel.call("files.read", { path });
      if (file.entries) fail("invalid", "That path is a folder. Use repo_map for it.");
      const grammar = grammarOf(file.path) ?? fail("invalid", `Outlines cover .${EXTENSIONS.join(" .")}. Use grep.`);
      const all = await outliner.outline(grammar, textOf(file.bytes));
      if (!all.length) return { message: "No definitions were found." };
      const shown = all.length > MAX_OUTLINE ? all.filter(({ depth }) => depth < 2).slice(0, MAX_OUTLINE) : all;
      return {
        data: shown.map((one) => `${one.line}-${one.endLine}\t${indented(one)}`).join("\n"),
        ...(shown !== all && { message: `These are ${shown.length} of ${all.length} definitions.` }),
      };
    },

    async symbols({ query }: { query: string }, kernel) {
      const name = query.trim();
      if (!name || /\s/.test(name)) fail("invalid", "Give one name, or part of one.");
      const isWhole = (await isCurrent(kernel, PATIENCE_MS.symbols)) || (await indexMentions(kernel, name));
      const found = await permitted(kernel, index.find(name, 4 * MAX_SYMBOLS));
      const notes = [
        !found.length && "No definition has that in its name.",
        found.length > MAX_SYMBOLS && `These are the best ${MAX_SYMBOLS}. Give more of the name.`,
        !isWhole && unfinished(),
      ].filter(Boolean);
      const lines = found.slice(0, MAX_SYMBOLS).map(({ path, line, header }) => `${path}:${line}: ${header}`);
      return { data: lines.join("\n") || undefined, message: notes.join(" ") || undefined };
    },

    async repo_map({ path }: { path?: string }, kernel) {
      const isWhole = await isCurrent(kernel, PATIENCE_MS.map);
      let include = (_: string) => true;
      if (path) {
        const [cwd, folder] = await Promise.all([".", path].map((at) => kernel.call("files.read", { path: at })));
        const absolute = (name: string) => (name.startsWith("/") ? name : `${cwd?.path}/${name}`);
        include = (name) => `${absolute(name)}/`.startsWith(`${folder?.path}/`);
      }
      let map = "";
      for (const file of await permitted(kernel, index.ranked(include, MAX_MAP_FILES))) {
        if (map.length > MAX_MAP_LENGTH) break;
        map += `${file.path}\n${file.definitions.map((one) => `  ${one.line}: ${indented(one)}\n`).join("")}`;
      }
      const message = map ? "The most used files come first." : "No definitions were found there.";
      return { data: map.trimEnd() || undefined, message: isWhole ? message : `${message} ${unfinished()}` };
    },
  };
}
