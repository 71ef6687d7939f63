// The only way out of a sandbox's network: an HTTP proxy, and ports that lead to the same port of the host.
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { pipeline } from "node:stream";
import type { SecureContext } from "node:tls";
import { toFailure } from "../errors.ts";
import { type Outside, parseAuthority, parseUrl } from "./addresses.ts";
import { request } from "./client.ts";
import { authorityOf, type Destination, destinationOf, type Environment, upstreamFor } from "./upstream.ts";

const MAX_CONNECTIONS = 512;
const SWEEP_MS = 250;
const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|upgrade|expect)$/;

/** Leave to connect. */
export interface Passage {
  /** What the name resolved to when it was judged. */
  addresses?: string[];
  /** Once this is false, its connections are cut. */
  holds(): boolean;
}

export interface ProxyRules {
  env: Environment;
  dial: Outside["dial"];
  /** Rejects, with words for the client, if `to` may not be reached. */
  admit(to: Destination, isSecure: boolean): Promise<Passage>;
  /** For a private registry: what the proxy presents in its place, so that it can add a header. */
  certificate(to: Destination): SecureContext | undefined;
  credentials(method: string, url: URL): Record<string, string>;
  report(problem: string): void;
}

/** Joins two connections until both directions have ended. */
export function splice(one: Socket, other: Socket): void {
  for (const [from, to] of [
    [one, other],
    [other, one],
  ] as const) {
    from.allowHalfOpen = true;
    from.setNoDelay();
    from.on("error", () => to.destroy()).on("close", () => to.destroySoon());
    if (from.destroyed) to.destroy();
    from.pipe(to);
  }
}

const endToEnd = (headers: IncomingHttpHeaders): IncomingHttpHeaders =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)));

export class Relay {
  /** It listens nowhere: connections are handed to it. */
  private readonly http = createServer({ requestTimeout: 0, keepAliveTimeout: 0 });
  private readonly sockets = new Set<Socket>();
  private readonly passages = new Map<Socket | ServerResponse, Passage>();
  /** The origin behind each connection whose TLS ends here. */
  private readonly origins = new WeakMap<Socket, string>();
  private sweeper?: NodeJS.Timeout;

  constructor(private readonly rules: ProxyRules) {
    this.http.on("connect", ({ url = "" }, socket: Socket, head) => {
      if (head.length) socket.unshift(head);
      this.tunnel(url, socket).catch((error) => {
        const { status, text } = this.refusal(error);
        const length = Buffer.byteLength(text);
        socket
          .resume()
          .end(`HTTP/1.1 ${status} Refused by mwk\r\ncontent-length: ${length}\r\nconnection: close\r\n\r\n${text}`);
      });
    });
    this.http.on("request", (incoming, response) =>
      this.relay(incoming, response).catch((error) => {
        if (response.headersSent || response.destroyed) return response.destroy();
        const { status, text } = this.refusal(error);
        response.writeHead(status, { "content-type": "text/plain", connection: "close" }).end(text);
      }),
    );
  }

  /** Takes a connection that speaks the proxy protocol. */
  accept(socket: Socket): void {
    if (this.track(socket)) this.http.emit("connection", socket);
  }

  /** Takes a connection that is meant for `to`, whatever it speaks. */
  async forward(socket: Socket, to: Destination): Promise<void> {
    if (!this.track(socket)) return;
    try {
      const passage = await this.rules.admit(to, false);
      splice(socket, await this.rules.dial({ ...to, addresses: passage.addresses }, this.rules.env));
      this.bind(socket, passage);
    } catch (error) {
      this.refusal(error);
      socket.destroy();
    }
  }

  /** Cuts the connections whose leave has ended. */
  sweep(): void {
    for (const [connection, passage] of this.passages) if (!passage.holds()) connection.destroy();
    if (this.passages.size > 0) return;
    clearInterval(this.sweeper);
    this.sweeper = undefined;
  }

  close(): void {
    clearInterval(this.sweeper);
    for (const socket of this.sockets) socket.destroy();
  }

  private track(socket: Socket): boolean {
    if (this.sockets.size >= MAX_CONNECTIONS) {
      this.rules.report(`A connection was dropped: the sandbox can have ${MAX_CONNECTIONS} open at once.`);
      socket.destroy();
      return false;
    }
    this.sockets.add(socket);
    socket.allowHalfOpen = true;
    socket.setNoDelay();
    socket.on("error", () => {}).on("close", () => this.sockets.delete(socket));
    return true;
  }

  private bind(connection: Socket | ServerResponse, passage: Passage): void {
    if (connection.destroyed) return;
    this.passages.set(connection, passage);
    connection.on("close", () => this.passages.delete(connection));
    this.sweeper ??= setInterval(() => this.sweep(), SWEEP_MS).unref();
  }

  private async tunnel(target: string, socket: Socket): Promise<void> {
    const to = parseAuthority(target);
    if (!to) throw { code: "invalid", message: "CONNECT takes HOST:PORT." };
    const { rules } = this;
    const passage = await rules.admit(to, true);
    const secureContext = rules.certificate(to);
    const route = { ...to, addresses: passage.addresses, proxy: upstreamFor(to, true, rules.env) };
    const server = secureContext ? undefined : await rules.dial(route, rules.env);
    socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
    this.bind(socket, passage);
    if (server) return splice(socket, server);
    const { TLSSocket } = await import("node:tls");
    const inner = new TLSSocket(socket, { isServer: true, secureContext });
    this.origins.set(inner, `https://${authorityOf(to)}`);
    this.http.emit("connection", inner);
  }

  private async relay(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = "GET", url: target = "", headers } = incoming;
    const origin = this.origins.get(incoming.socket);
    const url = parseUrl(origin && target.startsWith("/") ? origin + target : target);
    if (!url) throw { code: "invalid", message: "This is a proxy: send it a whole http:// URL, without a login." };
    const gone = new AbortController();
    response.on("close", () => response.writableFinished || gone.abort());
    const { env, dial } = this.rules;
    const passage = await this.rules.admit(destinationOf(url), url.protocol === "https:");
    this.bind(response, passage);
    const hasBody = headers["transfer-encoding"] || Number(headers["content-length"]) > 0;
    const answer = await request({
      url,
      method,
      headers: { ...endToEnd(headers), ...this.rules.credentials(method, url) },
      body: hasBody ? incoming : undefined,
      signal: gone.signal,
      addresses: passage.addresses,
      env,
      dial,
    });
    delete answer.headers["transfer-encoding"];
    response.writeHead(answer.statusCode ?? 502, endToEnd(answer.headers));
    // The first event of a stream may be long in coming.
    if (!answer.headers["content-length"]) response.flushHeaders();
    pipeline(answer, response, () => {});
  }

  private refusal(error: unknown): { status: number; text: string } {
    const { code, message } = toFailure(error);
    const status = code === "invalid" ? 400 : /^(denied|consent|cancelled)$/.test(code) ? 403 : 502;
    if (status === 502) this.rules.report(message);
    // The reason for a refusal can hold an approval's hash or the person's words, which are not for the sandbox.
    return { status, text: `${status === 403 ? "mwk's sandbox may not reach this host." : message}\n` };
  }
}
