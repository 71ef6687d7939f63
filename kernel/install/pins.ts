// A pin lists the hash of each file of a plugin. It lies beside the copy, and its own hash names both.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../../sandbox/disk.ts";
import { sha256 } from "../../sandbox/hash.ts";

/** Hashes by relative path. */
export type Pin = Map<string, string>;

const NAMED_CHANGES = 20;

export const pinFile = (folder: string): string => `${folder}.json`;

export const pinText = (pin: Pin): string =>
  JSON.stringify({ format: 1, files: [...pin].sort(([a], [b]) => (a < b ? -1 : 1)) });

/** Undefined if the pin is missing, or is not the one that `hash` names. */
export function readPin(folder: string, hash: string): Pin | undefined {
  const text = readText(pinFile(folder));
  return text !== undefined && sha256(text) === hash ? new Map(JSON.parse(text).files) : undefined;
}

/** What differs, in words: empty if nothing does. */
export function changedFiles(before: Pin, after: Pin): string[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((path) => before.get(path) !== after.get(path))
    .sort()
    .map((path) => `${path} was ${!before.has(path) ? "added" : after.has(path) ? "changed" : "removed"}`);
}

/** How the copy in `folder` differs from what the person approved. Undefined if it does not. */
export function tampering(folder: string, hash: string): string | undefined {
  const pin = readPin(folder, hash);
  if (!pin) return "its list of approved files is missing or was changed";
  const changes = changedFiles(pin, new Map(statSync(folder, { throwIfNoEntry: false }) && hashFiles(folder, "")));
  const more = changes.length > NAMED_CHANGES ? `, and ${changes.length - NAMED_CHANGES} more` : "";
  return changes.length > 0 ? changes.slice(0, NAMED_CHANGES).join(", ") + more : undefined;
}

function* hashFiles(root: string, prefix: string): Generator<[string, string]> {
  for (const entry of readdirSync(join(root, prefix), { withFileTypes: true })) {
    const path = prefix + entry.name;
    if (entry.isDirectory()) yield* hashFiles(root, `${path}/`);
    else yield [path, entry.isFile() ? sha256(readFileSync(join(root, path))) : "not a file"];
  }
}
