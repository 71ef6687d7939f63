// The user's own proxy, as the launch environment names it.
import { request } from "node:http";
import { BlockList, isIP, type Socket } from "node:net";
import { MwkError } from "../errors.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Destination {
  /** Lower-case, and an IPv6 address without its brackets. */
  host: string;
  port: number;
}

export const destinationOf = (url: URL): Destination => ({
  host: url.hostname.replace(/^\[|\]$|\.$/g, ""),
  port: Number(url.port) || (url.protocol === "https:" ? 443 : 80),
});

export const authorityOf = ({ host, port }: Destination): string =>
  `${host.includes(":") ? `[${host}]` : host}:${port}`;

export const isLoopbackName = (host: string): boolean => /^(localhost|127(\.\d+){3}|::1)$/.test(host);

/** The proxy to go through, if any. This machine's own servers are always reached directly. */
export function upstreamFor(to: Destination, secure: boolean, env: Environment): URL | undefined {
  const name = [secure ? "https_proxy" : "http_proxy", "all_proxy"]
    .flatMap((variable) => [variable, variable.toUpperCase()])
    .find((variable) => env[variable]?.trim());
  if (!name || isLoopbackName(to.host)) return undefined;
  if ((env.no_proxy || env.NO_PROXY || "").split(/[\s,]+/).some((entry) => exempts(entry.toLowerCase(), to)))
    return undefined;
  const value = String(env[name]).trim();
  const written = value.includes("://") ? value : `http://${value}`;
  if (!/^https?:/i.test(written) || !URL.canParse(written))
    throw new MwkError("config", `${name} must be an http:// or https:// URL. Change it, or unset it.`);
  return new URL(written);
}

function exempts(entry: string, { host, port }: Destination): boolean {
  if (entry === "*" || entry === host) return true;
  const [network = "", bits] = entry.split("/");
  if (bits !== undefined) {
    const version = isIP(network);
    if (!version || version !== isIP(host) || !/^\d+$/.test(bits) || Number(bits) > (version === 4 ? 32 : 128))
      return false;
    const range = new BlockList();
    const family = version === 4 ? "ipv4" : "ipv6";
    range.addSubnet(network, Number(bits), family);
    return range.check(host, family);
  }
  const [, name, onlyPort] = /^(?:\*?\.)?\[?(.+?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  return !!name && (host === name || host.endsWith(`.${name}`)) && (!onlyPort || Number(onlyPort) === port);
}

export function upstreamHeaders({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  const login = Buffer.from(`${decodeURIComponent(username)}:${decodeURIComponent(password)}`);
  return { "proxy-authorization": `Basic ${login.toString("base64")}` };
}

/** Asks the proxy at the other end of `socket` to connect it to `to`. */
export function tunnel(socket: Socket, proxy: URL, to: Destination): Promise<Socket> {
  const path = authorityOf(to);
  const headers = { host: path, ...upstreamHeaders(proxy) };
  return new Promise((resolve, reject) => {
    request({ method: "CONNECT", path, headers, createConnection: () => socket })
      .on("error", reject)
      .on("connect", ({ statusCode = 0 }, _, head) => {
        if (statusCode === 200) {
          if (head.length) socket.unshift(head);
          return resolve(socket);
        }
        socket.destroy();
        const remedy =
          statusCode === 407 ? "Put its user name and password in the proxy URL" : "Check that it allows it";
        const message = `Your proxy ${proxy.host} answered ${statusCode} for ${path}. ${remedy}.`;
        reject(new MwkError(statusCode >= 500 ? "retryable" : "config", message));
      })
      .end();
  });
}
