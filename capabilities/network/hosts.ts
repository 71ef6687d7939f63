// Which hosts may be reached: the same grants hold for the shell and for plugins' requests.
import { isIP } from "node:net";
import {
  isLocalhost,
  isOwnAddress,
  matchesHost,
  type Outside,
  parseAuthority,
  rangeOf,
  realOutside,
} from "../../sandbox/network/addresses.ts";
import { unreachable } from "../../sandbox/network/dial.ts";
import { authorityOf, type Destination, upstreamFor } from "../../sandbox/network/upstream.ts";
import type { Scope } from "../contract.ts";
import type { Host, Session } from "../host.ts";
import { type Action, ask, deny, type Verdict } from "../operation.ts";

/** Behind a proxy, this machine's name server may not know outside names, or may never answer. */
const PROXIED_LOOKUP_MS = 1000;

export const outsideOf = (host: Host): Outside => host.resources.use(realOutside);

/** A name stands for both web ports. Any other port, and any port of this machine, is a grant of its own. */
export function nameOf({ host, port }: Destination): string {
  if (isLocalhost(host)) return `localhost:${port}`;
  return authorityOf({ host, port }).replace(/:(80|443)$/, "");
}

/** Reads an entry of a host list: `HOST[:PORT]`, a URL, or a bare port of this machine. */
export function parseEntry(entry: string): Destination | undefined {
  const [, scheme, wildcard = "", authority = ""] = /^(?:(\w+):\/\/)?(\*\.)?([^/]*)/.exec(entry.trim()) ?? [];
  const written = authority.replace(/^:?(\d{1,5})$/, "localhost:$1");
  const to = parseAuthority(written, scheme?.toLowerCase() === "http" ? 80 : 443);
  return to && { ...to, host: wildcard + to.host };
}

export function isListed(entries: readonly string[], to: Destination, { exactly = false } = {}): boolean {
  return entries.some((text) => {
    const entry = parseEntry(text);
    const host = entry && !exactly && matchesHost(entry.host, to.host) ? to.host : entry?.host;
    return entry && host && nameOf({ host, port: entry.port }) === nameOf(to);
  });
}

export const configuredHosts = ({ settings: { user } }: Host): string[] => [
  ...(user.hosts ?? []),
  ...Object.keys(user.registries ?? {}),
];

export function standingRules({ rules, mode, host: { settings } }: Session): string[] {
  return mode === "sentinel" ? [] : [...rules, ...settings.decisions.rules, ...settings.everywhere];
}

export interface HostFacts extends Destination {
  isSecure: boolean;
  /** A list that the person made, or an answer that still holds, covers it. */
  isGranted: boolean;
  /** On the second question, after its name was resolved: the private addresses that it stands for. */
  privateAddresses?: string[];
}

export const keyOf = (facts: Destination & Pick<HostFacts, "privateAddresses">): string =>
  `${facts.privateAddresses ? "private" : "host"}:${nameOf(facts)}`;

export function withinOrigins({ host, port, isSecure }: HostFacts, { origins }: Scope): boolean {
  return (
    origins?.some((origin) => {
      const entry = parseEntry(origin);
      return entry?.port === port && matchesHost(entry.host, host) && isSecure !== /^http:/i.test(origin);
    }) ?? true
  );
}

export function hostRules(facts: HostFacts): Verdict[] {
  const { host, privateAddresses } = facts;
  const name = nameOf(facts);
  const ranges = (privateAddresses ?? (isIP(host) ? [host] : [])).map(rangeOf);
  if (ranges.includes("never"))
    return [deny("special-address", `${name} is a link-local or other special address, which is never reached.`)];
  if (facts.isGranted) return [];
  const remember = { standing: keyOf(facts), everywhere: true };
  if (privateAddresses)
    return [ask("private-address", `${name} leads to a private address: ${privateAddresses.join(", ")}.`, remember)];
  const place = isLocalhost(host) ? " on this machine" : ranges.includes("private") ? " on a private network" : "";
  return [ask("new-host", `Whatever can be read in the project could be sent to ${name}${place}.`, remember)];
}

export const connecting: Action<HostFacts> = {
  capability: "network",
  within: withinOrigins,
  rules: hostRules,
  describe: (facts) => `Connect to ${nameOf(facts)}${facts.privateAddresses ? " at its private address" : ""}`,
};

/**
 * Resolves a name that has been allowed: a look-up would itself carry data out. Private addresses are put to
 * `authorize`. Dial what this returns. It is undefined where only the user's proxy knows the name.
 */
export async function resolveAllowed(
  kernel: Host,
  { host, port, isSecure }: Omit<HostFacts, "isGranted">,
  authorize: (facts: HostFacts) => Promise<void>,
): Promise<string[] | undefined> {
  if (isIP(host)) return [host];
  if (host === "localhost") return ["127.0.0.1", "::1"];
  const to = { host, port };
  const isProxied = upstreamFor(to, isSecure, kernel.env) !== undefined;
  const addresses = await new Promise<string[] | undefined>((resolve, reject) => {
    if (isProxied) setTimeout(resolve, PROXIED_LOOKUP_MS, undefined).unref();
    outsideOf(kernel)
      .resolve(host)
      .then(resolve, (error) => (isProxied ? resolve(undefined) : reject(unreachable(error, to))));
  });
  const privateAddresses = addresses
    ?.filter((address) => rangeOf(address) !== "public" || isOwnAddress(address))
    .sort();
  if (privateAddresses?.length) {
    const isGranted = isListed(configuredHosts(kernel), to, { exactly: true });
    await authorize({ ...to, isSecure, isGranted, privateAddresses });
  }
  return addresses;
}
