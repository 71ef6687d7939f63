import type * as Api from "openai/resources/responses/responses";
import { type Draft, inclusiveUsage, type Reply } from "../../sdk/wire.ts";

const KINDS: Record<string, Draft["type"]> = { message: "text", reasoning: "thinking", function_call: "tool_call" };

export function reader(reply: Reply) {
  /** By place in the output, and by id for servers that give no place. */
  const drafts = new Map<number | string | undefined, Draft>();
  let searches = 0;
  let refused = false;

  const find = (index: number | undefined, id: string | undefined) => drafts.get(index ?? id);

  function draftOf(item: Api.ResponseOutputItem, index: number | undefined): Draft | undefined {
    const kind = KINDS[item.type];
    const key = index ?? item.id ?? ("call_id" in item ? item.call_id : undefined) ?? undefined;
    if (kind && drafts.get(key)?.type !== kind) drafts.set(key, reply.open(kind));
    return kind && drafts.get(key);
  }

  /** A finished item has the last word, since its deltas may be missing. */
  function close(item: Api.ResponseOutputItem, index: number | undefined) {
    const draft = draftOf(item, index);
    if (item.type === "web_search_call") searches++;
    if (!draft) return;
    if (item.type === "function_call")
      Object.assign(draft, { id: item.call_id, name: item.name, text: item.arguments || draft.text });
    else if (item.type === "reasoning") {
      const { id, summary = [], encrypted_content } = item;
      if (!draft.text) reply.append(draft, summary.map(({ text }) => text).join("\n\n"));
      if (encrypted_content) draft.signed = { openai: { type: "reasoning", id, summary, encrypted_content } };
    } else if (item.type === "message") {
      const content = item.content ?? [];
      if (!draft.text) reply.append(draft, content.map((part) => ("text" in part ? part.text : part.refusal)).join(""));
      if (item.phase) draft.signed = { openai: { phase: item.phase } };
      refused ||= content.some(({ type }) => type === "refusal");
      for (const note of content.flatMap((part) => ("annotations" in part && part.annotations) || []))
        if (note.type === "url_citation") reply.cite(note.url, note.title);
    }
  }

  function finish({ usage, status, error, incomplete_details: why, output }: Api.Response, type: string) {
    if (drafts.size === 0 && searches === 0) output?.forEach(close);
    if (usage) {
      const { cached_tokens: read, cache_write_tokens: written } = usage.input_tokens_details ?? {};
      const counts = inclusiveUsage(usage.input_tokens, usage.output_tokens, read ?? 0, written ?? 0);
      reply.count({ ...counts, ...(searches && { searches }) });
    }
    if (type === "response.failed") reply.failure = error ?? { message: "The response failed" };
    else if (refused || why?.reason === "content_filter") reply.stop = "refusal";
    else reply.stop = type === "response.incomplete" || status === "incomplete" ? "length" : "end";
  }

  return (event: Api.ResponseStreamEvent) => {
    switch (event.type) {
      case "response.output_item.added": {
        const { item } = event;
        const draft = draftOf(item, event.output_index);
        if (draft && item.type === "function_call") Object.assign(draft, { id: item.call_id, name: item.name });
        return reply.alive();
      }
      case "response.reasoning_summary_part.added": {
        const draft = find(event.output_index, event.item_id);
        return draft?.text ? reply.append(draft, "\n\n") : undefined;
      }
      case "response.output_text.delta":
      case "response.refusal.delta":
      case "response.reasoning_text.delta":
      case "response.reasoning_summary_text.delta":
      case "response.function_call_arguments.delta": {
        const draft = find(event.output_index, event.item_id);
        return draft ? reply.append(draft, event.delta) : reply.alive();
      }
      case "response.output_item.done":
        close(event.item, event.output_index);
        return reply.alive();
      case "response.completed":
      case "response.incomplete":
      case "response.failed":
        return finish(event.response, event.type);
    }
  };
}
