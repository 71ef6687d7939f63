import type { Screen } from "../terminal/screen.ts";
import { type Block, BlockSplitter } from "./blocks.ts";
import type { BlockRenderer } from "./markdown.ts";

const FRAME_MS = 33;

/** The model's text as it streams: finished blocks are printed, and the open one is part of the live area. */
export class Reply {
  private splitter = new BlockSplitter();
  private renderer?: BlockRenderer;
  private started = false;
  /** A key redraws the live area at once, with these rows as they are; new text renews them once a frame. */
  private shown?: { width: number; rows: string[] };
  private timer?: ReturnType<typeof setTimeout>;

  constructor(private readonly screen: Screen) {}

  async prepare(): Promise<BlockRenderer> {
    this.renderer ??= new (await import("./markdown.ts")).BlockRenderer();
    return this.renderer;
  }

  async push(text: string): Promise<void> {
    const renderer = await this.prepare();
    if (!this.started) this.screen.print([""]);
    this.started = true;
    const blocks = this.splitter.push(text);
    if (blocks.some((block) => /(?:```|~~~)\w/.test(block.text))) await renderer.highlighter.load();
    this.print(blocks);
    this.timer ??= setTimeout(() => this.renew(), FRAME_MS);
  }

  end(): void {
    if (!this.started) return;
    this.print(this.splitter.end());
    this.screen.print([""]);
    this.started = false;
  }

  discard(): void {
    this.splitter = new BlockSplitter();
    this.end();
    this.renew();
  }

  rows(width: number): string[] {
    if (this.shown?.width !== width) {
      const open = this.splitter.open();
      this.shown = { width, rows: (open && this.renderer?.render(open, width)) ?? [] };
    }
    return this.shown.rows;
  }

  private print(blocks: Block[]): void {
    for (const block of blocks) this.screen.print(this.renderer?.render(block, this.screen.columns) ?? []);
    if (blocks.length > 0) this.renew();
  }

  private renew(): void {
    clearTimeout(this.timer);
    [this.timer, this.shown] = [undefined, undefined];
    this.screen.draw();
  }
}
