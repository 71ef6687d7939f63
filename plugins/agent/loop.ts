import { fail, type ModelReply, type Part } from "../sdk/index.ts";
import { runCalls } from "./calls.ts";
import { isFull, tryMakingRoom } from "./compact.ts";
import { callsOf, resultFor, say, textOf } from "./history.ts";
import { nextReply } from "./request.ts";
import type { Thread } from "./thread.ts";

const MAX_CUT_OFFS = 3;
const MAX_VETOES = 5;
const CUT_OFF = "Your reply hit the output limit and was cut off.";

/** One turn: asks the model and runs its calls until it answers. Each step is saved before the next begins. */
export async function runTurn(thread: Thread, content: Part[]): Promise<string> {
  const { kernel } = thread;
  let [cutOffs, vetoes, canCompact] = [0, 0, true];
  await thread.saveMessage({ role: "user", content });
  try {
    for (;;) {
      await thread.saveSteering();
      await thread.refresh();
      // A compaction that did not help is not tried again in this turn.
      if (canCompact && isFull(thread)) canCompact = await tryMakingRoom(thread);

      const reply = withUniqueIds(thread, await nextReply(thread));
      const calls = callsOf(reply);
      const saving = thread.saveMessage({ role: "assistant", content: reply.content });
      if (calls.length === 0) await saving;
      cutOffs = reply.stop === "length" ? cutOffs + 1 : 0;

      if (reply.stop === "length" || reply.stop === "refusal") {
        const why = reply.stop === "length" ? `${CUT_OFF} Send less at a time.` : "The reply was stopped.";
        for (const call of calls) await thread.saveMessage(resultFor(call, `Not run. ${why}`));
        if (reply.stop === "refusal") fail("failed", "The model's provider refused this request. Rephrase it.");
        if (cutOffs === MAX_CUT_OFFS)
          fail("failed", `The model hit its output limit ${cutOffs} times in a row. Ask for less at once.`);
        if (calls.length === 0) thread.steering.push(say(`${CUT_OFF} Go on from where it stopped.`));
      } else if (calls.length > 0) await runCalls(thread, calls);
      else if (thread.steering.length === 0) {
        const text = textOf(reply);
        const { veto, ...news } = await kernel.call("conversation.finish", { text });
        thread.hear(news);
        if (veto && ++vetoes > MAX_VETOES) fail("failed", `A hook still objects after ${MAX_VETOES} tries: ${veto}`);
        if (veto) thread.steering.push(say(`A hook says that the work is not done:\n${veto}`));
        if (thread.steering.length === 0) return text;
      }
    }
  } finally {
    await thread.saved;
    await thread.saveSteering();
  }
}

/** Some servers number each reply's calls from zero, and others reject a history that repeats an id. */
function withUniqueIds({ history }: Thread, reply: ModelReply): ModelReply {
  for (const call of callsOf(reply)) {
    if (!call.id || history.callIds.has(call.id)) call.id = `call_${history.saved.length}_${history.callIds.size}`;
    history.callIds.add(call.id);
  }
  return reply;
}
