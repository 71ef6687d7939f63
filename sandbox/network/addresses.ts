// Host names and addresses, read strictly: what is judged must be what is dialled.
import { lookup } from "node:dns/promises";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import ipaddr from "ipaddr.js";
import { dial } from "./dial.ts";
import { type Destination, destinationOf } from "./upstream.ts";

/** The world beyond the guard. */
export interface Outside {
  resolve(host: string): Promise<string[]>;
  dial: typeof dial;
}

export const realOutside = (): Outside => ({
  resolve: async (host) => (await lookup(host, { all: true })).map(({ address }) => address),
  dial,
});

const AUTHORITY = /^(\[[\da-f:.]+\]|[\w-]{1,63}(?:\.[\w-]{1,63})*\.?)(?::(\d{1,5}))?$/i;

/** Reads `HOST[:PORT]`. An address in any notation comes out in its usual one. */
export function parseAuthority(text: string, defaultPort?: number): Destination | undefined {
  const [, name, digits] = (text.length <= 260 && AUTHORITY.exec(text)) || [];
  const port = digits ? Number(digits) : defaultPort;
  if (!name || !port || port > 65535 || !URL.canParse(`http://${name}`)) return undefined;
  return { host: destinationOf(new URL(`http://${name}`)).host, port };
}

/** An http or https URL without a login, whose host is well formed. */
export function parseUrl(text: string, base?: URL): URL | undefined {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  const isPlain = url && /^https?:$/.test(url.protocol) && !url.username && !url.password;
  return isPlain && parseAuthority(url.host, 80) ? url : undefined;
}

export const isLocalhost = (host: string): boolean => host === "localhost" || host === "127.0.0.1" || host === "::1";

/** `never` is for link-local and other addresses that no development server has. */
export function rangeOf(address: string): "public" | "private" | "never" {
  const parsed = ipaddr.process(address);
  const range = parsed.range();
  if (range === "rfc6052") return rangeOf(parsed.toByteArray().slice(12).join("."));
  if (/^(linkLocal|unspecified|multicast|broadcast)$/.test(range)) return "never";
  return range === "unicast" ? "public" : "private";
}

export const isOwnAddress = (address: string): boolean =>
  Object.values(networkInterfaces()).some((entries) => entries?.some((entry) => entry.address === address));

/** Whether `host` is the pattern, or lies below a pattern that starts with `*.`. */
export const matchesHost = (pattern: string, host: string): boolean =>
  pattern === host || (pattern.startsWith("*.") && !isIP(host) && host.endsWith(pattern.slice(1)));

/** The TCP ports on which this machine, outside any sandbox, listens. */
export function listeningPorts(): Set<number> {
  const tables = ["tcp", "tcp6"].map((name) => {
    try {
      return readFileSync(`/proc/self/net/${name}`, "latin1");
    } catch {
      return "";
    }
  });
  const rows = tables.join("").matchAll(/:([\dA-F]{4}) 0+:0000 0A /g);
  return new Set(Array.from(rows, ([, port = ""]) => Number.parseInt(port, 16)));
}
