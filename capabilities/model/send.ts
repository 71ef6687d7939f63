import type { IncomingMessage } from "node:http";
import * as z from "zod/mini";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { request } from "../../sandbox/network/client.ts";
import type { ArgsOf } from "../contract.ts";
import type { Call } from "../host.ts";
import { type Operation, plain } from "../operation.ts";
import { wholeBody } from "./bodies.ts";
import { baseUrlOf, findProvider } from "./providers.ts";

const MAX_RESPONSE_CHARACTERS = 64 * 2 ** 20;
const MAX_ERROR_CHARACTERS = 20_000;

async function perform(args: ArgsOf<"model.send">, call: Call<string>) {
  const { method = "POST", path, headers = {} } = args;
  const { host, context, signal } = call;
  const provider = context.provider === undefined ? undefined : findProvider(host, context.provider);
  if (provider?.plugin.manifest.name !== call.plugin.manifest.name)
    throw new MwkError("denied", "Only a provider can send, and only while it serves a model call.");
  const base = baseUrlOf(host, provider.manifest);
  const folder = base.pathname.replace(/\/+$/, "");
  // People give base URLs with and without the version that a path starts with.
  const url = new URL(base.origin + folder + (folder.endsWith("/v1") ? path.replace(/^\/v1(?=\/)/, "") : path));
  if (url.origin !== base.origin || !`${url.pathname}/`.startsWith(`${folder}/`))
    throw new MwkError("denied", "That path leaves the provider's base URL.");
  for (const [name, value] of base.searchParams) url.searchParams.set(name, value);
  const { key } = provider.manifest;
  const own = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  const authority = key && host.vault.header({ ...key, origin: base.origin }, url);
  const body = args.body && args.keep !== undefined ? wholeBody(call, args.keep, args.body) : args.body;
  const responding = request({ url, method, headers: { ...own, ...authority }, body, signal, env: host.env });
  // Two turns of the event loop, so that the request is on its way first.
  setImmediate(() => setImmediate(() => host.modelIsThinking(call.session)));
  const response = await responding;
  const status = response.statusCode ?? 0;
  const succeeded = status >= 200 && status < 300;
  const rest = await readBody(response, succeeded ? call.emit : undefined, signal);
  const received = Object.entries(response.headers).filter(([name]) =>
    /^(content-type|retry-after|x-should)/.test(name),
  );
  return {
    status,
    headers: Object.fromEntries(received.map(([name, value]) => [name, String(value)])),
    // Servers quote a rejected key in their errors.
    body: succeeded ? rest : host.redactor.text(rest).slice(0, MAX_ERROR_CHARACTERS),
  };
}

/** Emits each piece but the last, which is returned: that saves a message when the reply comes whole. */
function readBody(response: IncomingMessage, emit: Call<string>["emit"] | undefined, signal: AbortSignal) {
  let [rest, length] = ["", 0];
  return new Promise<string>((resolve, reject) => {
    const take = (piece: string) => {
      length += piece.length;
      if (length > MAX_RESPONSE_CHARACTERS)
        response.destroy(new MwkError("failed", "The model's reply is over 64 MiB."));
      else if (!emit || response.complete) rest += piece;
      else {
        response.pause();
        emit(piece).then(() => response.resume(), reject);
      }
    };
    const broke = (error: unknown) => {
      if (signal.aborted || error instanceof MwkError) return reject(signal.reason ?? error);
      reject(new MwkError("retryable", `The connection to the model broke (${toFailure(error).message}).`));
    };
    if (response.destroyed) return broke(response.errored ?? "closed");
    response
      .setEncoding("utf8")
      .on("data", take)
      .on("error", broke)
      .on("end", () => resolve(rest));
  });
}

export const send: Operation<"model.send"> = plain<"model.send">(
  "provider",
  z.object({
    method: z.optional(z.enum(["GET", "POST"])),
    path: z.string().check(z.startsWith("/")),
    headers: z.optional(z.record(z.string(), z.string())),
    keep: z.optional(z.int().check(z.nonnegative())),
    body: z.optional(z.custom<Uint8Array>((value) => value instanceof Uint8Array)),
  }),
  perform,
);
