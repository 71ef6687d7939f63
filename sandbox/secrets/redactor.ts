// The second wall: replaces secrets in text as it enters.
import { BLOCK_END, BLOCK_START, findShapes, MAX_BLOCK, placeholderFor, type Span } from "./shapes.ts";

export { hasPlaceholder, type Span } from "./shapes.ts";

const MIN_LENGTH = 8;
/** Longer values are learnt in pieces, so a stream never holds back more than `MAX_HELD`. */
const MAX_LENGTH = 512;
const MAX_HELD = 2048;
/** Encoders wrap their lines, so encoded forms are learnt in short pieces too. */
const ENCODED_PIECE = 20;
/** Any `MIN_LENGTH` characters hold a whole group of four that starts at a multiple of this. */
const STRIDE = MIN_LENGTH - 3;

const STOCK_VALUE = /^(?:your|my|change|replace|insert|example|dummy|placeholder|not)[a-z _-]*$|^<.*>$|^\$\{.*\}$/i;

/** Replacing a word such as `postgres` or `development` would garble source, and hide nothing. */
export function isDistinctive(value: string): boolean {
  if (value.length < MIN_LENGTH || STOCK_VALUE.test(value) || new Set(value).size < 4) return false;
  return value.length >= 16 || !/^(?:[A-Z]?[a-z ._-]+|[A-Z_-]+|[\d.]{1,11})$/.test(value);
}

/** The last piece overlaps the one before it, so that none is short. */
function pieces(text: string, size: number): string[] {
  const count = Math.ceil(text.length / size);
  return Array.from({ length: count }, (_, at) =>
    at === count - 1 ? text.slice(-size) : text.substr(at * size, size),
  );
}

function formsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const hex = bytes.toString("hex");
  // Base64 differs with where the value starts. Characters that share bits with its neighbours are left out.
  const base64 = [0, 1, 2].flatMap((shift) => {
    const encoded = Buffer.concat([Buffer.alloc(shift), bytes]).toString("base64");
    const own = encoded.slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3));
    return [own, own.replaceAll("+", "-").replaceAll("/", "_")];
  });
  const url = encodeURIComponent(bytes.toString());
  const plain = [value, bytes.toString("latin1"), JSON.stringify(value).slice(1, -1), url, url.replaceAll("%20", "+")];
  return [
    ...plain.flatMap((form) => pieces(form, MAX_LENGTH)),
    ...base64.flatMap((form) => pieces(form, ENCODED_PIECE)),
    ...[hex, hex.toUpperCase()].flatMap((form) => pieces(form, 2 * ENCODED_PIECE)),
  ];
}

const groupAt = (text: string, at: number): number =>
  Math.imul(
    text.charCodeAt(at) ^
      (text.charCodeAt(at + 1) << 8) ^
      (text.charCodeAt(at + 2) << 16) ^
      (text.charCodeAt(at + 3) << 24),
    0x9e3779b1,
  ) >>> 16;

/** No token or URL credential runs across white space or a character beyond ASCII. */
const isBreak = (code: number): boolean => code <= 32 || (code > 126 && (code < 0xd800 || code > 0xdbff));

function replace(text: string, spans: Span[], from: number, to: number): string {
  let result = "";
  let at = from;
  for (const { start, end, placeholder } of spans) {
    if (end <= from || start >= to) continue;
    result += text.slice(at, Math.max(at, start)) + placeholder;
    at = end;
  }
  return result + text.slice(at, to);
}

export class Redactor {
  readonly #known = new Set<string>();
  /** By the hash of four characters, the forms that hold them near their start. */
  readonly #index = new Map<number, { form: string; offset: number; placeholder: string }[]>();
  readonly #indexed = new Uint8Array(1 << 16);
  /** The forms that a stream could cut in two. */
  readonly #withBreaks: string[] = [];

  /** `label` is shown in its place. A value too short or too ordinary to tell from other text is ignored. */
  learn(value: string, label: string): void {
    const name = label.replace(/[^\w.-]/g, "_").slice(0, 40);
    for (const line of value.split(/[\r\n]+/).map((part) => part.trim())) {
      if (this.#known.has(line) || !isDistinctive(line) || line.startsWith("-----")) continue;
      const placeholder = placeholderFor(name && !name.includes(line) ? name : "secret");
      for (const form of formsOf(line)) this.#add(form, placeholder);
    }
  }

  #add(form: string, placeholder: string): void {
    if (form.length < MIN_LENGTH || this.#known.has(form)) return;
    this.#known.add(form);
    if (/[^!-~]/.test(form)) this.#withBreaks.push(form);
    for (let offset = 0; offset < STRIDE; offset++) {
      const group = groupAt(form, offset);
      if (!this.#indexed[group]) this.#index.set(group, []);
      this.#indexed[group] = 1;
      this.#index.get(group)?.push({ form, offset, placeholder });
    }
  }

  #findKnown(text: string, spans: Span[]): void {
    const indexed = this.#indexed;
    for (let at = 0; at + 4 <= text.length; at += STRIDE) {
      const group = groupAt(text, at);
      if (!indexed[group]) continue;
      for (const { form, offset, placeholder } of this.#index.get(group) ?? []) {
        const start = at - offset;
        if (start >= 0 && text.startsWith(form, start)) spans.push({ start, end: start + form.length, placeholder });
      }
    }
  }

  /** Where the secrets are, in order and apart. For a file's bytes, pass them as Latin-1. */
  spans(text: string): Span[] {
    if (text.length < MIN_LENGTH) return [];
    const found: Span[] = [];
    if (this.#known.size > 0) this.#findKnown(text, found);
    findShapes(text, found);
    const merged: Span[] = [];
    for (const span of found.sort((a, b) => a.start - b.start)) {
      const last = merged.at(-1);
      if (last && span.start <= last.end) last.end = Math.max(last.end, span.end);
      else merged.push(span);
    }
    return merged;
  }

  text(text: string): string {
    const spans = this.spans(text);
    return spans.length === 0 ? text : replace(text, spans, 0, text.length);
  }

  /** How much of `text` can go out, whatever follows it. */
  #settled(text: string): number {
    const floor = Math.max(0, text.length - MAX_HELD);
    let limit = text.length;
    for (const form of this.#withBreaks) {
      let at = text.indexOf(form.charAt(0), text.length - form.length + 1);
      while (at >= 0 && !form.startsWith(text.slice(at))) at = text.indexOf(form.charAt(0), at + 1);
      if (at >= 0) limit = Math.min(limit, at);
    }
    while (limit > floor && !isBreak(text.charCodeAt(limit - 1))) limit--;
    return limit;
  }

  /** Redacts text that arrives in chunks. It holds back only the word that may not be finished. */
  stream(): { push(text: string): string; end(): string } {
    /** Its first `sent` characters have gone out, and are kept because they open a key block. */
    let held = "";
    let sent = 0;
    const release = (upTo: number): string => {
      if (upTo <= sent) return "";
      const spans = this.spans(held);
      const across = spans.find(({ start, end }) => start < upTo && upTo < end);
      const cut = !across
        ? upTo
        : across.start > sent
          ? across.start
          : upTo - sent > MAX_BLOCK
            ? upTo - MAX_HELD
            : sent;
      if (cut <= sent) return "";
      const result = replace(held, spans, sent, cut);
      const recent = held.slice(Math.max(0, cut - MAX_BLOCK), cut);
      const open = recent.includes(BLOCK_START) ? recent.lastIndexOf(BLOCK_START) : -1;
      sent = open >= 0 && !recent.includes(BLOCK_END, open) ? recent.length - open : 0;
      held = held.slice(cut - sent);
      return result;
    };
    return {
      push: (text) => {
        held += text;
        return release(this.#settled(held));
      },
      end: () => release(held.length),
    };
  }
}
