// The definitions in one file.
import type { Node, Parser } from "@vscode/tree-sitter-wasm";
import type { Grammar } from "./grammars.ts";

export interface Definition {
  name: string;
  /** Its first line of source. */
  header: string;
  line: number;
  endLine: number;
  /** How many definitions enclose it. */
  depth: number;
}

const MAX_HEADER = 140;
/** Recovering from errors can take very long in text that is not the language that its name says. */
const MAX_PARSE_MS = 3000;
const FUNCTION_VALUE = /^(?:arrow_function|function_expression|generator_function|class)$/;
/** A variable is worth listing only where nothing but these lies between it and the top of the file. */
const DECLARING = /declaration$|^(?:export_statement|expression_statement|var_spec_list|declaration_list)$|^preproc/;

async function loadLibrary() {
  const [{ default: library }, { default: wasmBinary }] = await Promise.all([
    import("@vscode/tree-sitter-wasm"),
    import("@vscode/tree-sitter-wasm/wasm/tree-sitter.wasm"),
  ]);
  await library.Parser.init({ wasmBinary, locateFile: (name: string) => name } as never);
  return library;
}

function nameOf(node: Node): Node | null {
  const named = node.childForFieldName("name") ?? node.childForFieldName("left");
  if (named) return named.childForFieldName("property") ?? named;
  // C wraps a name in one declarator for each pointer and parameter list.
  const declarator =
    node.childForFieldName("declarator") ?? (/declarator$/.test(node.type) ? node.lastNamedChild : null);
  if (declarator) return nameOf(declarator) ?? declarator;
  const type = /^(?:impl_item|generic_type)$/.test(node.type) ? node.childForFieldName("type") : null;
  return type && (nameOf(type) ?? type);
}

function isWanted(node: Node, kind: string, enclosing: string | undefined): boolean {
  if (kind === "prototype") return enclosing !== "function" && node.parent?.type !== "type_definition";
  // `struct point p;` names a type without defining it.
  if (node.type.endsWith("_specifier")) return node.childForFieldName("body") !== null;
  if (kind !== "variable" && kind !== "assigned") return true;
  const value = node.childForFieldName("value") ?? node.childForFieldName("right");
  if (FUNCTION_VALUE.test(value?.type ?? "")) return true;
  if (kind === "assigned" || enclosing || value?.childForFieldName("function")?.text === "require") return false;
  let above = node.parent;
  while (above && DECLARING.test(above.type)) above = above.parent;
  return !above?.parent;
}

function headerOf(text: string, name: Node): string {
  const start = Math.max(name.startIndex - name.startPosition.column, name.startIndex - MAX_HEADER / 2);
  const [line = ""] = text.slice(start, start + MAX_HEADER).split("\n", 1);
  return line
    .replace(/\{\s*$/, "")
    .trim()
    .toWellFormed();
}

export class Outliner {
  private library?: ReturnType<typeof loadLibrary>;
  private readonly parsers = new Map<Grammar, Promise<Parser>>();

  private async createParser(grammar: Grammar): Promise<Parser> {
    this.library ??= loadLibrary();
    const [{ Language, Parser }, { default: bytes }] = await Promise.all([this.library, grammar.load()]);
    return new Parser().setLanguage(await Language.load(bytes));
  }

  async outline(grammar: Grammar, text: string): Promise<Definition[]> {
    const loading = this.parsers.get(grammar) ?? this.createParser(grammar);
    this.parsers.set(grammar, loading);
    const parser = await loading;
    const deadline = performance.now() + MAX_PARSE_MS;
    const tree = parser.parse(text, null, { progressCallback: () => performance.now() > deadline });
    if (!tree) {
      parser.reset();
      return [];
    }
    try {
      const definitions: Definition[] = [];
      const open: { end: number; kind: string }[] = [];
      for (const node of tree.rootNode.descendantsOfType(Object.keys(grammar.kinds))) {
        if (!node) continue;
        while ((open.at(-1)?.end ?? Infinity) <= node.startIndex) open.pop();
        const kind = grammar.kinds[node.type] ?? "";
        const named = isWanted(node, kind, open.at(-1)?.kind) && nameOf(node);
        const name = named && text.slice(named.startIndex, named.endIndex);
        if (!name || !/^[^\s{[(,]{1,200}$/.test(name)) continue;
        const { row, column } = node.endPosition;
        const [line, endLine] = [named.startPosition.row + 1, row + (column ? 1 : 0)];
        definitions.push({ name, header: headerOf(text, named), line, endLine, depth: open.length });
        open.push({ end: node.endIndex, kind });
      }
      return definitions;
    } finally {
      tree.delete();
    }
  }
}
