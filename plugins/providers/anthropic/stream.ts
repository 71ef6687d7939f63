import type * as Api from "@anthropic-ai/sdk/resources/messages";
import type { ModelReply, Usage } from "../../sdk/index.ts";
import type { Draft, Reply } from "../../sdk/wire.ts";

const STOPS: Partial<Record<Api.StopReason, ModelReply["stop"]>> = {
  tool_use: "tool_use",
  max_tokens: "length",
  model_context_window_exceeded: "length",
  refusal: "refusal",
};

export function reader(reply: Reply) {
  const blocks = new Map<number, { draft: Draft; start: Api.ContentBlock }>();
  let usage: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

  function count(counts: Partial<Api.MessageDeltaUsage> | undefined) {
    const searches = counts?.server_tool_use?.web_search_requests;
    // The totals are cumulative, and a later event may leave some out.
    usage = {
      ...usage,
      input: counts?.input_tokens ?? usage.input,
      output: counts?.output_tokens ?? usage.output,
      cacheRead: counts?.cache_read_input_tokens ?? usage.cacheRead,
      cacheWrite: counts?.cache_creation_input_tokens ?? usage.cacheWrite,
      ...(searches && { searches }),
    };
    reply.count(usage);
  }

  function begin(start: Api.ContentBlock): Draft | undefined {
    if (start.type === "tool_use") return reply.open("tool_call", { id: start.id, name: start.name });
    if (start.type === "redacted_thinking") return reply.open("thinking", { signed: { anthropic: start } });
    if (start.type !== "text" && start.type !== "thinking") return undefined;
    // Citations cut one answer into many blocks.
    const draft = start.type === "text" ? reply.continued("text") : reply.open("thinking");
    reply.append(draft, start.type === "text" ? start.text : start.thinking);
    return draft;
  }

  function extend(draft: Draft, start: Api.ContentBlock, delta: Api.RawContentBlockDelta) {
    if (delta.type === "text_delta") reply.append(draft, delta.text);
    else if (delta.type === "thinking_delta") reply.append(draft, delta.thinking);
    else if (delta.type === "input_json_delta") reply.append(draft, delta.partial_json);
    else if (delta.type === "signature_delta" && start.type === "thinking") start.signature = delta.signature;
    else if (delta.type === "citations_delta" && "url" in delta.citation)
      reply.cite(delta.citation.url, delta.citation.title);
  }

  function close(draft: Draft, start: Api.ContentBlock) {
    if (start.type === "tool_use") draft.text ||= JSON.stringify(start.input ?? {});
    if (start.type === "thinking" && start.signature)
      draft.signed = { anthropic: { type: "thinking", thinking: draft.text, signature: start.signature } };
  }

  return (event: Api.RawMessageStreamEvent) => {
    if (event.type === "message_start") count(event.message?.usage);
    else if (event.type === "message_stop") reply.end();
    else if (event.type === "message_delta") {
      count(event.usage);
      if (event.delta?.stop_reason) reply.stop = STOPS[event.delta.stop_reason] ?? "end";
    } else if (event.type === "content_block_start") {
      const draft = begin(event.content_block);
      if (draft) blocks.set(event.index, { draft, start: event.content_block });
      reply.alive();
    } else if (event.type === "content_block_delta") {
      const block = blocks.get(event.index);
      if (block) extend(block.draft, block.start, event.delta);
      reply.alive();
    } else if (event.type === "content_block_stop") {
      const block = blocks.get(event.index);
      if (block) close(block.draft, block.start);
    }
  };
}
