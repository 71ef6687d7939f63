// Stored bytes. Files are packed into compressed blocks, which never change once written.
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { writeAtomic } from "../../sandbox/disk.ts";
import { MwkError } from "../../sandbox/errors.ts";
import type { Blob } from "./version.ts";

const BLOCK_BYTES = 1 << 20;
const CACHED_BLOCKS = 8;

export class Blocks {
  /** How many bytes this process has stored. */
  written = 0;
  #open?: { name: string; parts: Uint8Array[]; size: number };
  /** Blocks that are named in versions but not yet on disk. */
  #unwritten = new Map<string, Buffer>();
  readonly #cache = new Map<string, Buffer>();

  constructor(readonly folder: string) {}

  /** The bytes are safe after the next `flush`. */
  put(bytes: Uint8Array): Blob {
    this.#open ??= { name: `${process.pid}-${randomBytes(5).toString("hex")}`, parts: [], size: 0 };
    const open = this.#open;
    const blob = { block: open.name, offset: open.size, size: bytes.length };
    open.parts.push(bytes);
    open.size += bytes.length;
    this.written += bytes.length;
    if (open.size >= BLOCK_BYTES) this.#seal();
    return blob;
  }

  #seal(): void {
    if (this.#open) this.#unwritten.set(this.#open.name, Buffer.concat(this.#open.parts));
    this.#open = undefined;
  }

  /** Whether enough is waiting that it should be flushed before more is added. */
  get isBackedUp(): boolean {
    return this.#unwritten.size >= 4;
  }

  async flush(): Promise<void> {
    this.#seal();
    const writes = [...this.#unwritten].map(async ([name, bytes]) => {
      const { gzip } = await import("node:zlib");
      const packed = await new Promise<Buffer>((resolve, reject) =>
        gzip(bytes, { level: 1, chunkSize: 1 << 18 }, (error, result) => (error ? reject(error) : resolve(result))),
      );
      writeAtomic(join(this.folder, name), packed);
      this.#unwritten.delete(name);
    });
    await Promise.all(writes);
  }

  async get({ block, offset, size }: Blob): Promise<Buffer> {
    let bytes = this.#cache.get(block);
    if (!bytes) {
      const { gunzipSync } = await import("node:zlib");
      try {
        bytes = gunzipSync(readFileSync(join(this.folder, block)));
      } catch {
        throw new MwkError("failed", `Its copy in ${join(this.folder, block)} is missing or damaged.`);
      }
      if (this.#cache.size >= CACHED_BLOCKS) this.#cache.clear();
      this.#cache.set(block, bytes);
    }
    return bytes.subarray(offset, offset + size);
  }

  /** Frees what `get` has kept. */
  forget(): void {
    this.#cache.clear();
  }
}
