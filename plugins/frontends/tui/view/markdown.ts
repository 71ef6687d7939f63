import { Markdown } from "@earendil-works/pi-tui/dist/components/markdown.js";
import { style } from "../terminal/style.ts";
import { safe, widthOf, wrap } from "../terminal/text.ts";
import type { Block } from "./blocks.ts";
import { Highlighter } from "./highlight.ts";

/** Turns blocks of a reply into rows. Loaded with the first reply, as the prompt does not need it. */
export class BlockRenderer {
  readonly highlighter = new Highlighter();
  private readonly theme = {
    heading: style.bold,
    link: style.blue,
    linkUrl: style.dim,
    code: style.cyan,
    codeBlock: String,
    codeBlockBorder: style.dim,
    quote: String,
    quoteBorder: style.dim,
    hr: style.dim,
    listBullet: style.dim,
    bold: style.bold,
    italic: style.italic,
    strikethrough: style.strike,
    underline: style.underline,
    highlightCode: (code: string, language?: string) => this.highlighter.lines(code, language),
    // Code is not indented, so that it can be copied as it is.
    codeBlockIndent: "",
  };

  /** Builds the Unicode tables and the grammars while the model thinks, not under the person's fingers mid-reply. */
  async warm(): Promise<void> {
    for (const sample of ["é✅", "🎉"]) widthOf(sample);
    await this.highlighter.load();
  }

  render(block: Block, width: number): string[] {
    const text = safe(block.text);
    if (block.kind === "fence") return [style.dim(text)];
    if (block.kind === "code") return this.highlighter.lines(text, block.language).flatMap((line) => wrap(line, width));
    if (!text.trim()) return [""];
    try {
      return new Markdown(text, 0, 0, this.theme).render(width).map((line) => line.trimEnd());
    } catch {
      // Nested deeper than the parser's stack.
      return wrap(text, width);
    }
  }
}
