export const PASTE_START = "\x1b[200~";
export const PASTE_END = "\x1b[201~";
const ESCAPE = "\x1b";

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: they match escape sequences
const KEY = /\x1b\[[0-?]*[ -/]*[@-~]|\x1bO[@-~]|\x1b[^\x1b]|[\s\S]/uy;
const UNFINISHED = /\x1b(?:\[[0-?]*[ -/]*|O)?$/y;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: they match escape sequences

/** How long to wait for the rest of a sequence. Esc is a key of its own, so that wait has to be short. */
const ESCAPE_WAIT_MS = 30;
const SEQUENCE_WAIT_MS = 1000;

export const isPaste = (key: string): boolean => key.startsWith(PASTE_START);
export const pasted = (key: string): string => key.slice(PASTE_START.length, -PASTE_END.length);

/** Splits input into keys, however the reads cut it. A paste is one key, with its markers. */
export class KeyReader {
  private buffer = "";
  private paste?: string[];
  private timer?: ReturnType<typeof setTimeout>;
  private gaveUpOnEscape = false;

  constructor(private readonly onKey: (key: string) => void) {}

  push(text: string): void {
    clearTimeout(this.timer);
    // A paste whose first byte came alone must still not be typed out, Enters and all.
    const input = (this.gaveUpOnEscape && text.startsWith("[2") ? ESCAPE : this.buffer) + text;
    this.gaveUpOnEscape = false;
    let at = 0;
    while (at < input.length) {
      const next = this.paste ? this.readPaste(this.paste, input, at) : this.readKey(input, at);
      if (next === at) break;
      at = next;
    }
    this.buffer = input.slice(at);
    if (this.buffer && !this.paste)
      this.timer = setTimeout(() => this.giveUp(), this.buffer === ESCAPE ? ESCAPE_WAIT_MS : SEQUENCE_WAIT_MS);
  }

  private readKey(input: string, at: number): number {
    KEY.lastIndex = UNFINISHED.lastIndex = at;
    const key = UNFINISHED.test(input) ? undefined : KEY.exec(input)?.[0];
    if (key === PASTE_START) this.paste = [];
    else if (key) this.onKey(key);
    return at + (key?.length ?? 0);
  }

  private readPaste(pieces: string[], input: string, at: number): number {
    const end = input.indexOf(PASTE_END, at);
    // The last few characters may be the start of the end marker.
    const upTo = end < 0 ? Math.max(at, input.length - PASTE_END.length + 1) : end;
    pieces.push(input.slice(at, upTo));
    if (end < 0) return upTo;
    this.paste = undefined;
    this.onKey(PASTE_START + pieces.join("") + PASTE_END);
    return end + PASTE_END.length;
  }

  private giveUp(): void {
    this.gaveUpOnEscape = this.buffer === ESCAPE;
    this.buffer = "";
    if (this.gaveUpOnEscape) this.onKey(ESCAPE);
  }
}
