// What the workspace keeps of a folder's entries, and a cache that spares a large project from reading them all.
import { type Dirent, readdirSync, type Stats } from "node:fs";
import { basename } from "node:path";
import { readText, writeAtomic } from "../disk.ts";
import { classifyName, RULES } from "../secrets/classify.ts";
import { isEndpoint } from "./entries.ts";

export interface Listing {
  /** The folder's stamp when it was read. Empty if it was too fresh to rely on. */
  stamp: string;
  folders: string[];
  /** The entries that are classified, are sockets or pipes, or have a name that is not valid UTF-8. */
  notable: string[];
}

export const isUndecodable = (name: string): boolean => name.includes("\ufffd");

export const isNotable = (parentName: string, name: string, entry: Dirent | Stats): boolean =>
  classifyName(parentName, name, entry.isDirectory()) !== undefined || isEndpoint(entry) || isUndecodable(name);

/** In a secret folder, every entry is notable. */
export function readListing(path: string, stamp: string, isSecret: boolean): Listing {
  const listing: Listing = { stamp, folders: [], notable: [] };
  const parentName = basename(path);
  for (const entry of readdirSync(path, { withFileTypes: true })) {
    if (entry.isDirectory()) listing.folders.push(entry.name);
    if (isSecret || isNotable(parentName, entry.name, entry)) listing.notable.push(entry.name);
  }
  return listing;
}

/** Whether a secret lies at or below an entry of `folder` whose name is not valid UTF-8. */
export function hidesSecret(folder: string): boolean {
  const search = (path: Buffer, parentName: string, all: boolean): boolean => {
    const entries = readdirSync(path, { withFileTypes: true, encoding: "buffer" as "utf8" }) as Dirent[];
    return entries.some((entry) => {
      const name = entry.name.toString();
      if (!all && !isUndecodable(name)) return false;
      if (classifyName(parentName, name, entry.isDirectory()) === "secret") return true;
      return (
        entry.isDirectory() && search(Buffer.concat([path, Buffer.from("/"), Buffer.from(entry.name)]), name, true)
      );
    });
  };
  try {
    return search(Buffer.from(folder), basename(folder), false);
  } catch {
    return true;
  }
}

type Row = [path: string, stamp: string, folders: string[], notable: string[]];

/** It is only a cache: one that is damaged, or from another version, is empty. */
export function loadListings(file: string): Map<string, Listing> {
  const listings = new Map<string, Listing>();
  try {
    const { format, rules, rows } = JSON.parse(readText(file) ?? "{}") as {
      format: number;
      rules: string;
      rows: Row[];
    };
    if (format !== 1 || rules !== RULES) return listings;
    for (const row of rows) listings.set(row[0], { stamp: row[1], folders: row[2], notable: row[3] });
  } catch {
    listings.clear();
  }
  return listings;
}

export function saveListings(file: string, listings: Iterable<[string, Listing]>): void {
  const rows: Row[] = [];
  for (const [path, { stamp, folders, notable }] of listings) if (stamp) rows.push([path, stamp, folders, notable]);
  writeAtomic(file, JSON.stringify({ format: 1, rules: RULES, rows }));
}
