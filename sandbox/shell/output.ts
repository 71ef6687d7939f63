import { closeSync, openSync, readSync, rmSync, writeSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";

export interface OutputLimits {
  head: number;
  tail: number;
  /** How much of the start is kept on disk. */
  spill: number;
}
export const OUTPUT_LIMITS: OutputLimits = { head: 8000, tail: 16_000, spill: 16 << 20 };

export interface Excerpt {
  text: string;
  omittedBytes: number;
  /** Where the first byte that was left out lies. */
  omittedFrom?: number;
}

const isContinuation = (byte = 0) => (byte & 0xc0) === 0x80;

/** A command's output as redacted text: its start on disk, its end in memory. Offsets count that text's bytes. */
export class Output {
  length = 0;
  readonly #decoder = new StringDecoder("utf8");
  #recent: Buffer[] = [];
  #recentFrom = 0;
  #spilled = 0;
  #fd?: number;
  #isFull = false;

  constructor(
    private readonly redaction: { push(text: string): string; end(): string },
    private readonly spillFile: () => string,
    private readonly limits = OUTPUT_LIMITS,
  ) {}

  push(bytes: Buffer): void {
    this.#keep(this.redaction.push(this.#decoder.write(bytes)));
  }

  /** Lets out the last word, which redaction holds back while more of it may come. */
  flush(): void {
    this.#keep(this.redaction.push(this.#decoder.end()) + this.redaction.end());
  }

  /** All from `from` on, less the middle if that is too much. */
  excerpt(from = 0): Excerpt {
    const { head, tail } = this.limits;
    if (this.length - from <= head + tail) return { text: this.#bytes(from, this.length).toString(), omittedBytes: 0 };
    const start = this.#whole(from, from + head);
    const end = this.#whole(this.length - tail, this.length);
    const omittedFrom = from + start.length;
    const omittedBytes = this.length - end.length - omittedFrom;
    return { text: `${start}\n[… ${omittedBytes} bytes omitted …]\n${end}`, omittedBytes, omittedFrom };
  }

  /** As much as fits from `from` on. Past what the disk holds, that is the end. */
  page(from: number): Excerpt {
    const size = this.limits.head + this.limits.tail;
    const bytes = this.#whole(from, from + size);
    if (bytes.length === 0) return { ...this.excerpt(from), omittedFrom: undefined };
    const next = from + bytes.length;
    const isLast = next + 3 >= this.length && from + size >= this.length;
    return {
      text: bytes.toString(),
      omittedBytes: isLast ? 0 : this.length - next,
      omittedFrom: isLast ? undefined : next,
    };
  }

  /** The newest text after `from`, for a live view. */
  latest(from: number): string {
    return this.#whole(Math.max(from, this.length - this.limits.head), this.length).toString();
  }

  get hasSpill(): boolean {
    return this.#fd !== undefined;
  }

  /** Frees the disk. The end stays readable. */
  dropSpill(): void {
    this.#isFull = true;
    this.#spilled = 0;
    if (this.#fd === undefined) return;
    closeSync(this.#fd);
    this.#fd = undefined;
    rmSync(this.spillFile(), { force: true });
  }

  #keep(text: string): void {
    if (!text) return;
    const bytes = Buffer.from(text);
    this.#recent.push(bytes);
    this.length += bytes.length;
    const kept = this.limits.head + this.limits.tail;
    if (this.length - this.#recentFrom <= 2 * kept) return;
    const all = Buffer.concat(this.#recent);
    this.#spill(all.subarray(0, -kept));
    this.#recent = [all.subarray(-kept)];
    this.#recentFrom = this.length - kept;
  }

  #spill(bytes: Buffer): void {
    if (this.#isFull) return;
    const part = bytes.subarray(0, this.limits.spill - this.#spilled);
    try {
      this.#fd ??= openSync(this.spillFile(), "w+", 0o600);
      const written = writeSync(this.#fd, part);
      this.#spilled += written;
      this.#isFull = written < bytes.length;
    } catch {
      // A full disk costs only the start of the output.
      this.#isFull = true;
    }
  }

  #bytes(from: number, to: number): Buffer {
    const recent = () =>
      Buffer.concat(this.#recent).subarray(Math.max(0, from - this.#recentFrom), Math.max(0, to - this.#recentFrom));
    if (from >= this.#recentFrom) return recent();
    const older = Buffer.alloc(Math.max(0, Math.min(to, this.#spilled) - from));
    if (this.#fd !== undefined) readSync(this.#fd, older, 0, older.length, from);
    return this.#spilled === this.#recentFrom ? Buffer.concat([older, recent()]) : older;
  }

  /** Without a part of a character at either end. */
  #whole(from: number, to: number): Buffer {
    const bytes = this.#bytes(from, to);
    let start = 0;
    while (isContinuation(bytes[start])) start++;
    return Buffer.from(new StringDecoder("utf8").write(bytes.subarray(start)));
  }
}
