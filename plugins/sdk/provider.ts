import type {
  ConversationDelta,
  Message,
  ModelEvent,
  ModelReply,
  Prefix,
  ProviderCall,
} from "../../capabilities/contract.ts";
import { type Context, fail } from "./kernel.ts";

const REMEMBERED_CONVERSATIONS = 32;

/** A whole request. `prefix` and each message keep their identity while unchanged, so a WeakMap can cache their encoding. */
export interface ModelRequest extends Omit<ProviderCall, keyof ConversationDelta> {
  conversation: string;
  prefix: Prefix;
  messages: Message[];
}

export interface Provider {
  complete(request: ModelRequest, context: Context<ModelEvent>): Promise<ModelReply>;
  /** The names of the models that the server offers. */
  list?(options: Record<string, unknown>, context: Context): Promise<string[]>;
}

/** Rebuilds whole requests from the deltas that cross the channel. */
export function serveProvider(provider: Provider) {
  const conversations = new Map<string, Pick<ModelRequest, "prefix" | "messages">>();
  return ({ keep, append, prefix: newPrefix, ...call }: ProviderCall, context: Context<ModelEvent>) => {
    const known = conversations.get(call.conversation);
    const kept = known?.messages.slice(0, keep) ?? [];
    const prefix = newPrefix ?? known?.prefix;
    if (!prefix || kept.length < keep) fail("resync", "The provider needs the whole conversation again.");
    const current = { prefix, messages: kept.concat(append) };
    conversations.delete(call.conversation);
    conversations.set(call.conversation, current);
    const [oldest] = conversations.keys();
    if (oldest && conversations.size > REMEMBERED_CONVERSATIONS) conversations.delete(oldest);
    return provider.complete({ ...call, ...current }, context);
  };
}
