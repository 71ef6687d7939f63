// A provider rejects a whole request for one bad image, so each is checked from its first byte to its last.
import type { ToolOutput } from "../../sdk/index.ts";

/** 5 MiB once in base64: the strictest provider's limit. */
const MAX_BYTES = 3.75 * 2 ** 20;
const MAX_SIDE = 8000;

/** Each returns width and height, or undefined (or reads past the end) if the file is not whole. */
type Measure = (bytes: Buffer) => [number, number] | undefined;

const png: Measure = (bytes) => {
  const chunks: string[] = [];
  for (let at = 8; chunks.at(-1) !== "IEND"; ) {
    chunks.push(bytes.toString("latin1", at + 4, at + 8));
    at += 12 + bytes.readUInt32BE(at);
    if (at > bytes.length) return undefined;
  }
  return chunks[0] === "IHDR" && chunks.includes("IDAT") ? [bytes.readUInt32BE(16), bytes.readUInt32BE(20)] : undefined;
};

const jpeg: Measure = (bytes) => {
  let size: [number, number] | undefined;
  for (let at = 2; bytes[at] === 0xff; ) {
    const marker = bytes.readUInt8(at + 1);
    const [isFrame, isScan, isPadding] = [marker >= 0xc0 && marker <= 0xc2, marker === 0xda, marker === 0xff];
    if (isFrame) size = [bytes.readUInt16BE(at + 7), bytes.readUInt16BE(at + 5)];
    if (isScan) return bytes.includes("\xff\xd9", at, "latin1") ? size : undefined;
    at += isPadding ? 1 : 2 + bytes.readUInt16BE(at + 2);
  }
  return undefined;
};

const gif: Measure = (bytes) =>
  bytes.includes(0x2c, 13) && bytes.at(-1) === 0x3b ? [bytes.readUInt16LE(6), bytes.readUInt16LE(8)] : undefined;

const webp: Measure = (bytes) => {
  if (bytes.readUInt32LE(4) + 8 > bytes.length) return undefined;
  const kind = bytes.toString("latin1", 12, 16);
  if (kind === "VP8X") return [bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1];
  if (kind === "VP8 ") return [bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff];
  const bits = bytes.readUInt32LE(21);
  return kind === "VP8L" ? [(bits & 0x3fff) + 1, ((bits >> 14) & 0x3fff) + 1] : undefined;
};

const FORMATS = [
  { name: "png", measure: png, starts: (head: string) => head.startsWith("\x89PNG\r\n\x1a\n") },
  { name: "jpeg", measure: jpeg, starts: (head: string) => head.startsWith("\xff\xd8\xff") },
  { name: "gif", measure: gif, starts: (head: string) => /^GIF8[79]a/.test(head) },
  { name: "webp", measure: webp, starts: (head: string) => /^RIFF.{4}WEBP/s.test(head) },
];

function sizeOf(bytes: Buffer, measure: Measure) {
  try {
    return measure(bytes);
  } catch {
    return undefined;
  }
}

/** Undefined if the file neither is an image nor is named like one. */
export function readImage(path: string, content: Uint8Array): ToolOutput | undefined {
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.length);
  const format = FORMATS.find(({ starts }) => starts(bytes.toString("latin1", 0, 12)));
  if (!format && !/\.(png|jpe?g|gif|webp)$/i.test(path)) return undefined;
  const [width, height] = (format && sizeOf(bytes, format.measure)) ?? [];
  if (!format || !width || !height)
    return { isError: true, message: `Not a whole PNG, JPEG, GIF or WebP image (${bytes.length} bytes).` };
  const size = `${width}×${height}, ${bytes.length} bytes`;
  if (bytes.length > MAX_BYTES || Math.max(width, height) > MAX_SIDE)
    return {
      isError: true,
      message: `The image (${size}) is over ${MAX_SIDE} pixels a side or ${MAX_BYTES} bytes. Read a smaller copy.`,
    };
  const image = { type: "image", mediaType: `image/${format.name}`, data: bytes.toString("base64") } as const;
  return { message: `Image, ${size}.`, images: [image] };
}
