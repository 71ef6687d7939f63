// Git's index, as a list of entries. Paths and object names are raw bytes, held as Latin-1.
import { createHash } from "node:crypto";
import { MwkError } from "../errors.ts";
import type { HashName } from "./repository.ts";

export const SKIP_WORKTREE = 0x4000;
export const INTENT_TO_ADD = 0x2000;
export const ASSUME_UNCHANGED = 0x8000;
export const STAGE = 0x3000;
const EXTENDED = 0x4000;
const NAME_LENGTH = 0x0fff;
const STAT_BYTES = 40;
export const GITLINK = 0o160000;
const SPARSE_FOLDER = 0o40000;
const MODES = [0o100644, 0o100755, 0o120000, GITLINK, SPARSE_FOLDER];

export interface Entry {
  path: string;
  mode: number;
  /** The file's times, size and mode, then its object's name. */
  record: string;
  flags: number;
  extended: number;
}

const damaged = (why: string) => new MwkError("invalid", `The git index ${why}.`);

export const rawPath = (path: string): string => Buffer.from(path).toString("latin1");

export const shownPath = (path: string): string => Buffer.from(path, "latin1").toString();

export const objectOf = (entry: Entry): string => Buffer.from(entry.record.slice(STAT_BYTES), "latin1").toString("hex");

/** An entry of size zero makes git compare the file's content. */
export const withoutSize = (entry: Entry): Entry => ({
  ...entry,
  record: `${entry.record.slice(0, STAT_BYTES - 4)}\0\0\0\0${entry.record.slice(STAT_BYTES)}`,
});

export const sameContent = (a: Entry, b: Entry): boolean =>
  a.mode === b.mode &&
  (a.flags & STAGE) === (b.flags & STAGE) &&
  (a.extended & INTENT_TO_ADD) === (b.extended & INTENT_TO_ADD) &&
  (a.record === b.record || a.record.slice(STAT_BYTES) === b.record.slice(STAT_BYTES));

/** Whether git could check it out without leaving the work tree or entering a git directory. */
export const isSafeEntry = ({ path, mode }: Entry): boolean =>
  MODES.includes(mode) &&
  !/(^|\/)(\.{0,2}|(\.git|git~1)[. ]*)(\/|$)/i.test(mode === SPARSE_FOLDER ? path.slice(0, -1) : path);

export function parseIndex(bytes: Buffer | undefined, hash: HashName): Entry[] {
  if (!bytes) return [];
  const text = bytes.toString("latin1");
  const hashBytes = hash === "sha1" ? 20 : 32;
  const end = bytes.length - hashBytes;
  const version = end >= 12 && text.startsWith("DIRC") ? bytes.readUInt32BE(4) : 0;
  if (version < 2 || version > 4) throw damaged("has an unknown format");
  const entries: Entry[] = [];
  let at = 12;
  let previous: Entry | undefined;
  for (let left = bytes.readUInt32BE(8); left > 0; left--) {
    const start = at;
    at += STAT_BYTES + hashBytes;
    if (at + 4 > end) throw damaged("is cut short");
    const record = text.slice(start, at);
    const flags = bytes.readUInt16BE(at);
    const extended = flags & EXTENDED ? bytes.readUInt16BE(at + 2) & (SKIP_WORKTREE | INTENT_TO_ADD) : 0;
    at += flags & EXTENDED ? 4 : 2;
    let path = "";
    if (version === 4) {
      let dropped = -1;
      do dropped = (dropped + 1) * 128 + (bytes.readUInt8(at) & 127);
      while (bytes.readUInt8(at++) & 128);
      path = previous?.path.slice(0, Math.max(0, previous.path.length - dropped)) ?? "";
    }
    const nul = text.indexOf("\0", at);
    if (nul < 0 || nul >= end) throw damaged("is cut short");
    path += text.slice(at, nul);
    at = version === 4 ? nul + 1 : start + ((nul - start + 8) & ~7);
    const follows =
      !previous || previous.path < path || (previous.path === path && (previous.flags & STAGE) < (flags & STAGE));
    if (!follows || path.length > 8192) throw damaged("is out of order or split");
    previous = {
      path,
      mode: bytes.readUInt32BE(start + 24),
      record,
      flags: flags & (STAGE | ASSUME_UNCHANGED),
      extended,
    };
    entries.push(previous);
  }
  for (; at + 8 <= end; at += 8 + bytes.readUInt32BE(at + 4)) {
    if (text.startsWith("link", at)) throw damaged("is split");
  }
  return entries;
}

/** Writes no cache: a forged tree cache would make a commit differ from what was staged. */
export function formatIndex(entries: Entry[], hash: HashName): Buffer {
  const sizeOf = ({ record, extended, path }: Entry) => (record.length + (extended ? 4 : 2) + path.length + 8) & ~7;
  const sparse = entries.some(({ mode }) => mode === SPARSE_FOLDER);
  const bytes = Buffer.alloc(entries.reduce((sum, entry) => sum + sizeOf(entry), sparse ? 20 : 12));
  bytes.write("DIRC");
  bytes.writeUInt32BE(entries.some(({ extended }) => extended) ? 3 : 2, 4);
  bytes.writeUInt32BE(entries.length, 8);
  let at = 12;
  for (const entry of entries) {
    const { record, flags, extended, path } = entry;
    const flagsAt = at + bytes.write(record, at, "latin1");
    bytes.writeUInt16BE(flags | (extended ? EXTENDED : 0) | Math.min(path.length, NAME_LENGTH), flagsAt);
    if (extended) bytes.writeUInt16BE(extended, flagsAt + 2);
    bytes.write(path, flagsAt + (extended ? 4 : 2), "latin1");
    at += sizeOf(entry);
  }
  if (sparse) bytes.write("sdir", at);
  return Buffer.concat([bytes, createHash(hash).update(bytes).digest()]);
}
