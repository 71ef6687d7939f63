// Requests to a remote server and to its authorization server. Credentials are added here, out of the plugin's sight.
import { isIP } from "node:net";
import { MwkError } from "../../sandbox/errors.ts";
import { isLocalhost, parseUrl } from "../../sandbox/network/addresses.ts";
import { unreachable } from "../../sandbox/network/dial.ts";
import { destinationOf } from "../../sandbox/network/upstream.ts";
import type { ArgsOf, EventOf, HttpArgs } from "../contract.ts";
import type { Call } from "../host.ts";
import { connecting } from "../network/hosts.ts";
import { exchange, factsOf, firstHop } from "../network/request.ts";
import type { Server } from "./definitions.ts";
import { approvedLaunch } from "./launch.ts";
import { Login } from "./oauth.ts";
import { filled } from "./secrets.ts";

const AUTH_TIMEOUT_MS = 30_000;
const MAX_REDIRECTS = 3;
const MAX_AUTH_BYTES = 2 ** 20;

type Trust = "approved" | "public" | "none";

/** `call` holds `network`. No redirect is followed. */
async function send(call: Call, args: HttpArgs, trust: Trust, signal: () => AbortSignal) {
  const hop = firstHop(args, call);
  const { host, port, isSecure, isGranted: isListed } = factsOf(hop, call);
  const facts = { host, port, isSecure, isGranted: trust !== "none" || isListed };
  await call.authorize("network.connect", connecting, facts);
  // A certificate shows that the private address really is the host that the person approved.
  return exchange(hop, call, { follows: false, signal, mayBePrivate: isSecure && trust === "approved" });
}

/**
 * For OAuth, where the server chooses the addresses. One on this machine or a private network, or one without TLS,
 * needs the person's yes, and then joins `origins`.
 */
function authFetch(call: Call, origins: string[]) {
  return async (input: string | URL, init?: RequestInit): Promise<Response> => {
    const request = new Request(input, init);
    const url = new URL(request.url);
    const { host } = destinationOf(url);
    const isNamed = url.protocol === "https:" && !isIP(host) && !isLocalhost(host);
    const trust = origins.includes(url.origin) ? "approved" : isNamed ? "public" : "none";
    const body = request.body ? new Uint8Array(await request.arrayBuffer()) : undefined;
    const args = { url: url.href, method: request.method, headers: Object.fromEntries(request.headers), body };
    const signal = () => AbortSignal.any([call.signal, AbortSignal.timeout(AUTH_TIMEOUT_MS)]);
    const answer = await send(call, args, trust, signal);
    if (trust !== "approved") origins.push(url.origin);
    let text = "";
    for await (const piece of answer.body.setEncoding("utf8")) {
      text += piece;
      if (text.length > MAX_AUTH_BYTES) throw new MwkError("failed", `${url.host} sent over 1 MiB about a login.`);
    }
    return new Response(text || null, answer.head);
  };
}

export const loginFor = (call: Call, server: Server): Login =>
  new Login(call.host, server, (origins) => authFetch(call, origins));

export function fetchFromServer(call: Call<EventOf<"mcp.fetch">>, server: Server, args: ArgsOf<"mcp.fetch">) {
  const { host } = call;
  const { url } = approvedLaunch(host, server);
  if (!url) throw new MwkError("invalid", `${server.name} is not a remote server.`);
  const own = Object.entries(server.definition.headers ?? {}).map(([name, text]) => [name, filled(host, server, text)]);
  const hasOwnToken = own.some(([name]) => name?.toLowerCase() === "authorization");
  const body = args.body === undefined ? undefined : new TextEncoder().encode(args.body);
  return call.borrow("network", async (network) => {
    const login = loginFor(network, server);
    const attempt = async (to = url, redirects = 0): ReturnType<typeof send> => {
      const headers = { ...args.headers, ...login.header(), ...Object.fromEntries(own) };
      const answer = await send(
        network,
        { url: to.href, method: args.method, headers, body },
        "approved",
        () => call.signal,
      );
      const { status, headers: received } = answer.head;
      if (status < 300 || status >= 400 || !received.location) return answer;
      answer.body.destroy();
      const next = parseUrl(received.location, to);
      if (next?.origin === url.origin && redirects < MAX_REDIRECTS) return attempt(next, redirects + 1);
      throw new MwkError("denied", `It redirects to ${next?.origin}, which is not followed. Give it its final URL.`);
    };
    let answer = await attempt();
    for (let tries = 0; ; tries++) {
      const { status, headers } = answer.head;
      const challenge = headers["www-authenticate"] ?? "";
      if (status !== 401 && !(status === 403 && challenge.includes("insufficient_scope"))) break;
      answer.body.destroy();
      if (hasOwnToken || !(await login.renew(challenge, tries === 0 && status === 401)))
        throw new MwkError("config", `It wants a login. The person can run: mwk mcp login ${server.name}`);
      answer = await attempt();
    }
    try {
      await call.emit({ type: "head", status: answer.head.status, headers: answer.head.headers });
      for await (const text of answer.body.setEncoding("utf8")) await call.emit({ type: "text", text });
    } catch (error) {
      answer.body.destroy();
      call.signal.throwIfAborted();
      throw unreachable(error, destinationOf(url));
    }
  });
}
