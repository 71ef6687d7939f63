import { randomBytes } from "node:crypto";
import { closeSync, openSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { makeFolder } from "../sandbox/disk.ts";
import { MwkError, toFailure } from "../sandbox/errors.ts";
import { sha256 } from "../sandbox/hash.ts";
import { redactedJson } from "../sandbox/secrets/json.ts";

export const journalFolders = (home: string) => ({ chains: join(home, "journal"), heads: join(home, "heads") });

/** A line is `{"hash":"…",` and then the rest of its record. The hash covers that rest and the hash before it. */
export const linkHash = (previous: string, rest: string): string => sha256(previous + rest);

/**
 * Append-only and hash-chained. Each process writes a chain of its own, so none waits for another. The count and
 * last hash are kept in another folder: that is how a chain that was cut short or removed shows.
 */
export class Journal {
  private readonly name = `${new Date().toISOString().replace(/\D/g, "")}-${randomBytes(4).toString("hex")}`;
  private files?: { chain: number; head: number };
  private last = this.name;
  private count = 0;
  private failure?: MwkError;

  constructor(
    private readonly home: string,
    private readonly project: string,
    private readonly redact: (text: string) => string,
  ) {}

  append(type: string, data: object): void {
    // After a failed write the chain may end in half a line, so nothing more is added and nothing more is done.
    if (this.failure) throw this.failure;
    try {
      this.files ??= this.open();
      if (this.count === 0) this.write(this.files, "start", { format: 1, project: this.project });
      this.write(this.files, type, data);
    } catch (error) {
      const cause = toFailure(error).message;
      const remedy = "Free some space or set MWK_HOME to a writable folder, then start mwk again.";
      this.failure = new MwkError("failed", `mwk acts only while it can write its journal (${cause}). ${remedy}`);
      throw this.failure;
    }
  }

  dispose(): void {
    this.failure = new MwkError("cancelled", "mwk is closing.");
    for (const fd of Object.values(this.files ?? {})) closeSync(fd);
  }

  private write(files: { chain: number; head: number }, type: string, data: object): void {
    const rest = redactedJson({ text: this.redact }, { at: new Date().toISOString(), type, ...data }).slice(1);
    this.last = linkHash(this.last, rest);
    writeFileSync(files.chain, `{"hash":"${this.last}",${rest}\n`);
    writeSync(files.head, `${++this.count} ${this.last}\n`, 0);
  }

  private open() {
    const { chains, heads } = journalFolders(this.home);
    makeFolder(chains);
    makeFolder(heads);
    const head = openSync(join(heads, this.name), "wx", 0o600);
    return { head, chain: openSync(join(chains, `${this.name}.jsonl`), "ax", 0o600) };
  }
}
