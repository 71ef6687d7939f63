import { matchesKey } from "@earendil-works/pi-tui/dist/keys.js";
import { CURSOR } from "../terminal/screen.ts";
import { style } from "../terminal/style.ts";
import { exact, fold } from "../terminal/text.ts";
import { typed, type Widget } from "./widget.ts";

const MAX_ROWS = 5;

/** A short text. A hidden one shows only that something has been typed. */
export class Field implements Widget {
  private text = "";

  constructor(
    private readonly hidden: boolean,
    private readonly done: (text: string) => void,
  ) {}

  rows(width: number): string[] {
    const shown = this.hidden ? "*".repeat(Math.min(this.text.length, 40)) : exact(this.text);
    const rows = fold(shown, width - 3).slice(-MAX_ROWS);
    return [
      ...rows.map((row, i) => `${i === 0 ? style.cyan("›") : " "} ${row}${i === rows.length - 1 ? CURSOR : ""}`),
      "",
      style.dim("  Enter confirms · Esc cancels"),
    ];
  }

  handleKey(key: string): string[] {
    if (matchesKey(key, "enter")) this.done(this.text.trim());
    else if (matchesKey(key, "backspace")) this.text = this.text.replace(/.$/u, "");
    else if (matchesKey(key, "ctrl+w")) this.text = this.text.trimEnd().replace(/\S*$/, "");
    else if (matchesKey(key, "ctrl+u")) this.text = "";
    else this.text += typed(key)?.replace(/[\r\n]+/g, " ") ?? "";
    return [];
  }
}
