import { type Failure, fail, type ModelReply } from "../sdk/index.ts";
import { makeRoom } from "./compact.ts";
import { callsOf, textOf } from "./history.ts";
import { withRetries } from "./retry.ts";
import type { Thread } from "./thread.ts";

const MAX_OVERFLOWS = 2;

/** The model's next reply. Each kind of rejected history is mended a bounded number of times. */
export async function nextReply(thread: Thread): Promise<ModelReply> {
  const mended = new Set<string>();
  let overflows = 0;
  for (;;) {
    try {
      return await withRetries(thread.kernel, () => request(thread));
    } catch (error) {
      const { code, message } = error as Failure;
      if (code === "overflow") {
        const giveUp = (why: string) =>
          fail(
            "failed",
            `The conversation does not fit the model's context window: ${message} ${why} The history is kept: use a model with a larger window, or start a new session.`,
          );
        if (++overflows >= MAX_OVERFLOWS) giveUp("Compacting it did not help.");
        await makeRoom(thread, overflows).catch((failure: Failure) =>
          failure.code === "overflow" ? giveUp("It could not be compacted.") : Promise.reject(failure),
        );
      } else if ((code === "signature" || code === "image") && !mended.has(code)) {
        mended.add(code);
        await thread.save({
          type: "trim",
          what: code === "image" ? "images" : "signed",
          upTo: thread.history.saved.length,
        });
      } else throw error;
    }
  }
}

async function request(thread: Thread): Promise<ModelReply> {
  const { kernel, memory, history, prefix, setting } = thread;
  const options = { model: setting.model, publish: true };
  const reply = await memory.conversation.complete(kernel, prefix, history.view(thread.origin), options);
  if (callsOf(reply).length === 0) {
    if (reply.stop === "tool_use") fail("retryable", "The model said that it was calling a tool, but sent no call.");
    // After tool results, silence is how some models say that they are done.
    if (reply.stop === "end" && !textOf(reply).trim() && history.saved.at(-1)?.message.role !== "tool")
      fail("retryable", "The model sent an empty reply.");
  }
  const { usage } = reply;
  const tokens = usage && usage.input + usage.output + usage.cacheRead + usage.cacheWrite;
  memory.measured = tokens ? { tokens, messages: history.saved.length + 1 } : undefined;
  return reply;
}
