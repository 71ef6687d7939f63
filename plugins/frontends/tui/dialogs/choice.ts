import { matchesKey } from "@earendil-works/pi-tui/dist/keys.js";
import { isPaste } from "../terminal/keys.ts";
import { STYLE, style } from "../terminal/style.ts";
import { clip, oneLine, widthOf, wrap } from "../terminal/text.ts";
import { typed, type Widget } from "./widget.ts";

/** `label` and `hint` are already safe to print. */
export interface Option<T> {
  label: string;
  hint?: string;
  value: T;
}

const MAX_ROWS = 10;

const step = (key: string) => (matchesKey(key, "up") ? -1 : matchesKey(key, "down") || key === "\t" ? 1 : 0);

/** A list that the person asked for. Typing narrows it. */
export class Picker<T> implements Widget {
  private filter = "";

  constructor(
    private readonly options: Option<T>[],
    private index: number,
    private readonly done: (value: T) => void,
  ) {}

  rows(width: number, height: number): string[] {
    const matches = this.matches();
    const room = Math.max(1, Math.min(MAX_ROWS, height - 2));
    const start = Math.max(0, Math.min(this.index - (room >> 1), matches.length - room));
    const shown = matches.slice(start, start + room);
    const column = Math.min(Math.max(0, ...shown.map(({ label }) => widthOf(label))), Math.floor(width * 0.7));
    const rows = shown.map(({ label, hint }, row) => {
      const name = hint ? clip(label, column) : label;
      const rest = hint ? " ".repeat(Math.max(0, column - widthOf(name)) + 2) + style.dim(hint) : "";
      return (start + row === this.index ? style.cyan(`› ${name}`) : `  ${name}`) + rest;
    });
    const position = matches.length > room ? `${this.index + 1}/${matches.length} · ` : "";
    const filter = this.filter ? `Filter: ${oneLine(this.filter)}` : "Type to filter";
    const help = style.dim(`  ${position}${filter} · ↑↓ and Enter choose · Esc closes`);
    return [...(rows.length > 0 ? rows : ["  Nothing matches."]), "", help];
  }

  handleKey(key: string): string[] {
    const matches = this.matches();
    const [chosen, text] = [matches[this.index], typed(key)];
    if (step(key)) this.index = (this.index + step(key) + matches.length) % Math.max(1, matches.length);
    else if (matchesKey(key, "enter") && chosen) this.done(chosen.value);
    else if (text || matchesKey(key, "backspace"))
      [this.filter, this.index] = [text ? this.filter + text : this.filter.slice(0, -1), 0];
    return [];
  }

  private matches(): Option<T>[] {
    const words = this.filter.toLowerCase().split(/\s+/);
    return this.options.filter(({ label }) => words.every((w) => label.replace(STYLE, "").toLowerCase().includes(w)));
  }
}

/** Typing `word`, or any start of it, selects the answer. One without a word has a number. */
export type Answer<T> = Option<T> & { word?: string };

/** Answers to something that the person did not ask for. None is preselected, so no single key gives one. */
export class Answers<T> implements Widget {
  private index = -1;
  private keys: string[] = [];

  constructor(
    private readonly answers: Answer<T>[],
    private readonly done: (value: T) => void,
  ) {}

  rows(width: number): string[] {
    const rows = this.answers.flatMap(({ label, word }, index) => {
      const key = word?.[0] ?? String(index + 1);
      return index === this.index
        ? wrap(style.cyan(label), width, style.cyan(`› ${key}  `))
        : wrap(label, width, `  ${style.bold(key)}  `);
    });
    return [...rows, "", style.dim("  Choose by key or ↑↓, then Enter · Esc declines")];
  }

  handleKey(key: string): string[] {
    const { length } = this.answers;
    const chosen = this.answers[this.index];
    if (step(key)) {
      this.index = this.index < 0 && step(key) < 0 ? length - 1 : (this.index + step(key) + length) % length;
      this.keys = [];
    } else if (matchesKey(key, "enter") && chosen) this.done(chosen.value);
    else if (matchesKey(key, "backspace")) [this.index, this.keys] = [-1, []];
    else if (typed(key) !== undefined) {
      this.index = isPaste(key) ? -1 : this.find([...this.keys, key]);
      this.keys.push(key);
      if (this.index < 0) return this.keys.splice(0);
    }
    return [];
  }

  private find(keys: string[]): number {
    const text = keys.map(typed).join("").toLowerCase();
    return this.answers.findIndex(({ word }, index) => (word ? word.startsWith(text) : text === String(index + 1)));
  }
}
