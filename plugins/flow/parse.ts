import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from "yaml";
import type { ParsedFlow } from "../sdk/index.ts";

const MAX_DEPTH = 40;
const MAX_VALUES = 500_000;

/** Aliases can repeat a value without end, or make it hold itself. */
function fits(document: unknown): boolean {
  let left = MAX_VALUES;
  const visit = (value: unknown, depth: number): boolean =>
    --left > 0 &&
    depth <= MAX_DEPTH &&
    (typeof value !== "object" || Object.values(value ?? {}).every((inner) => visit(inner, depth + 1)));
  return visit(document, 0);
}

export function parseFlow(text: string): ParsedFlow {
  const lineCounter = new LineCounter();
  const lineAt = (offset = 0) => lineCounter.linePos(offset).line || 1;
  const lines: Record<string, number> = {};
  let repeated: ParsedFlow | undefined;

  function locate(node: unknown, at: string): void {
    const children = isMap(node)
      ? node.items.map(({ key, value }) => ({ name: String(isScalar(key) ? key.source : key), start: key, value }))
      : isSeq(node)
        ? node.items.map((value, index) => ({ name: String(index), start: value, value }))
        : [];
    const seen = new Set<string>();
    for (const { name, start, value } of children) {
      const line = lineAt(isNode(start) ? start.range?.[0] : 0);
      if (seen.has(name)) repeated ??= { line, problem: `"${name}" appears twice. Rename or remove one.` };
      seen.add(name);
      lines[`${at}/${name}`] = line;
      locate(value, `${at}/${name}`);
    }
  }

  try {
    // The library's own check for repeated keys takes quadratic time.
    const options = { lineCounter, merge: true, uniqueKeys: false, prettyErrors: false, resolveKnownTags: false };
    const parsed = parseDocument(text, { ...options, schema: "core", logLevel: "error" });
    const [error] = [...parsed.errors, ...parsed.warnings];
    if (error) {
      const line = lineAt(error.pos[0]);
      const hint = text.split("\n")[line - 1]?.includes("${{") ? " Put quotes around a value with a reference." : "";
      return { line, problem: `This is not valid YAML: ${error.message}.${hint}` };
    }
    locate(parsed.contents, "");
    const document = parsed.toJS({ maxAliasCount: 10_000 });
    if (!fits(document)) return { line: 1, problem: `It is over ${MAX_DEPTH} levels deep or ${MAX_VALUES} values.` };
    return repeated ?? { document, lines };
  } catch (error) {
    return { line: 1, problem: `This is not valid YAML: ${(error as Error).message}.` };
  }
}
