// Requests are joined from bytes encoded once per message, and only those that are new cross to the kernel.
import type { AssistantPart, ImagePart, Message, Part, ToolSpec } from "../../../capabilities/contract.ts";
import type { ModelRequest } from "../provider.ts";

const encoder = new TextEncoder();
export const bytes = (text: string): Uint8Array => encoder.encode(text);
const [COMMA, CLOSE] = [bytes(","), bytes("]}")];

/** JSON with U+FFFD for each lone surrogate, which servers refuse. `stringify` escapes those and no whole pair. */
export function json(value: unknown): string {
  const text = JSON.stringify(value);
  if (!text.includes("\\ud")) return text;
  return text.replace(/\\(?:\\|ud[89a-f]..)/g, (sequence) => (sequence.length === 2 ? sequence : "\ufffd"));
}

/** The items of a JSON array, without its brackets. */
export const items = (values: unknown[]): Uint8Array => bytes(json(values).slice(1, -1));

/** Runs `encode` once for each message and model. */
export function perMessage<T>(encode: (message: Message, request: ModelRequest) => T) {
  const known = new WeakMap<Message, { model: string; encoded: T }>();
  return (message: Message, request: ModelRequest): T => {
    const entry = known.get(message);
    if (entry?.model === request.model.id) return entry.encoded;
    const encoded = encode(message, request);
    known.set(message, { model: request.model.id, encoded });
    return encoded;
  };
}

/** A JSON object whose last field is an array of items that are already encoded. */
export class Body {
  private readonly pieces: Uint8Array[];
  private turn?: Uint8Array;

  constructor(fields: object, arrayName: string) {
    this.pieces = [bytes(json({ ...fields, [arrayName]: [] }).slice(0, -2))];
  }

  add(encoded: Uint8Array): void {
    if (encoded.length === 0) return;
    if (this.pieces.length > 1) this.pieces.push(COMMA);
    this.pieces.push(encoded);
  }

  /** Adds to the turn that `opening` starts, such as `{"role":"user","parts":[`. Neighbours share a turn. */
  addToTurn(opening: Uint8Array, encoded: Uint8Array): void {
    if (encoded.length === 0) return;
    if (this.turn && this.turn !== opening) this.pieces.push(CLOSE, COMMA);
    this.pieces.push(this.turn === opening ? COMMA : opening, encoded);
    this.turn = opening;
  }

  /** Gives the last item more fields. `fields` starts with a comma and ends with the closing brace. */
  extendLast(fields: Uint8Array): void {
    this.pieces.push((this.pieces.pop() as Uint8Array).subarray(0, -1), fields);
  }

  finish(): Uint8Array[] {
    return this.pieces.concat(this.turn ? [CLOSE, CLOSE] : [CLOSE]);
  }
}

const isSame = (a: Uint8Array, b?: Uint8Array) => a === b || (a.length === b?.length && Buffer.compare(a, b) === 0);

/** A body as how many bytes of the last one to `keep`, and the rest. */
export function difference(last: Uint8Array[], next: Uint8Array[]): { keep: number; body: Uint8Array } {
  let [index, keep] = [0, 0];
  for (let piece = next[0]; piece && isSame(piece, last[index]); piece = next[++index]) keep += piece.length;
  // A copy of its own: a pooled buffer would take its whole pool across.
  return { keep, body: new Uint8Array(Buffer.concat(next.slice(index))) };
}

/** What a model is shown of a message: never nothing, no blank text, and no image if it cannot see. */
export function shown(content: Part[], { model }: ModelRequest): Part[] {
  const parts = content
    .filter((part) => part.type === "image" || /\S/.test(part.text))
    .map((part): Part => (part.type === "image" && model.vision === false ? UNSEEN : part));
  return parts.length > 0 ? parts : [{ type: "text", text: "(empty)" }];
}
const UNSEEN: Part = { type: "text", text: "[An image was left out: this model cannot see images.]" };

export const textOf = (parts: (Part | AssistantPart)[], separator = "\n"): string =>
  parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join(separator);

export const imagesOf = (parts: Part[]): ImagePart[] => parts.filter((part) => part.type === "image");

export const dataUrl = ({ mediaType, data }: ImagePart): string => `data:${mediaType};base64,${data}`;

/** A provider files its data under its own name, so it never sends another's. */
export const signedBy = <T>(provider: string, part: AssistantPart): T | undefined => Object(part.signed)[provider];

/** `id` if the server takes it, else nine letters and digits that follow from it, which all servers take. */
export function callId(id: string, accepted: RegExp): string {
  if (accepted.test(id)) return id;
  let hash = 0xcbf29ce484222325n;
  for (const byte of bytes(id)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return hash.toString(36).padStart(9, "0").slice(-9);
}

/** Several servers know `required` but no choice by name, so a named tool is offered alone. */
export function offered({ prefix, toolChoice }: ModelRequest): ToolSpec[] {
  return typeof toolChoice === "object" ? prefix.tools.filter(({ name }) => name === toolChoice.name) : prefix.tools;
}

export const THINKING_TOKENS = { off: 0, low: 2048, medium: 8192, high: 24576 };
