// The few loose objects of an ordinary commit, packed without starting git.
import { createHash } from "node:crypto";
import { deflateSync, inflateSync } from "node:zlib";
import type { Folder } from "./folder.ts";
import type { HashName } from "./repository.ts";

const MAX_OBJECT_BYTES = 512 * 1024;
/** By their number in a pack. */
const TYPES = ["", "commit", "tree", "blob", "tag"];

export const looseFile = (id: string): string => `${id.slice(0, 2)}/${id.slice(2)}`;

export const looseObjects = (store: Folder): string[] =>
  store
    .list(".")
    .flatMap(({ name }) => (/^[\da-f]{2}$/.test(name) ? store.list(name).map((entry) => name + entry.name) : []))
    .filter((id) => /^[\da-f]{40,64}$/.test(id));

function entryHeader(type: number, size: number): Buffer {
  const bytes = [(type << 4) | (size & 15)];
  for (let rest = size >> 4; rest; rest >>= 7) bytes.push(rest & 127);
  return Buffer.from(bytes.map((byte, at) => (at < bytes.length - 1 ? byte | 128 : byte)));
}

/** Throws if an object is large, damaged or not what its name says. */
export function packLoose(store: Folder, ids: string[], hash: HashName): { pack: Buffer; commits: string[] } {
  const header = Buffer.from("PACK\0\0\0\x02\0\0\0\0");
  header.writeUInt32BE(ids.length, 8);
  const commits: string[] = [];
  const entries = ids.flatMap((id) => {
    const fits = (store.stats(looseFile(id))?.size ?? 0) <= MAX_OBJECT_BYTES;
    const object = inflateSync((fits && store.read(looseFile(id))?.bytes) || "", { maxOutputLength: MAX_OBJECT_BYTES });
    const type = TYPES.indexOf(object.toString("latin1", 0, object.indexOf(" ")));
    const content = object.subarray(object.indexOf(0) + 1);
    const name = createHash(hash).update(`${TYPES[type]} ${content.length}\0`).update(content).digest("hex");
    if (type < 1 || name !== id) throw new Error(`The object ${id} is damaged.`);
    if (TYPES[type] === "commit") commits.push(id);
    return [entryHeader(type, content.length), deflateSync(content, { level: 0 })];
  });
  const body = Buffer.concat([header, ...entries]);
  return { pack: Buffer.concat([body, createHash(hash).update(body).digest()]), commits };
}
