// A file's bytes as text, and text as bytes in that file's own encoding.
import { fail } from "../../sdk/index.ts";

export type Encoding = "utf-8" | "utf-16le" | "utf-16be" | "windows-1252";

export interface Text {
  /** Without the BOM. */
  text: string;
  encoding: Encoding;
  bom: Uint8Array;
}

// Streaming avoids a shortcut in some Node versions that reads Windows-1252 as Latin-1.
const legacy = (bytes: Uint8Array) => new TextDecoder("windows-1252").decode(bytes, { stream: true });

/** Undefined for a binary file. Encoding the text again gives the same bytes. */
export function decode(bytes: Uint8Array): Text | undefined {
  const startsWith = (...mark: number[]) => mark.every((byte, index) => bytes[index] === byte);
  const encoding = startsWith(0xff, 0xfe) ? "utf-16le" : startsWith(0xfe, 0xff) ? "utf-16be" : "utf-8";
  const bom = bytes.slice(0, encoding !== "utf-8" ? 2 : startsWith(0xef, 0xbb, 0xbf) ? 3 : 0);
  const isBinary = (text: string) => text.slice(0, 8000).includes("\0");
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return isBinary(text) ? undefined : { text, encoding, bom };
  } catch {
    if (bytes.includes(0)) return undefined;
    return { text: legacy(bytes.subarray(bom.length)), encoding: "windows-1252", bom };
  }
}

export function encode(text: string, encoding: Encoding): Uint8Array {
  if (!text.isWellFormed()) fail("invalid", "The text holds half of a surrogate pair. Send whole characters.");
  if (encoding === "utf-8") return new TextEncoder().encode(text);
  if (encoding === "utf-16le") return new Uint8Array(Buffer.from(text, "utf16le"));
  if (encoding === "utf-16be") return new Uint8Array(Buffer.from(text, "utf16le").swap16());
  const alphabet = legacy(Uint8Array.from({ length: 256 }, (_, byte) => byte));
  return Uint8Array.from(text, (character) => {
    const byte = alphabet.indexOf(character);
    if (byte >= 0) return byte;
    const code = character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    return fail(
      "invalid",
      `The file is not UTF-8, and Windows-1252 has no U+${code}. Use an escape, or convert the file.`,
    );
  });
}

export const byteLength = (text: string, encoding: Encoding): number =>
  encoding === "utf-8" ? Buffer.byteLength(text) : text.length * (encoding === "windows-1252" ? 1 : 2);

export const withLf = (text: string): string => text.replaceAll("\r\n", "\n");

export function countLines(text: string, end = text.length): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0 && at < end; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

/** New content for a whole file, in the encoding and the prevailing line ending of the old. */
export function inStyleOf({ text, encoding, bom }: Text, content: string): Uint8Array {
  const usesCrlf = 2 * (text.length - withLf(text).length) > countLines(text);
  const styled = usesCrlf ? content.replace(/\r?\n/g, "\r\n") : content;
  return new Uint8Array(Buffer.concat([bom, encode(bom.length ? styled.replace(/^\uFEFF/, "") : styled, encoding)]));
}
