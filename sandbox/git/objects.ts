// Which objects a store holds, found without starting git.
import { createHash } from "node:crypto";
import { readSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { Folder, peek } from "./folder.ts";
import { looseFile } from "./loose.ts";
import type { HashName } from "./repository.ts";
import { inPlace, type Mount } from "./run.ts";

export const ALTERNATES = "objects/info/alternates";
const FAN_OUT_AT = 8;
const NAMES_AT = FAN_OUT_AT + 256 * 4;
const MAX_ALTERNATE_DEPTH = 5;

export const blobId = (hash: HashName, bytes: Uint8Array): string =>
  createHash(hash).update(`blob ${bytes.length}\0`).update(bytes).digest("hex");

/** The names that a file has as a blob: as it is, and with line endings as git may store them. */
export const blobIds = (hash: HashName, bytes: Uint8Array): string[] => [
  blobId(hash, bytes),
  blobId(hash, Buffer.from(Buffer.from(bytes).toString("latin1").replaceAll("\r\n", "\n"), "latin1")),
];

export const objectIdsIn = (text = ""): string[] =>
  (text.match(/\b[\da-f]{40}(?:[\da-f]{24})?\b/g) ?? []).filter((id) => /[^0]/.test(id));

function absentFromPack(fd: number, ids: string[]): string[] {
  const header = Buffer.alloc(NAMES_AT);
  readSync(fd, header, 0, NAMES_AT, 0);
  const countBelow = (byte: number) => (byte ? header.readUInt32BE(FAN_OUT_AT + (byte - 1) * 4) : 0);
  return ids.filter((id) => {
    const wanted = Buffer.from(id, "hex");
    const found = Buffer.alloc(wanted.length);
    for (let low = countBelow(wanted.readUInt8()), high = countBelow(wanted.readUInt8() + 1); low < high; ) {
      const middle = Math.floor((low + high) / 2);
      readSync(fd, found, 0, found.length, NAMES_AT + middle * found.length);
      const order = found.compare(wanted);
      if (order === 0) return false;
      if (order < 0) low = middle + 1;
      else high = middle;
    }
    return true;
  });
}

/** The objects that none of these `objects` folders holds. */
export function absentFrom(stores: Folder[], ids: Iterable<string>): Set<string> {
  let absent = [...new Set(ids)];
  for (const store of stores) {
    absent = absent.filter((id) => !store.stats(looseFile(id)));
    for (const { name } of absent.length ? store.list("pack") : []) {
      if (name.endsWith(".idx")) absent = store.open(`pack/${name}`, (fd) => absentFromPack(fd, absent)) ?? absent;
    }
  }
  return new Set(absent);
}

/** A store and those that it borrows from, each placed where git will look for it. */
export function storeMounts(source: string, target = source, depth = 0): Mount[] {
  const lines = depth < MAX_ALTERNATE_DEPTH ? new Folder(source).text("info/alternates", "utf8")?.split("\n") : [];
  const borrowed = (lines ?? []).filter((line) => line && peek(join(resolve(source, line), "pack")));
  return [
    { ...inPlace(source), target },
    ...borrowed.flatMap((line) =>
      storeMounts(resolve(source, line), isAbsolute(line) ? line : resolve(target, line), depth + 1),
    ),
  ];
}

export const storesOf = (commonDir: string): Folder[] =>
  storeMounts(join(commonDir, "objects")).map(({ source }) => new Folder(source));
