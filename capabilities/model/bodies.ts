// The last request body of each conversation, so that a provider need only send what is new.
import { MAX_MESSAGE_BYTES } from "../../sandbox/channel.ts";
import { MwkError } from "../../sandbox/errors.ts";
import type { Call } from "../host.ts";

const KEPT_BODIES = 16;

const createBodies = () => new Map<string, { room: Buffer; length: number }>();

/** The first `keep` bytes of the last body, then `rest`. It is valid until the conversation's next request. */
export function wholeBody({ session, context }: Call, keep: number, rest: Uint8Array): Uint8Array {
  const bodies = session.resources.use(createBodies);
  const key = `${context.provider} ${context.conversation}`;
  let { room, length } = bodies.get(key) ?? { room: Buffer.alloc(0), length: 0 };
  if (keep > length) throw new MwkError("resync", "The kernel needs the whole request again.");
  length = keep + rest.length;
  if (length > MAX_MESSAGE_BYTES)
    throw new MwkError("overflow", `A request is at most ${MAX_MESSAGE_BYTES >> 20} MiB.`);
  if (length > room.length) room = Buffer.concat([room.subarray(0, keep)], 2 * length);
  room.set(rest, keep);
  bodies.delete(key);
  bodies.set(key, { room, length });
  for (const oldest of [...bodies.keys()].slice(0, -KEPT_BODIES)) bodies.delete(oldest);
  return room.subarray(0, length);
}
