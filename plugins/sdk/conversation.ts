import type { ArgsOf, ConversationDelta, Failure, Message, ModelEvent, Prefix } from "../../capabilities/contract.ts";
import type { Kernel } from "./kernel.ts";

type Options = Omit<ArgsOf<"model.call">, keyof ConversationDelta> & { onEvent?(event: ModelEvent): unknown };

/** Calls the model, sending only what differs from the last call. Messages are compared by identity. */
export class Conversation {
  private readonly id = Math.random().toString(36).slice(2);
  private sent?: { prefix: Prefix; messages: readonly Message[] };

  async complete(kernel: Kernel, prefix: Prefix, messages: readonly Message[], { onEvent, ...options }: Options = {}) {
    const send = async () => {
      const before = this.sent;
      let keep = 0;
      while (keep < messages.length && before?.messages[keep] === messages[keep]) keep++;
      const delta = { keep, append: messages.slice(keep), ...(prefix !== before?.prefix && { prefix }) };
      // After a failure it is unknown what the provider holds, so the next call sends everything.
      this.sent = undefined;
      const reply = await kernel.call("model.call", { ...options, ...delta, conversation: this.id }, { onEvent });
      this.sent = { prefix, messages: messages.slice() };
      return reply;
    };
    return send().catch((error: Failure) => (error.code === "resync" ? send() : Promise.reject(error)));
  }
}
