import type { SessionUpdate } from "@agentclientprotocol/sdk";
import { type Entry, unframed } from "../../sdk/index.ts";
import { toBlock } from "./content.ts";
import { toolEnd, toolStart } from "./tool-calls.ts";

/** A saved conversation, as the updates that would have shown it. */
export function* historyUpdates(entries: Entry[], cwd: string): Generator<SessionUpdate> {
  for (const entry of entries) {
    if (entry.type !== "message") continue;
    const { message } = entry;
    if (message.role === "user") {
      for (const part of message.content) yield { sessionUpdate: "user_message_chunk", content: toBlock(part) };
    } else if (message.role === "tool") {
      const text = message.content.map((part) => (part.type === "text" ? part.text : "[image]")).join("\n");
      yield toolEnd(message.id, unframed(text), message.isError);
    } else {
      for (const part of message.content) {
        if (part.type === "tool_call") yield toolStart(part.id, part.name, part.args, cwd);
        else {
          const sessionUpdate = part.type === "text" ? "agent_message_chunk" : "agent_thought_chunk";
          yield { sessionUpdate, content: { type: "text", text: part.text } };
        }
      }
    }
  }
}
