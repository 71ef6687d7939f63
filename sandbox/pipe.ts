// A frame is two lengths, then the JSON of `[message, slots]`, then the bytes that the slots stand for.
import type { Readable, Writable } from "node:stream";
import { MAX_MESSAGE_BYTES, type Port } from "./channel.ts";

const HEADER_BYTES = 8;
const MAX_DEPTH = 110;
/** Parsed, a value takes far more memory than its text, so the size limit alone would not protect the heap. */
const MAX_VALUES = 1_000_000;
const MAX_UNREAD_BYTES = 2 * MAX_MESSAGE_BYTES;
const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

type Key = string | number;
/** How many bytes, and where in the frame's JSON they belong. */
type Slot = [length: number, ...path: Key[]];
type Holder = Record<Key, unknown>;

/** Carries JSON and bytes to a peer that may be hostile. After one violation, nothing more is read or sent. */
export function pipePort(readable: Readable, writable: Writable, onViolation: (problem: string) => void): Port {
  let broken = false;
  const violate = (problem: string) => {
    broken = true;
    readable.destroy();
    onViolation(problem);
  };
  // A pipe breaks when the peer exits, and whoever started the peer reports that.
  for (const stream of [readable, writable]) stream.on("error", () => {});
  return {
    send(message) {
      if (broken) return;
      if (writable.writableLength > MAX_UNREAD_BYTES) violate("stopped reading its messages");
      else writable.write(encode(message));
    },
    listen(receive) {
      let chunks: Buffer[] = [];
      let buffered = 0;
      let needed = HEADER_BYTES;
      readable.on("data", (chunk: Buffer) => {
        chunks.push(chunk);
        buffered += chunk.length;
        if (buffered < needed) return;
        let rest = chunks.length === 1 ? chunk : Buffer.concat(chunks);
        while (!broken) {
          needed = HEADER_BYTES + (rest.length < HEADER_BYTES ? 0 : rest.readUInt32BE(0) + rest.readUInt32BE(4));
          if (needed > MAX_MESSAGE_BYTES) return violate(`sent a message over ${MAX_MESSAGE_BYTES >> 20} MiB`);
          if (rest.length < needed) break;
          let message: unknown;
          try {
            message = decode(rest.subarray(0, needed));
          } catch (error) {
            return violate(`sent a message ${error instanceof RangeError ? error.message : "that is malformed"}`);
          }
          rest = rest.subarray(needed);
          receive(message);
        }
        chunks = rest.length > 0 ? [rest] : [];
        buffered = rest.length;
      });
    },
  };
}

function encode(message: unknown): Buffer {
  const slots: Slot[] = [];
  const blobs: Uint8Array[] = [];
  const path: Key[] = [0];
  /** Copies only the objects that lead to bytes. */
  const withoutBytes = (value: unknown): unknown => {
    if (typeof value !== "object" || value === null) return value;
    if (value instanceof Uint8Array) {
      slots.push([value.length, ...path]);
      blobs.push(value);
      return null;
    }
    let copy: Holder | undefined;
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      const before = blobs.length;
      path.push(key);
      const item = withoutBytes((value as Holder)[key]);
      path.pop();
      if (blobs.length === before) continue;
      copy ??= (Array.isArray(value) ? [...value] : { ...value }) as Holder;
      copy[key] = item;
    }
    return copy ?? value;
  };
  const json = JSON.stringify([withoutBytes(message), slots]);
  const jsonBytes = Buffer.byteLength(json);
  const blobBytes = blobs.reduce((sum, blob) => sum + blob.length, 0);
  const frame = Buffer.allocUnsafe(HEADER_BYTES + jsonBytes + blobBytes);
  frame.writeUInt32BE(jsonBytes, 0);
  frame.writeUInt32BE(blobBytes, 4);
  let offset = HEADER_BYTES + frame.write(json, HEADER_BYTES);
  for (const blob of blobs) {
    frame.set(blob, offset);
    offset += blob.length;
  }
  return frame;
}

function decode(frame: Buffer): unknown {
  let offset = HEADER_BYTES + frame.readUInt32BE(0);
  checkShape(frame.subarray(HEADER_BYTES, offset));
  const parsed = JSON.parse(frame.toString("utf8", HEADER_BYTES, offset)) as [unknown, Slot[]];
  for (const [length, ...path] of parsed[1]) {
    const last = path.pop() as Key;
    const holder = path.reduce<unknown>(own, parsed) as Holder;
    if (own(holder, last) !== null || !Number.isInteger(length) || length < 0) throw new TypeError("bad slot");
    // A copy: a view would carry the bytes around it into a worker's message.
    holder[last] = new Uint8Array(frame.subarray(offset, offset + length));
    offset += length;
  }
  if (offset !== frame.length) throw new TypeError("slots and bytes disagree");
  return parsed[0];
}

function own(holder: unknown, key: Key): unknown {
  if (!Object.hasOwn(holder as Holder, key)) throw new TypeError("bad path");
  return (holder as Holder)[key];
}

/** Refuses JSON that is too deep or has too many values, before any of it is built. */
function checkShape(json: Buffer): void {
  let depth = 0;
  let values = 0;
  for (let i = 0; i < json.length; i++) {
    const byte = json[i];
    if (byte === QUOTE) {
      for (i++; i < json.length && json[i] !== QUOTE; i++) if (json[i] === BACKSLASH) i++;
    } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) depth--;
    else if (byte === COMMA || byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (byte !== COMMA && ++depth > MAX_DEPTH) throw new RangeError("that is nested too deeply");
      if (++values > MAX_VALUES) throw new RangeError(`of more than ${MAX_VALUES} values`);
    }
  }
}
