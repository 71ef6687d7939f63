// Opens a connection, directly or through the user's proxy, and explains a failure.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import type { SecureContext } from "node:tls";
import { MwkError, systemCode } from "../errors.ts";
import { authorityOf, type Destination, destinationOf, type Environment, tunnel } from "./upstream.ts";

const CONNECT_TIMEOUT_MS = 20_000;
/** Parsing a bundle of certificates takes longer than a handshake. */
const contexts = new WeakMap<Environment, SecureContext>();

export interface Route extends Destination {
  proxy?: URL;
  /** What `host` was found to mean. It is not looked up again. */
  addresses?: string[];
}

const PROBLEMS: Record<string, string> = {
  ECONNREFUSED: "nothing is listening there. Start the server, or correct its address",
  ENOTFOUND: "that name does not resolve. Check its spelling and your network, or set HTTPS_PROXY",
  EAI_AGAIN: "the name server did not answer. Check your network, or set HTTPS_PROXY",
  ETIMEDOUT: "the connection timed out. Check your network, or set HTTPS_PROXY",
  ENETUNREACH: "the network is unreachable. Check your connection, or set HTTPS_PROXY",
  EHOSTUNREACH: "there is no route to it. Check your connection, or set HTTPS_PROXY",
  ECONNRESET: "it closed the connection",
  EPIPE: "it closed the connection",
};

/** Says what went wrong on the way to `to`. The message holds no path, query or login. */
export function unreachable(error: unknown, to: Destination, what = ""): Error {
  if (error instanceof MwkError) return error;
  const code = systemCode(error) ?? "";
  const explain = (kind: "retryable" | "config" | "failed", problem: string) =>
    new MwkError(kind, `Cannot reach ${what}${authorityOf(to)}: ${problem}${code && ` (${code})`}.`);
  if (PROBLEMS[code]) return explain("retryable", PROBLEMS[code]);
  if (/SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/.test(code))
    return explain("config", "its certificate is not trusted. Set NODE_EXTRA_CA_CERTS to your authority's PEM file");
  if (/CERT/.test(code)) return explain("config", "its certificate is out of date or names another host");
  if (/^EPROTO|WRONG_VERSION|PACKET_LENGTH/.test(code)) return explain("config", "it does not speak TLS. Try http://");
  return explain("failed", (error as Error).message);
}

/** A TCP connection to the route's destination. */
export async function dial(route: Route, env: Environment): Promise<Socket> {
  if (!route.proxy) return direct(route);
  const socket = await dialProxy(route.proxy, env);
  return settle(socket, tunnel(socket, route.proxy, route), route);
}

export async function dialProxy(proxy: URL, env: Environment): Promise<Socket> {
  const to = destinationOf(proxy);
  const socket = await direct(to, "your proxy ");
  return proxy.protocol === "https:" ? secure(socket, to, env) : socket;
}

function direct({ host, port, addresses }: Route, what?: string): Promise<Socket> {
  const found = addresses?.map((address) => ({ address, family: isIP(address) }));
  const lookup: LookupFunction | undefined = found && ((_name, _options, done) => process.nextTick(done, null, found));
  const socket = connect({ host, port, lookup, autoSelectFamily: true, noDelay: true, keepAlive: true });
  return settle(socket, once(socket, "connect"), { host, port }, what);
}

/** TLS over `socket`. Node itself adds NODE_EXTRA_CA_CERTS; SSL_CERT_FILE is how other tools name a bundle. */
export async function secure(socket: Socket, to: Destination, env: Environment): Promise<Socket> {
  const tls = await import("node:tls");
  if (env.SSL_CERT_FILE && !contexts.has(env)) {
    const ca = [...tls.rootCertificates, ...[env.SSL_CERT_FILE, env.NODE_EXTRA_CA_CERTS].flatMap(readBundle)];
    contexts.set(env, tls.createSecureContext({ ca }));
  }
  const servername = isIP(to.host) ? undefined : to.host;
  const secured = tls.connect({ socket, host: to.host, servername, secureContext: contexts.get(env) });
  return settle(secured, once(secured, "secureConnect"), to);
}

function readBundle(path: string | undefined): string[] {
  try {
    return path ? [readFileSync(path, "utf8")] : [];
  } catch {
    // Node and OpenSSL also go on without it, and a certificate that needed it is reported as untrusted.
    return [];
  }
}

async function settle(socket: Socket, ready: Promise<unknown>, to: Destination, what?: string): Promise<Socket> {
  const expire = () => socket.destroy(Object.assign(new Error("timed out"), { code: "ETIMEDOUT" }));
  const timer = setTimeout(expire, CONNECT_TIMEOUT_MS);
  // An error between two owners of the socket must not end the process; the next owner sees it closed.
  socket.on("error", () => {});
  try {
    await ready;
    return socket;
  } catch (error) {
    socket.destroy();
    throw unreachable(error, to, what);
  } finally {
    clearTimeout(timer);
  }
}
