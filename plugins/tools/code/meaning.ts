// The tools that need a language server.
import { type Context, fail, type HookAnswer, type HookCall, type Kernel, type Tool } from "../../sdk/index.ts";
import { textOf } from "./feed.ts";
import { type Diagnostic, type Position, pathOf, uriOf, within } from "./server.ts";
import { Servers } from "./servers.ts";

const ANSWER_MS = 60_000;
/** An edit is not held up for longer. */
const AFTER_EDIT_MS = 3000;
const MAX_PLACES = 100;
const MAX_DIAGNOSTICS = 20;

interface Target {
  path: string;
  line: number;
  symbol: string;
}

interface Location {
  uri: string;
  range: { start: Position };
}

const linesOf = (text: string) => text.split(/\r?\n/);

/** Models count columns badly, so they name the symbol instead. Of `a.b`, it is `b` that is meant. */
function positionOf(text: string, { line, symbol }: Target): Position {
  const escaped = symbol.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const found = new RegExp(`(?<![\\p{L}\\p{N}_$])${escaped}(?![\\p{L}\\p{N}_$])`, "u").exec(
    linesOf(text)[line - 1] ?? "",
  );
  if (!found || !symbol) fail("invalid", `Line ${line} does not hold that symbol. Read the file, and check the line.`);
  return { line: line - 1, character: found.index + symbol.search(/[^.:]*$/) };
}

function listed(diagnostics: Diagnostic[]): string {
  const lines = diagnostics
    .toSorted((a, b) => (a.severity ?? 1) - (b.severity ?? 1))
    .slice(0, MAX_DIAGNOSTICS)
    .map(({ range: { start }, severity, message }) => {
      const text = message.slice(0, 500).toWellFormed();
      return `${start.line + 1}:${start.character + 1} ${severity === 2 ? "warning" : "error"}: ${text}`;
    });
  const more = diagnostics.length - lines.length;
  return lines.join("\n") + (more ? `\n… and ${more} more` : "");
}

const atMost = (severity: number) => (diagnostic: Diagnostic) => (diagnostic.severity ?? 1) <= severity;

/** What a server says is only a lead: each line is read again under the caller's own authority. */
async function quote(kernel: Kernel, root: string, locations: Location[]) {
  const places = locations
    .map(({ uri, range }) => ({ path: pathOf(uri), line: range.start.line + 1 }))
    .sort((a, b) => (a.path < b.path ? -1 : a.path > b.path ? 1 : a.line - b.line));
  const paths = [...new Set(places.map(({ path }) => path))].slice(0, MAX_PLACES);
  const permitted = new Set(await kernel.call("search.permitted", { paths }));
  const quoted = new Set<string>();
  for (const path of paths) {
    const isInside = path.startsWith(`${root}/`);
    if (isInside && !permitted.has(path)) continue;
    const lines = permitted.has(path) ? linesOf(textOf((await kernel.call("files.read", { path })).bytes)) : [];
    for (const { line } of places.filter((place) => place.path === path)) {
      const text = lines[line - 1]?.trim().slice(0, 200).toWellFormed() ?? "(outside the project)";
      quoted.add(`${isInside ? path.slice(root.length + 1) : path}:${line}: ${text}`);
    }
  }
  if (!quoted.size) return { message: "The language server found nothing." };
  const data = [...quoted].slice(0, MAX_PLACES).join("\n");
  return { data, ...(quoted.size > MAX_PLACES && { message: `These are the first ${MAX_PLACES} places.` }) };
}

export function meaningTools() {
  const servers = new Servers();
  const tooSlow = () => fail("failed", "The language server is still working. Try again later, or use grep.");

  async function show(name: string, kernel: Kernel) {
    const { path, bytes } = await kernel.call("files.read", { path: name });
    const [server, text] = [await servers.use(path, kernel), textOf(bytes)];
    await server.show(path, text);
    return { server, path, text };
  }

  const locating =
    (method: string, extra?: object): Tool<Target> =>
    async (target, kernel) => {
      const { server, path, text } = await show(target.path, kernel);
      const params = { textDocument: { uri: uriOf(path) }, position: positionOf(text, target), ...extra };
      const answer = await within(ANSWER_MS, server.request<Location | Location[] | null>(method, params));
      return answer === undefined ? tooSlow() : quote(kernel, server.root, [answer ?? []].flat());
    };

  const diagnostics: Tool<{ path: string }> = async (args, kernel) => {
    const { server, path } = await show(args.path, kernel);
    const found = ((await server.diagnostics(path, ANSWER_MS)) ?? tooSlow()).filter(atMost(2));
    return found.length ? listed(found) : { message: "No errors or warnings." };
  };

  async function afterEdit(name: string, kernel: Kernel): Promise<HookAnswer | undefined> {
    const { server, path } = await show(name, kernel);
    const errors = (await server.diagnostics(path, AFTER_EDIT_MS))?.filter(atMost(1));
    return errors?.length ? { context: `The language server reports in this file:\n${listed(errors)}` } : undefined;
  }

  function hook(call: HookCall, context: Context) {
    if (call.point !== "after_tool" || call.isError || (call.name !== "edit" && call.name !== "write")) return;
    const { path } = call.args;
    if (typeof path !== "string" || !servers.running(path)) return;
    // The edit has been made, whatever becomes of the server.
    return within(AFTER_EDIT_MS, afterEdit(path, context)).catch(() => undefined);
  }

  const definition = locating("textDocument/definition");
  const references = locating("textDocument/references", { context: { includeDeclaration: true } });
  return { tools: { definition, references, diagnostics }, hook };
}
