import type { HLJSApi } from "highlight.js";
import { type Paint, style } from "../terminal/style.ts";

const SCOPES: [RegExp, Paint][] = [
  [/^(comment|quote|meta)/, style.dim],
  [/^(keyword|selector-tag|name)/, style.magenta],
  [/^(string|regexp|addition)/, style.green],
  [/^(number|literal|symbol|built_in|type|attr)/, style.cyan],
  [/^(title|section|selector)/, style.blue],
  [/^deletion/, style.red],
];
const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };
const MAX_CHARACTERS = 20_000;

/** Colours code once `load` has finished, and leaves it plain until then. */
export class Highlighter {
  private library?: HLJSApi;

  async load(): Promise<void> {
    this.library ??= (await import("highlight.js/lib/common")).default;
  }

  lines(code: string, info = ""): string[] {
    const language = /^[\w+#-]*/.exec(info)?.[0] ?? "";
    if (code.length > MAX_CHARACTERS || !this.library?.getLanguage(language)) return code.split("\n");
    const html = this.library.highlight(code, { language, ignoreIllegals: true }).value;
    const open: (Paint | undefined)[] = [];
    const painted = html.replace(/<span class="(?:hljs-)?([^"]*)">|<\/span>|[^<\n]+/g, (piece, scope?: string) => {
      if (scope !== undefined) open.push(SCOPES.find(([pattern]) => pattern.test(scope))?.[1]);
      else if (piece === "</span>") open.pop();
      else return (open.at(-1) ?? String)(piece.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity));
      return "";
    });
    return painted.split("\n");
  }
}
