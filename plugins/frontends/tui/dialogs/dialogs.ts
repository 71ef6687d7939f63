// Shows one dialog at a time in place of the input, and keeps ordinary typing from answering it.
import { matchesKey } from "@earendil-works/pi-tui/dist/keys.js";
import type { Composer } from "../input/composer.ts";
import type { Screen } from "../terminal/screen.ts";
import { STYLE, style } from "../terminal/style.ts";
import { count, exact, fold, oneLine, safe, wrap } from "../terminal/text.ts";
import { type Answer, Answers, type Option, Picker } from "./choice.ts";
import { Field } from "./field.ts";
import { typed, type Widget } from "./widget.ts";

/** An unasked dialog takes keys once it has been on the screen this long, and typing has paused for this long. */
const READING_MS = 300;
const PAUSE_MS = 1000;

export interface Frame {
  title: string;
  body?(width: number): string[];
  /** One line that stays in sight when the body is too long to. */
  gist?: string;
  /** It opens by itself, perhaps while the person is typing. */
  unasked?: boolean;
  /** Withdraws it. */
  signal?: AbortSignal;
}

interface Dialog extends Frame {
  widget: Widget;
  cancel(): void;
  laidOut?: { width: number; rows: string[] };
  /** The body did not fit, and has been printed instead. */
  spilt?: boolean;
}

export class Dialogs {
  private readonly open: Dialog[] = [];
  private shown?: Dialog;
  private armed = false;
  private timer?: ReturnType<typeof setTimeout>;
  private lastTyped = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly screen: Screen,
    private readonly draft: Composer,
  ) {}

  get active(): boolean {
    return this.open.length > 0;
  }

  /** Each resolves to undefined if the person declines. */
  pick<T>(title: string, options: Option<T>[], current?: T): Promise<T | undefined> {
    const index = options.findIndex(({ value }) => value === current);
    return this.show({ title }, (done) => new Picker(options, Math.max(0, index), done));
  }

  answer<T>(frame: Frame, answers: Answer<T>[]): Promise<T | undefined> {
    return this.show({ ...frame, unasked: true }, (done) => new Answers(answers, done));
  }

  text(frame: Frame, { hidden = false } = {}): Promise<string | undefined> {
    return this.show(frame, (done) => new Field(hidden, done));
  }

  declineAll(): void {
    for (const dialog of [...this.open]) dialog.cancel();
  }

  /** Told of each key that goes to the draft. Sending it ends the typing. */
  noteTyping(): void {
    this.lastTyped = this.draft.text ? performance.now() : Number.NEGATIVE_INFINITY;
  }

  handleKey(key: string): void {
    const [dialog] = this.open;
    if (!dialog) return;
    if (matchesKey(key, "escape") || matchesKey(key, "ctrl+c")) dialog.cancel();
    else this.offer(dialog, key);
  }

  private offer(dialog: Dialog, key: string): void {
    const listening = !dialog.unasked || (this.armed && dialog === this.shown);
    const strays = listening ? dialog.widget.handleKey(key) : [key];
    if (strays.length === 0) return;
    // The text is kept for the draft. Enter and the other keys are dropped.
    const text = strays.filter((stray) => typed(stray) !== undefined || matchesKey(stray, "backspace"));
    for (const stray of text) this.draft.handleKey(stray);
    if (text.length > 0) this.lastTyped = performance.now();
    this.armLater(dialog);
  }

  rows(width: number, height: number): string[] {
    const [dialog] = this.open;
    if (!dialog) return [];
    if (dialog !== this.shown) {
      this.shown = dialog;
      this.armLater(dialog);
    }
    if (dialog.laidOut?.width !== width) dialog.laidOut = { width, rows: dialog.body?.(width) ?? [] };
    const rule = (dialog.unasked ? style.yellow : style.dim)("─".repeat(width));
    const title = wrap(style.bold(safe(dialog.title)), width, "  ");
    const body = dialog.laidOut.rows;
    const controls = this.controls(dialog, width, height - title.length - 2);
    const whole = [rule, ...title, ...body, "", ...controls];
    if (!dialog.spilt && (whole.length <= height || body.length === 0)) return [...this.screen.gap(), ...whole];
    if (!dialog.spilt) this.screen.spill([...this.screen.gap(), rule, ...title, ...body, ""]);
    dialog.spilt = true;
    const warning = `This is ${count(body.length, "row")} long. Scroll up to read it from the start.`;
    const gist = dialog.gist ? [`  ${style.bold(oneLine(dialog.gist))}`] : [];
    return [...gist, ...wrap(style.yellow(warning), width, "  "), "", ...controls];
  }

  private controls({ widget, unasked }: Dialog, width: number, height: number): string[] {
    const rows = widget.rows(width, height);
    if (!unasked) return rows;
    const draft = fold(exact(this.draft.text.slice(-200).replaceAll("\n", " ")), width - 10).at(-1);
    const waiting = [...rows.slice(0, -1), draft ? "  Ready when you stop typing · Esc declines" : ""];
    return [
      ...(this.armed ? rows : waiting.map((row) => style.dim(row.replace(STYLE, "")))),
      ...(draft ? [style.dim(`  Draft: ${draft}`)] : []),
    ];
  }

  private armLater(dialog: Dialog): void {
    this.armed = false;
    clearTimeout(this.timer);
    if (!dialog.unasked) return;
    // The wait starts when the terminal has the frame, which a slow link can delay.
    void this.screen.flushed().then(() => {
      if (dialog !== this.shown) return;
      clearTimeout(this.timer);
      const arm = () => {
        this.armed = true;
        this.screen.draw();
      };
      this.timer = setTimeout(arm, Math.max(READING_MS, this.lastTyped + PAUSE_MS - performance.now()));
    });
  }

  private show<T>(frame: Frame, widget: (done: (value: T) => void) => Widget): Promise<T | undefined> {
    return new Promise((resolve) => {
      if (frame.signal?.aborted) return resolve(undefined);
      const close = (value?: T) => {
        frame.signal?.removeEventListener("abort", dialog.cancel);
        this.open.splice(this.open.indexOf(dialog), 1);
        this.changed();
        resolve(value);
      };
      const dialog: Dialog = { ...frame, widget: widget(close), cancel: () => close() };
      frame.signal?.addEventListener("abort", dialog.cancel);
      // One that follows from a key must not wait behind those that opened by themselves.
      this.open.splice(frame.unasked ? this.open.length : 0, 0, dialog);
      this.changed();
    });
  }

  private changed(): void {
    if (this.shown && this.open[0] !== this.shown) {
      this.shown.spilt = false;
      this.shown = undefined;
      this.screen.release();
    }
    this.screen.draw();
  }
}
