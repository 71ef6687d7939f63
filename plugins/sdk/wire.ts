// What every provider shares: one streamed exchange, with the vendor's wire format passed in.
import { createParser } from "eventsource-parser";
import type { ArgsOf, ModelEvent, ModelReply } from "../../capabilities/contract.ts";
import { type Context, fail } from "./kernel.ts";
import type { ModelRequest, Provider } from "./provider.ts";
import { difference } from "./wire/encoding.ts";
import { type Complaint, complaintOf, reject } from "./wire/failures.ts";
import { Reply } from "./wire/reply.ts";

export * from "./wire/encoding.ts";
export { type Draft, inclusiveUsage, Reply } from "./wire/reply.ts";

type Send = ArgsOf<"model.send">;
const REMEMBERED_OPENING = 2000;

export interface Dialect<Event, Feature extends string> {
  /**
   * Parts of a request that only some models take, each with the words that refuse it. No table of models
   * stays true, so a refused request is sent again without that part, and the refusal is remembered.
   */
  optional: Record<Feature, RegExp>;
  request(request: ModelRequest, refused: ReadonlySet<Feature>): Omit<Send, "body"> & { body: Uint8Array[] };
  /** Returns what takes each event of one stream. */
  reader(reply: Reply, request: ModelRequest): (event: Event) => void;
  models: Omit<Send, "method"> & { names(listing: never): string[] };
}

export function wireProvider<Event, Feature extends string>(dialect: Dialect<Event, Feature>): Provider {
  const refusals = new Map<string, Set<Feature>>();
  /** A prefix keeps its identity for as long as its conversation does. */
  const lastBodies = new WeakMap<ModelRequest["prefix"], Uint8Array[]>();
  const features = Object.keys(dialect.optional) as Feature[];
  return {
    async complete(request, context) {
      // A model may refuse one level or limit, and take another.
      const asked = `${request.model.id} ${request.think} ${request.maxTokens}`;
      const refused = new Set(refusals.get(asked));
      for (;;) {
        const reply = new Reply(request);
        const { body, ...send } = dialect.request(request, refused);
        const change = difference(lastBodies.get(request.prefix) ?? [], body);
        // After a failure it is unknown what the kernel holds.
        lastBodies.delete(request.prefix);
        const outcome = await stream({ ...send, ...change }, reply, dialect.reader(reply, request), context);
        if ("stop" in outcome) {
          lastBodies.set(request.prefix, body);
          if (refused.size > 0) refusals.set(asked, refused);
          return outcome;
        }
        const feature = features.find((name) => !refused.has(name) && dialect.optional[name].test(outcome.detail));
        if (!feature || (outcome.status !== 400 && outcome.status !== 422)) reject(outcome, request);
        refused.add(feature);
      }
    },
    async list(_, context) {
      const { names, ...send } = dialect.models;
      let start = "";
      const { status, body } = await context.call(
        "model.send",
        { ...send, method: "GET" },
        { signal: context.signal, onEvent: (piece) => (start += piece) },
      );
      try {
        if (status === 200) return names(JSON.parse(start + body) as never);
      } catch {}
      return fail("failed", `The server gave no list of models (HTTP ${status}). Check its base URL and your key.`);
    },
  };
}

async function stream<Event>(
  send: Send,
  reply: Reply,
  read: (event: Event) => void,
  context: Context<ModelEvent>,
): Promise<ModelReply | Complaint> {
  let opening = "";
  let events = 0;
  let complaint: Complaint | undefined;
  const parser = createParser({
    onEvent({ data, event: kind }) {
      events++;
      if (complaint || kind === "ping" || !data.trim()) return;
      if (data.trim() === "[DONE]") return reply.end();
      try {
        const event = JSON.parse(data);
        if (event.error || event.type === "error") complaint = complaintOf(data);
        else read(event);
      } catch {
        complaint = complaintOf(kind === "error" ? data : "The stream held a broken event");
      }
      if (reply.failure) complaint = complaintOf(JSON.stringify(reply.failure));
    },
  });
  const feed = (piece: string) => {
    if (opening.length < REMEMBERED_OPENING) opening += piece.slice(0, REMEMBERED_OPENING);
    parser.feed(piece);
  };
  const emit = (pending: ModelEvent[]) => Promise.all(pending.map((event) => context.emit(event)));

  const { status, headers, body } = await context.call(
    "model.send",
    { ...send, method: "POST", headers: { "content-type": "application/json", ...send.headers } },
    {
      signal: context.signal,
      onEvent(piece) {
        feed(piece);
        return emit(reply.takeEvents());
      },
    },
  );
  if (status >= 300) return complaintOf(body, status, headers);
  // Some servers leave the blank line off their last event.
  feed(`${body}\n\n`);
  const result = complaint ?? reply.finish();
  // A finished reply carries its own usage, and needs no sign of life.
  await emit(reply.takeEvents().filter((event) => ("text" in event ? event.text : !result || !("stop" in result))));
  if (result) return result;
  if (events === 0 && /^\s*[<{[]/.test(opening)) return complaintOf(opening, status, headers);
  return complaintOf(reply.problem);
}
