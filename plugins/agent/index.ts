import { type Context, definePlugin, type Part } from "../sdk/index.ts";
import { summarise } from "./compact.ts";
import { runTurn } from "./loop.ts";
import { Memory, Thread } from "./thread.ts";

const REMEMBERED_CONVERSATIONS = 8;

function createAgent() {
  const memories = new Map<string, Memory>();

  async function open(conversation: string, kernel: Context, isSubAgent = false): Promise<Thread> {
    const known = memories.get(conversation);
    const memory = known && !known.isAheadOfDisk ? known : new Memory();
    memories.delete(conversation);
    if (!isSubAgent) memories.set(conversation, memory);
    for (const oldest of [...memories.keys()].slice(0, -REMEMBERED_CONVERSATIONS)) memories.delete(oldest);
    const thread = new Thread(memory, kernel, isSubAgent);
    await thread.load();
    return thread;
  }

  return definePlugin({
    methods: {
      turn: async (turn: { conversation: string; content: Part[]; isSubAgent: boolean }, kernel) =>
        runTurn(await open(turn.conversation, kernel, turn.isSubAgent), turn.content),
      async command({ conversation, input }: { conversation: string; input: string }, kernel) {
        const thread = await open(conversation, kernel);
        await summarise(thread, thread.history.saved.length, input);
        return {};
      },
    },
  });
}

export default createAgent();
