// A file as plugins see it, with placeholders for secret values, and the way back to its real bytes.
import { MwkError } from "../../sandbox/errors.ts";
import { hasPlaceholder, type Redactor } from "../../sandbox/secrets/redactor.ts";
import type { Splice } from "./contract.ts";

/** A placeholder's place in the view, and the place of the value that it stands for. */
interface Cover {
  start: number;
  end: number;
  realEnd: number;
}

export class View {
  readonly bytes: Buffer;
  private readonly covers: Cover[] = [];
  private readonly utf16?: "utf-16le" | "utf-16be";

  constructor(
    private readonly real: Buffer,
    redactor: Redactor,
  ) {
    this.utf16 = utf16Of(real);
    const width = this.utf16 ? 2 : 1;
    const pieces: Buffer[] = [];
    let [taken, length] = [0, 0];
    for (const span of redactor.spans(this.units(real))) {
      const placeholder = Buffer.from(span.placeholder, this.utf16 ? "utf16le" : "utf8");
      if (this.utf16 === "utf-16be") placeholder.swap16();
      const start = length + span.start * width - taken;
      pieces.push(real.subarray(taken, span.start * width), placeholder);
      [taken, length] = [span.end * width, start + placeholder.length];
      this.covers.push({ start, end: length, realEnd: taken });
    }
    this.bytes = pieces.length ? Buffer.concat([...pieces, real.subarray(taken)]) : real;
  }

  /** The real bytes after splices that were made in the view. */
  apply(splices: Splice[]): Buffer {
    const pieces: Uint8Array[] = [];
    let [taken, previousEnd, next, shift] = [0, 0, 0, 0];
    let dropsValue = false;
    const toReal = (offset: number) => {
      for (let cover = this.covers[next]; cover && cover.start < offset; cover = this.covers[++next]) {
        if (offset < cover.end) throw overValue();
        shift = cover.realEnd - cover.end;
      }
      return offset + shift;
    };
    const narrowed = splices.map((splice) => {
      if (splice.start < previousEnd || splice.end < splice.start || splice.end > this.bytes.length)
        throw new MwkError("invalid", "Splices must be in order, apart, and inside the file.");
      previousEnd = splice.end;
      return this.narrow(splice);
    });
    for (const { start, end, bytes } of narrowed) {
      pieces.push(this.real.subarray(taken, toReal(start)), bytes);
      const first = next;
      taken = toReal(end);
      dropsValue ||= next > first;
    }
    if (dropsValue && narrowed.some(({ bytes }) => hasPlaceholder(this.units(bytes)))) throw overValue();
    return Buffer.concat([...pieces, this.real.subarray(taken)]);
  }

  /** The view after splices that `apply` has accepted. What they add is shown as it is, even if it looks secret. */
  preview(splices: Splice[]): Buffer {
    const pieces = splices.flatMap(({ start, bytes }, at) => [
      this.bytes.subarray(splices[at - 1]?.end ?? 0, start),
      bytes,
    ]);
    return Buffer.concat([...pieces, this.bytes.subarray(splices.at(-1)?.end ?? 0)]);
  }

  /** Takes placeholders that are only unchanged context out of a splice, so that their values stay. */
  private narrow(splice: Splice): Splice {
    const { start, end, bytes } = splice;
    const inside = this.covers.filter((cover) => cover.start >= start && cover.end <= end);
    if (!inside.length) return splice;
    const room = Math.min(bytes.length, end - start);
    let [head, tail] = [0, 0];
    while (head < room && bytes[head] === this.bytes[start + head]) head++;
    head = (inside.findLast((cover) => cover.end <= start + head)?.end ?? start) - start;
    while (tail < room - head && bytes[bytes.length - 1 - tail] === this.bytes[end - 1 - tail]) tail++;
    tail = end - (inside.find((cover) => cover.start >= end - tail)?.start ?? end);
    return { start: start + head, end: end - tail, bytes: bytes.subarray(head, bytes.length - tail) };
  }

  /** One character for each code unit, so that offsets carry over. */
  private units(bytes: Uint8Array): string {
    if (this.utf16) return new TextDecoder(this.utf16, { ignoreBOM: true }).decode(bytes);
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1");
  }
}

const utf16Of = ([first, second]: Uint8Array) =>
  first === 0xff && second === 0xfe ? "utf-16le" : first === 0xfe && second === 0xff ? "utf-16be" : undefined;

export const textOf = (bytes: Uint8Array): string => new TextDecoder(utf16Of(bytes)).decode(bytes);

const overValue = () =>
  new MwkError(
    "denied",
    "This would write a placeholder over a real secret value. Make smaller edits that leave the placeholders out.",
  );

/** A copy of just these bytes: a message would otherwise carry the whole pool that a small buffer is cut from. */
export const detached = (bytes: Uint8Array) =>
  bytes.length === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes);
