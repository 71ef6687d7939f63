// mwk's only listener, and the checks that a request passes before any protocol sees it.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { MwkError, systemCode, toFailure } from "../../../sandbox/errors.ts";

export const MAX_BODY_BYTES = 4 * 2 ** 20;
const MAX_CONNECTIONS = 256;
const REQUESTS_PER_SECOND = 50;
const BURST = 200;
/** Any port, so that a forwarded one works. */
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?$/i;

export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** The JSON of a POST. */
  body: unknown;
  /** Aborts when the caller has gone. */
  signal: AbortSignal;
}

export interface Route {
  methods: string[];
  /** It needs no token. */
  isPublic?: boolean;
  handle(exchange: Exchange): Promise<unknown>;
}

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly headers: Record<string, string> = {},
    readonly rpcCode = -32000,
  ) {
    super(message);
  }
}

export function sendJson(response: ServerResponse, value: unknown, status = 200, headers = {}): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
}

/** Returns whether one more request fits. */
function rateLimit(): () => boolean {
  let [left, last] = [BURST, performance.now()];
  return () => {
    const now = performance.now();
    [left, last] = [Math.min(BURST, left + ((now - last) / 1000) * REQUESTS_PER_SECOND), now];
    return left >= 1 && --left >= 0;
  };
}

async function readJson(request: IncomingMessage): Promise<unknown> {
  if (!/^application\/(a2a\+)?json\b/i.test(request.headers["content-type"] ?? ""))
    throw new Refusal(415, "Send JSON, with Content-Type: application/json.");
  const tooLarge = new Refusal(413, `A request can be at most ${MAX_BODY_BYTES >> 20} MiB.`);
  if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) throw tooLarge;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) throw tooLarge;
    chunks.push(chunk);
  }
  try {
    return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)));
  } catch {
    throw new Refusal(400, "The request is not valid JSON.", {}, -32700);
  }
}

/** Listens on loopback, and returns the port. */
export async function listen(
  port: number,
  routes: Map<string, Route>,
  authorize: (header?: string) => boolean,
): Promise<number> {
  // Counted apart, so that callers without the token cannot use up the rate of those with it.
  const fits = { known: rateLimit(), strangers: rateLimit() };

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { method = "", url = "", headers } = request;
    const { host = "", origin } = headers;
    if (!LOOPBACK_HOST.test(host)) throw new Refusal(403, "The Host header must name localhost or 127.0.0.1.");
    if (origin !== undefined && origin !== `http://${host}`) throw new Refusal(403, "Web pages cannot call mwk.");
    const isAuthorized = authorize(headers.authorization);
    if (!fits[isAuthorized ? "known" : "strangers"]())
      throw new Refusal(429, `At most ${REQUESTS_PER_SECOND} requests a second are served.`, { "retry-after": "1" });
    const route = routes.get(url.split("?")[0] ?? "");
    if (!route) throw new Refusal(404, `Use one of ${[...routes.keys()].join(", ")}.`);
    if (!isAuthorized && !route.isPublic)
      throw new Refusal(401, 'Send "Authorization: Bearer TOKEN", with the token that "mwk serve token" prints.', {
        "www-authenticate": "Bearer",
      });
    const allow = route.methods.join(", ");
    if (!route.methods.includes(method)) throw new Refusal(405, `Use ${allow}.`, { allow });
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    const body = method === "POST" ? await readJson(request) : undefined;
    return route.handle({ request, response, body, signal: gone.signal });
  }

  const server = createServer({ headersTimeout: 10_000, requestTimeout: 30_000 }, (request, response) =>
    serve(request, response).catch((error) => {
      if (response.headersSent) return void response.end();
      const refusal = error instanceof Refusal ? error : new Refusal(500, toFailure(error).message);
      const { status, message, headers, rpcCode: code } = refusal;
      sendJson(response, { jsonrpc: "2.0", id: null, error: { code, message } }, status, headers);
      request.resume();
    }),
  );
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    const problem = systemCode(error) === "EADDRINUSE" ? "is in use" : "cannot be opened";
    throw new MwkError("config", `Port ${port} ${problem}. Choose another with --port.`);
  });
  return (server.address() as AddressInfo).port;
}
