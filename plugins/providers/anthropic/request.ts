import type * as Api from "@anthropic-ai/sdk/resources/messages";
import type { AssistantPart, Message, ModelRequest, Part } from "../../sdk/index.ts";
import { Body, bytes, callId, items, perMessage, shown, signedBy, THINKING_TOKENS } from "../../sdk/wire.ts";

export const HEADERS = { "anthropic-version": "2023-06-01" };

export const optional = {
  toolChoice: /tool_choice/,
  eagerInput: /eager_input_streaming/,
  thinking: /thinking\.(type|adaptive|enabled|disabled)|not support.{0,30}(thinking|effort)|adaptive thinking is not/i,
};
type Refused = ReadonlySet<keyof typeof optional>;

const ID = /^[\w-]{1,64}$/;
/** Claude 4.6 and later choose their own amount of thinking. The rest take a number of tokens. */
const ADAPTIVE = /claude-[a-z]+-([5-9]|4[-.][6-9])(?!\d)/;
/** Claude 5 and later think unasked, and in silence unless a summary is asked for. Silence looks like a stall. */
const THINKS_UNASKED = /claude-[a-z]+-[5-9](?!\d)/;
const SUMMARISED = { type: "adaptive", display: "summarized" } as const;
const MIN_THINKING_TOKENS = 1024;
const USER = bytes('{"role":"user","content":[');
const ASSISTANT = bytes('{"role":"assistant","content":[');
const BREAKPOINT = bytes(',"cache_control":{"type":"ephemeral"}}');

export function request(call: ModelRequest, refused: Refused) {
  const { model, prefix, messages, toolChoice } = call;
  const tools: Api.ToolUnion[] = prefix.tools.map(({ name, description, parameters }) => ({
    name,
    description,
    input_schema: parameters as Api.Tool.InputSchema,
    // Otherwise each argument is held back until it is whole, and a long file looks like a stall.
    ...(!refused.has("eagerInput") && { eager_input_streaming: true }),
  }));
  if (call.webSearch) tools.push({ type: "web_search_20250305", name: "web_search", max_uses: 5 });
  const forced = toolChoice && tools.length > 0 && !refused.has("toolChoice");
  const fields: Omit<Api.MessageCreateParamsStreaming, "messages"> = {
    model: model.name,
    max_tokens: call.maxTokens,
    stream: true,
    ...(tools.length > 0 && { tools }),
    ...(prefix.system && { system: [{ type: "text", text: prefix.system, cache_control: { type: "ephemeral" } }] }),
    ...(forced && { tool_choice: toolChoice === "required" ? { type: "any" } : { type: "tool", ...toolChoice } }),
    // A model cannot both think and be made to call a tool.
    ...(!refused.has("thinking") && thinking(forced ? { ...call, think: "off" } : call)),
  };
  const body = new Body(fields, "messages");
  // A breakpoint finds a cached prefix at most 20 blocks back, so the end of the last request is marked again.
  const previousEnd = messages.findLastIndex(({ role }) => role === "assistant") - 1;
  messages.forEach((message, index) => {
    body.addToTurn(message.role === "assistant" ? ASSISTANT : USER, encoded(message, call));
    if (message.role !== "assistant" && (index === previousEnd || index === messages.length - 1))
      body.extendLast(BREAKPOINT);
  });
  return { path: "/v1/messages", headers: HEADERS, body: body.finish() };
}

function thinking(call: ModelRequest): Pick<Api.MessageCreateParams, "thinking" | "output_config"> {
  const { think, model, maxTokens, messages } = call;
  if (!think) return THINKS_UNASKED.test(model.name) ? { thinking: SUMMARISED } : {};
  if (think === "off") return { thinking: { type: "disabled" } };
  if (ADAPTIVE.test(model.name)) return { thinking: SUMMARISED, output_config: { effort: think } };
  const budget = Math.min(THINKING_TOKENS[think], Math.floor(maxTokens * 0.75));
  if (budget < MIN_THINKING_TOKENS || beganWithoutThinking(messages)) return {};
  return { thinking: { type: "enabled", budget_tokens: budget } };
}

/** With a budget, thinking cannot start in the middle of a run of tool calls. */
function beganWithoutThinking(messages: Message[]): boolean {
  const prompt = messages.findLastIndex(({ role }, index) => role === "user" && messages[index - 1]?.role !== "tool");
  const first = messages[prompt + 1];
  return first?.role === "assistant" && !first.content.some((part) => signedBy("anthropic", part));
}

const encoded = perMessage((message, call) => {
  if (message.role === "assistant") {
    const blocks = message.content.flatMap(assistantBlocks);
    return items(blocks.some(({ type }) => type === "text" || type === "tool_use") ? blocks : []);
  }
  const content = shown(message.content, call).map(userBlock);
  if (message.role === "user") return items(content);
  const result: Api.ToolResultBlockParam = { type: "tool_result", tool_use_id: callId(message.id, ID), content };
  return items([message.isError ? { ...result, is_error: true } : result]);
});

function userBlock(part: Part): Api.TextBlockParam | Api.ImageBlockParam {
  if (part.type === "text") return { type: "text", text: part.text };
  const type = part.mediaType as Api.Base64ImageSource["media_type"];
  return { type: "image", source: { type: "base64", media_type: type, data: part.data } };
}

function assistantBlocks(part: AssistantPart): Api.ContentBlockParam[] {
  if (part.type === "tool_call")
    return [{ type: "tool_use", id: callId(part.id, ID), name: part.name, input: part.args }];
  if (part.type === "text") return /\S/.test(part.text) ? [{ type: "text", text: part.text }] : [];
  const block = signedBy<Api.ThinkingBlockParam | Api.RedactedThinkingBlockParam>("anthropic", part);
  return block ? [block] : [];
}
