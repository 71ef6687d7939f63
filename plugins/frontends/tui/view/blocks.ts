// Cuts streaming Markdown into blocks that later text cannot change, so that each is rendered for good only once.

export type Block = { kind: "prose" | "fence"; text: string } | { kind: "code"; text: string; language: string };

/** Past this, a block is cut where it stands: what is open is rendered again for every frame. */
const MAX_OPEN_CHARACTERS = 4000;
const CODE_LINES = 8;
const FENCE = /^(`{3,}(?=[^`]*$)|~{3,})\s*(.*)/;
const STARTS_BLOCK = /^(?:[-*+]|\d+[.)]|#{1,6}) /;
const TABLE_RULE = /^\s*\|?\s*:?-+:?\s*\|/;

export class BlockSplitter {
  private lines: string[] = [];
  private size = 0;
  private partial = "";
  private fence?: { marker: string; language: string };
  private done: Block[] = [];

  /** Returns the blocks that `text` finishes. */
  push(text: string): Block[] {
    const lines = (this.partial + text).split(/\r?\n/);
    this.partial = lines.pop() ?? "";
    for (const line of lines) this.add(this.cutDown(line));
    this.partial = this.cutDown(this.partial);
    return this.done.splice(0);
  }

  /** Returns what was still open, and starts afresh. */
  end(): Block[] {
    if (this.partial) this.add(this.partial);
    this.close();
    [this.partial, this.fence] = ["", undefined];
    return this.done.splice(0);
  }

  /** The unfinished block, as it stands. */
  open(): Block | undefined {
    const lines = this.partial ? [...this.lines, this.partial] : this.lines;
    return lines.length > 0 ? this.block(lines) : undefined;
  }

  private add(line: string): void {
    if (this.fence) this.addCode(line, this.fence.marker);
    else this.addProse(line);
  }

  private addCode(line: string, marker: string): void {
    if (/^ {0,3}(`+|~+)\s*$/.exec(line)?.[1]?.startsWith(marker)) {
      this.close();
      this.fence = undefined;
      this.done.push({ kind: "fence", text: line });
      return;
    }
    this.keep(line);
    if (this.size > MAX_OPEN_CHARACTERS || (this.lines.length >= CODE_LINES && !endsInside(this.lines))) this.close();
  }

  private addProse(line: string): void {
    const [, marker, language = ""] = FENCE.exec(line) ?? [];
    const afterBlank = this.lines.at(-1)?.trim() === "";
    if (marker || STARTS_BLOCK.test(line) || (afterBlank && /^\S/.test(line))) this.close();
    if (marker) {
      this.fence = { marker, language };
      this.done.push({ kind: "fence", text: line });
      return;
    }
    if (this.size > MAX_OPEN_CHARACTERS) {
      const header = this.lines.slice(0, 2);
      this.close();
      if (line.includes("|") && TABLE_RULE.test(header[1] ?? "")) for (const row of header) this.keep(row);
    }
    this.keep(line);
  }

  /** Finishes the start of an endless line, and returns the rest. */
  private cutDown(line: string): string {
    let rest = line;
    while (rest.length > MAX_OPEN_CHARACTERS) {
      const head = rest.slice(0, MAX_OPEN_CHARACTERS).replace(/[\ud800-\udbff]$/, "");
      const cut = head.lastIndexOf(" ") + 1 || head.length;
      this.keep(rest.slice(0, cut));
      this.close();
      rest = rest.slice(cut);
    }
    return rest;
  }

  private keep(line: string): void {
    this.lines.push(line);
    this.size += line.length + 1;
  }

  private close(): void {
    const lines = this.lines;
    [this.lines, this.size] = [[], 0];
    if (lines.length === 0) return;
    if (this.fence) return void this.done.push(this.block(lines));
    const text = lines.join("\n").replace(/^\n+/, "").trimEnd();
    const blank: Block = { kind: "prose", text: "" };
    if (!lines[0]?.trim()) this.done.push(blank);
    if (text) this.done.push({ kind: "prose", text }, ...(lines.at(-1)?.trim() ? [] : [blank]));
  }

  private block(lines: string[]): Block {
    const text = lines.join("\n");
    return this.fence ? { kind: "code", text, language: this.fence.language } : { kind: "prose", text };
  }
}

/** Whether code stops inside a comment or string that spans lines, where a cut would spoil its colours. */
function endsInside(lines: string[]): boolean {
  const code = lines.join("\n");
  return code.lastIndexOf("/*") > code.lastIndexOf("*/") || code.split(/"""|'''|`/).length % 2 === 0;
}
