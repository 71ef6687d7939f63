// The sites that the person has added to the browser profile.
import { join } from "node:path";
import * as z from "zod/mini";
import { readText, withLock, writeAtomic } from "../../sandbox/disk.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { parseUrl } from "../../sandbox/network/addresses.ts";
import { parseJsonFile } from "../validate.ts";

export function sourceFiles(home: string) {
  const folder = join(home, "sources");
  return { socket: join(folder, "socket"), sites: join(folder, "sites.json"), profile: join(folder, "profile") };
}

const siteSchema = z.strictObject({
  origin: z.url(),
  /** Other origins that its pages may load scripts, styles and data from. */
  loads: z.array(z.url()),
});
export type Site = z.infer<typeof siteSchema>;

const fileSchema = z.strictObject({ format: z.literal(1), sites: z.array(siteSchema) });

export function readSites(home: string): Site[] {
  const path = sourceFiles(home).sites;
  const text = readText(path);
  return text === undefined ? [] : parseJsonFile(fileSchema, text, path).sites;
}

export function changeSites(home: string, change: (sites: Site[]) => Site[]): void {
  const path = sourceFiles(home).sites;
  withLock(path, () => writeAtomic(path, JSON.stringify({ format: 1, sites: change(readSites(home)) }, null, 2)));
}

/** Without a scheme it is https. */
export function pageUrl(written: string): URL {
  const text = written.trim();
  const url = parseUrl(text.includes("://") ? text : `https://${text}`);
  if (!url) throw new MwkError("invalid", "Give an http or https URL with no login in it.");
  return url;
}

export function requireSite(sites: Site[], { origin }: URL): void {
  if (sites.some((site) => site.origin === origin)) return;
  const others = sites.length > 0 ? ` It has ${sites.map((site) => site.origin).join(", ")}.` : "";
  throw new MwkError(
    "denied",
    `${origin} is not a site of the browser profile.${others} The person can add it with: mwk sources login ${origin}`,
  );
}
