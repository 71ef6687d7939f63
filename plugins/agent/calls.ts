import type { Failure, ToolCall, ToolMessage } from "../sdk/index.ts";
import { FIND_TOOLS, findTools } from "./deferred.ts";
import { resultFor } from "./history.ts";
import type { Thread } from "./thread.ts";

const MAX_PARALLEL = 12;

type Outcome = ToolMessage & { revision?: number };

/** Runs a reply's calls in order, read-only neighbours side by side. Every call gets a result, whatever happens. */
export async function runCalls(thread: Thread, calls: ToolCall[]): Promise<void> {
  const { kernel, setting } = thread;
  const toolOf = (call: ToolCall) => setting.tools.find(({ name }) => name === call.name);
  const failures: unknown[] = [];
  const run = async (call: ToolCall) => {
    const isStopping = failures.length > 0 || kernel.signal.aborted;
    const { revision, ...result }: Outcome = isStopping
      ? resultFor(call, "Not run: the turn was stopped first.")
      : await perform(thread, call).catch((error: Failure) => {
          failures.push(error);
          return resultFor(call, error.message);
        });
    const saving = thread.saveMessage(result);
    // The answer to a save carries any news, which the next request must wait for.
    if (revision !== setting.revision) await saving;
  };
  for (let start = 0, end = 1; start < calls.length; start = end++) {
    const isReadOnly = (index: number) => index < calls.length && toolOf(calls[index] as ToolCall)?.readOnly;
    while (isReadOnly(start) && isReadOnly(end) && end - start < MAX_PARALLEL) end++;
    await Promise.all(calls.slice(start, end).map(run));
  }
  if (failures.length > 0) throw failures[0];
}

async function perform(thread: Thread, call: ToolCall): Promise<Outcome> {
  const { id, name, args, malformed } = call;
  if (malformed !== undefined)
    return resultFor(call, `Not run: the arguments were not a valid JSON object (${malformed}). Send the call again.`);
  if (name === FIND_TOOLS) {
    const deferred = thread.setting.tools.filter((tool) => tool.deferred);
    const names = findTools(deferred, String(args.query ?? "")).map((tool) => tool.name);
    if (names.length === 0) return resultFor(call, "No tool matches. Try other words.", false);
    await thread.save({ type: "tools", names });
    return resultFor(call, `Loaded: ${names.join(", ")}.`, false);
  }
  const { content, isError, revision } = await thread.kernel.call("tools.call", { id, name, args });
  return { role: "tool", id, name, content, isError, revision };
}
