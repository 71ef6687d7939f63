// Finished lines go to the terminal's own scrollback, once. Only the live area below them is ever drawn again,
// so a frame costs the same however long the session is.
import { STYLE, withoutColour } from "./style.ts";
import { clip, exact, isSimple, widthOf, wrap } from "./text.ts";

/** Marks where the cursor goes in a live line. Foreign text cannot hold it, as its controls are escaped. */
export const CURSOR = "\x00";

const BEGIN = "\x1b[?2026h\x1b[?25l";
const END = "\x1b[?2026l";
const ERASE_ROW = "\x1b[2K";
const ERASE_BELOW = "\x1b[J";
const up = (rows: number) => (rows > 0 ? `\x1b[${rows}A` : "");

export class Screen {
  columns = 80;
  rows = 24;
  colour = true;
  private held = false;
  private readonly finished: string[] = [];
  private spilt: string[] = [];
  private endsBlank = true;
  private live: string[] = [];
  private cursor = { row: 0, column: 0 };
  /** What to send before the next frame. */
  private preamble = "";
  private dirty = false;
  private drawing?: Promise<void>;
  private readonly waiting: (() => void)[] = [];

  constructor(
    private readonly write: (text: string) => Promise<unknown>,
    public view: (width: number, height: number) => string[],
  ) {}

  /** Adds lines for good. Blank lines between two prints never pile up. */
  print(lines: string[]): void {
    lines.forEach((line, index) => {
      if (index > 0 || line || !this.endsBlank) this.finished.push(line);
    });
    if (lines.length > 0) this.endsBlank = lines.at(-1) === "";
    this.draw();
  }

  /**
   * For a view, during its frame: prints what does not fit the live area. Later lines wait for `release`, so that
   * none scrolls it away or poses as part of it.
   */
  spill(lines: string[]): void {
    this.spilt = [...this.finished.splice(0), ...lines];
    [this.held, this.endsBlank] = [true, lines.at(-1) === ""];
  }

  release(): void {
    this.held = false;
  }

  /** A blank row, unless the line above the live area is one. */
  gap(): string[] {
    return this.endsBlank ? [] : [""];
  }

  /** Asks for a frame. One write is in flight at a time, so a slow terminal gets fewer frames, not a backlog. */
  draw(): void {
    this.dirty = true;
    this.drawing ??= this.drain();
  }

  /** Resolves when the terminal has all that was asked for so far. */
  flushed(): Promise<void> {
    return new Promise((resolve) => {
      this.waiting.push(resolve);
      this.draw();
    });
  }

  resize(columns: number, rows: number): void {
    // The terminal has rewrapped the live area, which moved its top.
    const above = this.live.slice(0, this.cursor.row).map((line) => Math.ceil(widthOf(line) / columns) || 1);
    const top = above.reduce((sum, height) => sum + height, Math.floor(this.cursor.column / columns));
    if (this.live.length > 0) this.restart(`\r${up(top)}${ERASE_BELOW}`);
    Object.assign(this, { columns, rows });
    this.draw();
  }

  /** Empties the window. What was on it stays in the scrollback, where the terminal keeps that. */
  clear(): void {
    this.restart(`\r${up(this.cursor.row)}${ERASE_BELOW}\x1b[H\x1b[2J`);
    this.endsBlank = true;
    this.draw();
  }

  private restart(preamble: string): void {
    this.preamble += preamble;
    this.live = [];
    this.cursor = { row: 0, column: 0 };
  }

  private async drain(): Promise<void> {
    try {
      // Whatever else this task changes goes into the same frame.
      await undefined;
      while (this.dirty) {
        this.dirty = false;
        const waiting = this.waiting.splice(0);
        const frame = this.frame();
        // A terminal that is gone also ends the input, and that ends the front end.
        if (frame) await this.write(frame).catch(() => {});
        for (const resolve of waiting) resolve();
      }
    } finally {
      this.drawing = undefined;
    }
  }

  private frame(): string {
    const wanted = this.view(this.columns, this.rows).slice(-this.rows);
    const row = wanted.findIndex((line) => line.includes(CURSOR));
    const column = Math.min(widthOf(wanted[row]?.split(CURSOR)[0] ?? ""), this.columns - 1);
    const cursor = { row: Math.max(0, row), column };
    const live = wanted.map((line) => clip(this.clean(line.replace(CURSOR, "")), this.columns));
    const printed = [...this.spilt.splice(0), ...(this.held ? [] : this.finished.splice(0))]
      .flatMap((line) => wrap(this.clean(line), this.columns))
      .map((line) => `${ERASE_ROW}${line}\x1b[0m\r\n`);

    const kept = printed.length > 0 ? [] : this.live;
    const rows = (live.length > 0 ? live : [""]).map((line, index) =>
      line === kept[index] ? "" : `${ERASE_ROW}${line}\x1b[0m`,
    );
    const shrank = this.live.length > printed.length + rows.length;
    const moved = cursor.row !== this.cursor.row || cursor.column !== this.cursor.column;
    if (!(shrank || moved || this.preamble || rows.some(Boolean))) return "";

    const frame = [
      `${BEGIN}${this.preamble}\r${up(this.cursor.row)}${printed.join("")}`,
      // Without wrapping, a row that the terminal measures wider than we do cannot shift the live area.
      `\x1b[?7l${rows.join("\r\n")}\x1b[?7h`,
      shrank ? `\r\n${ERASE_BELOW}${up(1)}` : "",
      `${up(rows.length - 1 - cursor.row)}\x1b[${column + 1}G${row < 0 ? "" : "\x1b[?25h"}${END}`,
    ];
    Object.assign(this, { live, cursor, preamble: "" });
    return frame.join("");
  }

  /** Views escape foreign text themselves. Here, in case one forgot, nothing but styles gets through. */
  private clean(line: string): string {
    const styled = this.colour ? line : withoutColour(line);
    if (isSimple(styled)) return styled;
    return styled
      .split(STYLE)
      .map((piece, index) => (index % 2 ? piece : exact(piece).replaceAll("\n", " ")))
      .join("");
  }
}
