import type * as Api from "openai/resources/responses/responses";
import type { AssistantPart, ModelRequest, Part } from "../../sdk/index.ts";
import {
  Body,
  callId,
  dataUrl,
  imagesOf,
  items,
  json,
  offered,
  perMessage,
  shown,
  signedBy,
  textOf,
} from "../../sdk/wire.ts";

export const optional = {
  summary: /reasoning\.summary|reasoning summaries/i,
  reasoning: /reasoning\.effort/,
  encrypted: /encrypted content is not supported/i,
};
type Refused = ReadonlySet<keyof typeof optional>;

const ID = /^[\w-]{1,64}$/;
/** These reason in silence unless a summary is asked for. Silence looks like a stall. */
const REASONS_UNASKED = /^(gpt-[5-9]|o\d)/;
const MIN_OUTPUT_TOKENS = 16;

export function request(call: ModelRequest, refused: Refused) {
  const { model, prefix, think } = call;
  // Strict mode, the default, would make every optional argument required.
  const tools = offered(call).map(
    ({ name, description, parameters }): Api.Tool => ({
      type: "function",
      name,
      description,
      parameters,
      strict: false,
    }),
  );
  if (call.webSearch) tools.push({ type: "web_search" });
  const summary = refused.has("summary") ? undefined : "auto";
  const reasons = (think || REASONS_UNASKED.test(model.name)) && !refused.has("reasoning");
  const fields: Api.ResponseCreateParamsStreaming = {
    model: model.name,
    stream: true,
    // Nothing stays on the server, so reasoning comes back encrypted, to be sent again.
    store: false,
    ...(!refused.has("encrypted") && { include: ["reasoning.encrypted_content"] }),
    prompt_cache_key: call.conversation.slice(-64),
    max_output_tokens: Math.max(call.maxTokens, MIN_OUTPUT_TOKENS),
    ...(reasons && { reasoning: think === "off" ? { effort: "none" } : { effort: think, summary } }),
    ...(prefix.system && { instructions: prefix.system }),
    ...(tools.length > 0 && { tools, ...(call.toolChoice && { tool_choice: "required" }) }),
  };
  const body = new Body(fields, "input");
  for (const message of call.messages) body.add(encoded(message, call));
  return { path: "/responses", body: body.finish() };
}

const encoded = perMessage((message, call) => {
  if (message.role === "assistant") {
    const all = message.content.flatMap(assistantItems);
    // Reasoning is refused unless what it led to follows it.
    return items(all.slice(0, all.findLastIndex(({ type }) => type !== "reasoning") + 1));
  }
  const parts = shown(message.content, call);
  if (message.role === "user") return items([{ role: "user", content: parts.map(inputPart) }]);
  const output = imagesOf(parts).length > 0 ? parts.map(inputPart) : textOf(parts);
  return items([{ type: "function_call_output", call_id: callId(message.id, ID), output }]);
});

const inputPart = (part: Part): Api.ResponseInputContent =>
  part.type === "text"
    ? { type: "input_text", text: part.text }
    : { type: "input_image", image_url: dataUrl(part), detail: "auto" };

/** Calls and messages go without their item ids, which would tie them to reasoning that may have been dropped. */
function assistantItems(part: AssistantPart): Partial<Api.ResponseInputItem>[] {
  if (part.type === "tool_call")
    return [{ type: "function_call", call_id: callId(part.id, ID), name: part.name, arguments: json(part.args) }];
  const signed = signedBy<object>("openai", part);
  if (part.type === "thinking") return signed ? [signed] : [];
  const content = [{ type: "output_text" as const, text: part.text, annotations: [] }];
  return part.text ? [{ type: "message", role: "assistant", content, ...signed }] : [];
}
