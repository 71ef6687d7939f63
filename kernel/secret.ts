/** A key. It cannot be printed or serialised, and its bytes are zeroed when it is dropped. */
export class Secret {
  readonly #bytes: Buffer;

  constructor(value: string) {
    // A buffer of its own: a pooled one would share its memory with others.
    this.#bytes = Buffer.alloc(Buffer.byteLength(value), value);
  }

  /** The one way to the value, for the moment at which it is put into a request. */
  expose(): string {
    return this.#bytes.toString();
  }

  drop(): void {
    this.#bytes.fill(0);
  }

  toJSON(): never {
    throw new Error("A secret cannot be serialised.");
  }

  toString(): string {
    return "[secret]";
  }
}
