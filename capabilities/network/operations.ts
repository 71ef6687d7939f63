import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import { unreachable } from "../../sandbox/network/dial.ts";
import { destinationOf } from "../../sandbox/network/upstream.ts";
import type { Redactor } from "../../sandbox/secrets/redactor.ts";
import { ask, type Family, type Operation, plain } from "../operation.ts";
import { workspaceOf } from "../workspace.ts";
import type { NetworkOperations } from "./contract.ts";
import { parseEntry } from "./hosts.ts";
import { detailOf, exchange, factsOf, firstHop, requesting } from "./request.ts";
import { shellNetworkOf } from "./sandboxed.ts";

const MIB = 2 ** 20;
const TIMEOUT_SECONDS = 120;

const headerName = z.string().check(z.regex(/^[\w!#$%&'*+.^`|~-]{1,100}$/, "use a valid header name"));
const headerValue = z.string().check(z.regex(/^[\t -~\x80-\xff]{0,8192}$/, "use one line of up to 8 KiB of Latin-1"));
const http = {
  url: z.string().check(z.maxLength(8192)),
  method: z.optional(
    z.string().check(z.regex(/^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)$/i, "use an ordinary method")),
  ),
  headers: z.optional(z.record(headerName, headerValue)),
  body: z.optional(
    z.custom<Uint8Array>((body) => body instanceof Uint8Array && body.length <= 32 * MIB, "send up to 32 MiB of bytes"),
  ),
  secret: z.optional(z.string()),
  redirect: z.optional(z.enum(["follow", "manual"])),
};

function redactBytes(bytes: Buffer, redactor: Redactor): Uint8Array {
  const pieces: Buffer[] = [];
  let at = 0;
  for (const { start, end, placeholder } of redactor.spans(bytes.toString("latin1"))) {
    pieces.push(bytes.subarray(at, start), Buffer.from(placeholder));
    at = end;
  }
  // A copy: a small Buffer shares its memory with others, all of which would cross to the plugin.
  return new Uint8Array(Buffer.concat([...pieces, bytes.subarray(at)]));
}

const request: Operation<"network.request", ReturnType<typeof factsOf>> = {
  ...requesting,
  args: z.strictObject({ ...http, maxBytes: z.optional(z.int().check(z.gte(1), z.lte(64 * MIB))) }),
  resolve({ maxBytes = 10 * MIB, ...args }, call) {
    const hop = firstHop(args, call);
    return {
      facts: factsOf(hop, call),
      detail: () => detailOf(hop),
      async perform() {
        let timeout: AbortSignal | undefined;
        const signal = () => {
          timeout = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
          return AbortSignal.any([call.signal, timeout]);
        };
        try {
          await workspaceOf(call.host).sync();
          const { head, body } = await exchange(hop, call, { follows: args.redirect !== "manual", signal });
          const chunks: Buffer[] = [];
          let size = 0;
          for await (const chunk of body) {
            size += chunk.length;
            if (size > maxBytes)
              throw new MwkError("failed", `The answer from ${hop.url.host} is over the limit of ${maxBytes} bytes.`);
            chunks.push(chunk);
          }
          const whole = Buffer.concat(chunks);
          call.context.onAnswer?.(whole);
          return { ...head, body: redactBytes(whole, call.host.redactor) };
        } catch (error) {
          call.signal.throwIfAborted();
          if (!timeout?.aborted) throw unreachable(error, destinationOf(hop.url));
          throw new MwkError("retryable", `${hop.url.host} took more than ${TIMEOUT_SECONDS} seconds to answer.`);
        }
      },
    };
  },
};

const stream: Operation<"network.stream", ReturnType<typeof factsOf>> = {
  ...requesting,
  args: z.strictObject(http),
  resolve(args, call) {
    const hop = firstHop(args, call);
    return {
      facts: factsOf(hop, call),
      detail: () => detailOf(hop),
      async perform() {
        await workspaceOf(call.host).sync();
        const { head, body } = await exchange(hop, call, {
          follows: args.redirect !== "manual",
          signal: () => call.signal,
        });
        const redacted = call.host.redactor.stream();
        const emit = (text: string) => text && call.emit({ type: "text", text });
        try {
          await call.emit({ type: "head", ...head });
          for await (const text of body.setEncoding("utf8")) await emit(redacted.push(text));
          await emit(redacted.end());
        } catch (error) {
          body.destroy();
          call.signal.throwIfAborted();
          throw unreachable(error, destinationOf(hop.url));
        }
      },
    };
  },
};

const publish: Operation<"network.publish", { port: number }> = {
  capability: "network",
  args: z.strictObject({ port: z.int().check(z.gte(1), z.lte(65535)) }),
  mutates: () => true,
  within: (_, { origins }) => origins === undefined,
  rules: ({ port }) => [
    ask(
      "publish-port",
      "Programs on this machine could reach it, and a page that you open from it runs in your browser, outside the sandbox.",
      { standing: `publish:${port}` },
    ),
  ],
  describe: ({ port }) => `Publish the sandbox's port ${port} on this machine's localhost`,
  resolve: ({ port }, call) => ({
    facts: { port },
    perform: async () => ({ url: `http://localhost:${await shellNetworkOf(call.session).publish(call, port)}/` }),
  }),
};

export default {
  "network.request": request,
  "network.stream": stream,
  "network.publish": publish,
  "network.allow": plain<"network.allow">("network", z.strictObject({ host: z.string() }), ({ host }, call) => {
    const to = parseEntry(host);
    if (!to || to.host.startsWith("*"))
      throw new MwkError("invalid", "Name one host as HOST or HOST:PORT, such as example.org or localhost:5432.");
    return shellNetworkOf(call.session).allow(call, to);
  }),
} satisfies Family<NetworkOperations>;
