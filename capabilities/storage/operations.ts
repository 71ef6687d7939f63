import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { readText, writeAtomic } from "../../sandbox/disk.ts";
import { MwkError } from "../../sandbox/errors.ts";
import type { StorageOperations } from "../contract.ts";
import type { Call } from "../host.ts";
import { type Family, plain } from "../operation.ts";
import { storageFolder } from "./folder.ts";

const MAX_KEYS = 10_000;
const MAX_BYTES = 256 * 2 ** 20;
const ENDING = ".v1";

const key = z.string().check(z.regex(/^[\w][\w.-]{0,199}$/, "use up to 200 letters, digits, _ . and -"));
const folderOf = (call: Call) => storageFolder(call.host.project, call.plugin.manifest.name);
const fileOf = (call: Call, name: string) => join(folderOf(call), name + ENDING);
const sizeOf = (file: string) => statSync(file, { throwIfNoEntry: false })?.size;

function keysOf(call: Call): string[] {
  const names = existsSync(folderOf(call)) ? readdirSync(folderOf(call)) : [];
  return names.filter((name) => name.endsWith(ENDING)).map((name) => name.slice(0, -ENDING.length));
}

const createTotals = () => new Map<string, { keys: number; bytes: number }>();

/** Counted from the disk once, so that a write costs the same however much is stored. */
function totalOf(call: Call) {
  const totals = call.host.resources.use(createTotals);
  let total = totals.get(folderOf(call));
  if (!total) {
    const sizes = keysOf(call).map((name) => sizeOf(fileOf(call, name)) ?? 0);
    total = { keys: sizes.length, bytes: sizes.reduce((sum, size) => sum + size, 0) };
    totals.set(folderOf(call), total);
  }
  return total;
}

function set(call: Call, name: string, value: string | undefined): void {
  const [file, total] = [fileOf(call, name), totalOf(call)];
  const before = sizeOf(file);
  const keys = total.keys + Number(value !== undefined) - Number(before !== undefined);
  const bytes = total.bytes + Buffer.byteLength(value ?? "") - (before ?? 0);
  if (value === undefined) rmSync(file, { force: true });
  else if (keys <= MAX_KEYS && bytes <= MAX_BYTES) writeAtomic(file, call.host.redactor.text(value));
  else throw new MwkError("denied", `A plugin can store ${MAX_KEYS} keys and ${MAX_BYTES >> 20} MiB. Remove some.`);
  Object.assign(total, { keys, bytes });
}

export default {
  "storage.get": plain<"storage.get">("storage", z.object({ key }), (args, call) => ({
    value: readText(fileOf(call, args.key)),
  })),
  "storage.set": plain<"storage.set">("storage", z.object({ key, value: z.optional(z.string()) }), (args, call) =>
    set(call, args.key, args.value),
  ),
  "storage.keys": plain<"storage.keys">("storage", z.object({}), (_, call) => keysOf(call).sort()),
} satisfies Family<StorageOperations>;
