// A plugin's HTTP request, from its first hop to its decompressed answer.
import { pipeline, type Readable } from "node:stream";
import { MwkError } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import { parseUrl } from "../../sandbox/network/addresses.ts";
import { request } from "../../sandbox/network/client.ts";
import { destinationOf } from "../../sandbox/network/upstream.ts";
import type { Detail, HttpArgs, HttpHead } from "../contract.ts";
import type { Call, Credential } from "../host.ts";
import type { Action } from "../operation.ts";
import {
  configuredHosts,
  connecting,
  type HostFacts,
  hostRules,
  isListed,
  keyOf,
  outsideOf,
  resolveAllowed,
  withinOrigins,
} from "./hosts.ts";

const MAX_REDIRECTS = 10;
const SHOWN_BYTES = 4000;
/** The kernel frames the request. It also has to read the whole answer in order to redact it. */
const RESERVED = /^(host|content-length|transfer-encoding|connection|upgrade|te|expect|proxy-.*|accept-encoding)$/;
const FOR_ANY_ORIGIN = /^(accept|accept-language|user-agent|content-type)$/;

export interface Hop {
  url: URL;
  method: string;
  headers: Record<string, string>;
  body?: Uint8Array;
  credential?: Credential;
}

interface RequestFacts extends HostFacts {
  method: string;
  /** Without the query, which often holds a credential. */
  address: string;
  /** Binds an approval to the query, headers and body, and keeps them out of the journal. */
  digest: string;
  secret?: string;
}

export const requesting: Action<RequestFacts> = {
  capability: "network",
  mutates: ({ method }) => method !== "GET" && method !== "HEAD",
  within: withinOrigins,
  rules: hostRules,
  describe: ({ method, address }) => `${method} ${address}`,
};

export function firstHop({ url: text, method = "GET", headers = {}, body, secret }: HttpArgs, call: Call): Hop {
  const url = parseUrl(text);
  if (!url)
    throw new MwkError("invalid", "The URL must start with http:// or https://, name a host and hold no login.");
  // An installed plugin's secrets are stored under a prefix that its code does not know.
  const credential = call.plugin.manifest.secrets?.find(({ name }) =>
    [name, name.replace(/^PLUGIN_.+?__/, "")].includes(secret ?? ""),
  );
  if (secret !== undefined && !credential)
    throw new MwkError("invalid", `The manifest lists no secret "${secret}". Add it under "secrets".`);
  if (credential && !call.host.vault.source(credential.name))
    throw new MwkError("config", `${credential.name} is not set. Add it to the .env file in mwk's home folder.`);
  const given = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value] as const);
  // In ranges, an echo of the secret would be too short to recognise.
  const kept = given.filter(([name]) => !RESERVED.test(name) && !(credential && name === "range"));
  return { url, method: method.toUpperCase(), headers: Object.fromEntries(kept), body, credential };
}

export function factsOf({ url, method, headers, body, credential }: Hop, call: Call): RequestFacts {
  const to = { ...destinationOf(url), isSecure: url.protocol === "https:", isGranted: false };
  // The person granted the manifest's origins by name when they accepted the plugin.
  const { origins = [] } = call.plugin.manifest.capabilities.network ?? {};
  return {
    ...to,
    isGranted: withinOrigins(to, { origins }) || isListed(configuredHosts(call.host), to),
    method,
    address: url.origin + url.pathname,
    digest: sha256(JSON.stringify([url.search, headers, sha256(body ?? "")])),
    ...(credential && { secret: credential.name }),
  };
}

export function detailOf({ url, method, body }: Hop): Detail {
  const rest = body && body.length > SHOWN_BYTES ? `\n(${body.length - SHOWN_BYTES} more bytes)` : "";
  const shown = body ? `\n\n${new TextDecoder().decode(body.subarray(0, SHOWN_BYTES))}${rest}` : "";
  return { kind: "text", text: `${method} ${url.href}${shown}` };
}

function redirected(hop: Hop, status: number, location: string): Hop {
  const url = parseUrl(location, hop.url);
  if (!url) throw new MwkError("failed", `${hop.url.host} redirected to something that is not a plain web address.`);
  const keepsBody = status >= 307 || hop.method === "HEAD" || (status !== 303 && hop.method !== "POST");
  const headers = Object.entries(hop.headers).filter(
    ([name]) => (url.origin === hop.url.origin || FOR_ANY_ORIGIN.test(name)) && (keepsBody || name !== "content-type"),
  );
  return { ...hop, url, headers: Object.fromEntries(headers), ...(!keepsBody && { method: "GET", body: undefined }) };
}

/**
 * Sends a request whose first hop has been allowed. `signal` gives the time that the servers may take. With
 * `mayBePrivate`, a private address is not asked about.
 */
export async function exchange(
  first: Hop,
  call: Call,
  { follows, signal, mayBePrivate }: { follows: boolean; mayBePrivate?: boolean; signal(): AbortSignal },
): Promise<{ head: HttpHead; body: Readable }> {
  const { host } = call;
  const allowed = new Set<string>();
  let hop = first;
  for (let count = 0; count <= MAX_REDIRECTS; count++) {
    const { url, method, body, credential } = hop;
    const facts = factsOf(hop, call);
    facts.isGranted ||= allowed.has(keyOf(facts));
    if (hop !== first) await call.authorize("network.request", requesting, facts, detailOf(hop));
    allowed.add(keyOf(facts));
    const addresses = await resolveAllowed(host, facts, async (found) => {
      if (mayBePrivate) found.isGranted = true;
      if (!allowed.has(keyOf(found))) await call.authorize("network.connect", connecting, found);
      allowed.add(keyOf(found));
    });
    const secret = credential && host.vault.header(credential, url);
    const headers = { "user-agent": "mwk", ...hop.headers, "accept-encoding": "gzip, br", ...secret };
    const { dial } = outsideOf(host);
    const response = await request({ url, method, headers, body, signal: signal(), env: host.env, addresses, dial });
    const { statusCode: status = 0, headers: received } = response;
    if (follows && received.location && [301, 302, 303, 307, 308].includes(status)) {
      response.destroy();
      hop = redirected(hop, status, received.location);
      continue;
    }
    const { "content-encoding": encoding = "", ...rest } = received;
    const isPacked = /^(x-gzip|gzip|deflate|br)$/i.test(encoding) && method !== "HEAD";
    if (isPacked) delete rest["content-length"];
    const shown = Object.entries(rest).map(([name, value]) => [name, host.redactor.text([value].flat().join(", "))]);
    const head = { url: host.redactor.text(url.href), status, headers: Object.fromEntries(shown) };
    if (!isPacked) return { head, body: response };
    const zlib = await import("node:zlib");
    const unpack = /br/i.test(encoding) ? zlib.createBrotliDecompress() : zlib.createUnzip();
    return { head, body: pipeline(response, unpack, () => {}) };
  }
  throw new MwkError("failed", `${first.url.host} redirected more than ${MAX_REDIRECTS} times.`);
}
