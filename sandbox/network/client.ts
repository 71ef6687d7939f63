// mwk's one HTTP client. `fetch` would cost more to load than the rest of the kernel.
import {
  Agent,
  type ClientRequestArgs,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request as send,
} from "node:http";
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { MwkError, systemCode } from "../errors.ts";
import { dial, dialProxy, type Route, secure, unreachable } from "./dial.ts";
import { authorityOf, destinationOf, type Environment, upstreamFor, upstreamHeaders } from "./upstream.ts";

const IDLE_MS = 60_000;

export interface HttpRequest {
  url: URL | string;
  method?: string;
  headers?: OutgoingHttpHeaders;
  body?: Uint8Array | string | Readable;
  signal?: AbortSignal;
  /** Where the proxy and certificate settings come from. */
  env: Environment;
  /** What the URL's host was found to mean, so that it is not looked up again. */
  addresses?: string[];
  dial?: typeof dial;
}

interface Pooled extends ClientRequestArgs {
  /** Connections are shared only between requests with the same key. */
  key: string;
  open(): Promise<Socket>;
}

// Shared by the process, like Node's own global agent: it holds idle connections and nothing else.
const agent: Agent = Object.assign(new Agent({ keepAlive: true, timeout: IDLE_MS }), {
  getName: ({ key }: Pooled) => key,
  createConnection({ open }: Pooled, done: (error: Error | null, socket?: Socket) => void): void {
    open().then((socket) => done(null, socket), done);
  },
});

/**
 * Resolves with the response once its head has come, whatever its status. It follows no redirect. Aborting
 * `signal` rejects with its reason, or later destroys the response.
 */
export async function request(options: HttpRequest): Promise<IncomingMessage> {
  const { method = "GET", body, signal, env, addresses } = options;
  const url = new URL(options.url);
  const isSecure = url.protocol === "https:";
  if (!isSecure && url.protocol !== "http:")
    throw new MwkError("invalid", `Only http:// and https:// URLs work, not ${url.protocol}`);
  const to = destinationOf(url);
  const proxy = upstreamFor(to, isSecure, env);
  const route: Route = { ...to, proxy, addresses };
  // Many proxies tunnel only to port 443, so plain HTTP is handed to them whole.
  const relay = isSecure ? undefined : proxy;
  const pooled: Pooled = {
    agent,
    method,
    path: `${relay ? url.origin : ""}${url.pathname}${url.search}`,
    headers: {
      ...options.headers,
      ...(relay && upstreamHeaders(relay)),
      ...(body !== undefined && !(body instanceof Readable) && { "content-length": Buffer.byteLength(body) }),
      host: url.host,
    },
    key: `${url.protocol}${authorityOf(to)} ${proxy?.host} ${addresses}`,
    async open() {
      const socket = await (relay ? dialProxy(relay, env) : (options.dial ?? dial)(route, env));
      return isSecure ? secure(socket, to, env) : socket;
    },
  };
  return new Promise((resolve, reject) => {
    const attempt = () => {
      if (signal?.aborted) return reject(signal.reason);
      const outgoing = send(pooled);
      let response: IncomingMessage | undefined;
      const abort = () => {
        reject(signal?.reason);
        (response ?? outgoing).destroy(signal?.reason);
      };
      signal?.addEventListener("abort", abort);
      outgoing
        .on("response", (incoming) => {
          response = incoming;
          resolve(incoming);
        })
        .on("error", (error) => {
          // The server closed an idle connection just as it was taken.
          const isStale = !response && outgoing.reusedSocket && systemCode(error) === "ECONNRESET";
          if (isStale && !body && /^(GET|HEAD)$/.test(method)) attempt();
          else reject(unreachable(error, to));
        })
        .on("close", () => signal?.removeEventListener("abort", abort));
      if (body instanceof Readable) body.pipe(outgoing);
      else outgoing.end(body);
    };
    attempt();
  });
}
