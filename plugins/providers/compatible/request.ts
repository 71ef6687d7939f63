import type * as Api from "openai/resources/chat/completions";
import { type AssistantMessage, fail, type ModelRequest, type Part } from "../../sdk/index.ts";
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

/** A preset's `options` in the manifest. */
interface Quirks {
  /** The pattern that a tool call's id must match. */
  callIds?: string;
  /** Every assistant message needs `reasoning_content`, if only an empty one. */
  reasoningRequired?: boolean;
  /** A user message may not follow a tool result. */
  strictOrder?: boolean;
  /** Request fields: for thinking turned off, for web search, and by the start of a model's name. */
  thinkOff?: object;
  webSearch?: object;
  byModel?: Record<string, object>;
}

export const optional = {
  streamOptions: /stream_options|include_usage/,
  reasoning: /reasoning[_ .]?effort|not support.{0,30}think/i,
  maxTokensName: /unsupported.{0,80}max_tokens|max_tokens.{0,40}not supported/i,
  // Only where the server's own limit is the lower one, so leaving ours out cannot cost more.
  maxTokens:
    /max_(completion_)?tokens.{0,80}(too large|less than|at most|valid range|exceed)|requested.{0,99}\d (in the (output|completion)|output tokens)/i,
  toolChoice: /tool_choice/,
};
type Refused = ReadonlySet<keyof typeof optional>;

const BRIDGE = items([{ role: "assistant", content: "I have the results." }]);

export function request(call: ModelRequest, refused: Refused) {
  const { model, prefix, messages, think } = call;
  const quirks: Quirks = call.options;
  if (call.webSearch && !quirks.webSearch)
    fail("config", `${model.provider} has no web search. Use a model of anthropic, openai, google or openrouter.`);
  const tools = offered(call).map(
    ({ name, description, parameters }): Api.ChatCompletionTool => ({
      type: "function",
      function: { name, description, parameters },
    }),
  );
  const effort = think === "off" ? (quirks.thinkOff ?? { reasoning_effort: "none" }) : { reasoning_effort: think };
  const limit = refused.has("maxTokensName") ? "max_completion_tokens" : "max_tokens";
  const fields = {
    model: model.name,
    stream: true,
    ...(!refused.has("streamOptions") && { stream_options: { include_usage: true } }),
    ...(!refused.has("maxTokens") && { [limit]: call.maxTokens }),
    ...(!refused.has("reasoning") && effort),
    ...(tools.length > 0 && { tools }),
    ...(tools.length > 0 && call.toolChoice && !refused.has("toolChoice") && { tool_choice: "required" }),
    ...(call.webSearch && quirks.webSearch),
    ...Object.entries(quirks.byModel ?? {}).find(([start]) => model.name.startsWith(start))?.[1],
  };
  const body = new Body(fields, "messages");
  if (prefix.system) body.add(items([{ role: "system", content: prefix.system }]));
  // A tool message holds only text, so images wait until a reply's last result.
  const images: Uint8Array[] = [];
  messages.forEach((message, index) => {
    const { own, attached } = encoded(message, call);
    body.add(own);
    if (attached) images.push(attached);
    const next = messages[index + 1]?.role;
    if (message.role !== "tool" || next === "tool") return;
    if (quirks.strictOrder && (next === "user" || images.length > 0)) body.add(BRIDGE);
    for (const image of images.splice(0)) body.add(image);
  });
  return { path: "/chat/completions", body: body.finish() };
}

const encoded = perMessage((message, call): { own: Uint8Array; attached?: Uint8Array } => {
  const quirks: Quirks = call.options;
  const ids = new RegExp(quirks.callIds ?? "^.{1,40}$");
  if (message.role === "assistant") return { own: items(assistant(message, ids, quirks)) };
  const parts = shown(message.content, call);
  if (message.role === "user") return { own: items([user(parts)]) };
  const own = items([{ role: "tool", tool_call_id: callId(message.id, ids), content: textOf(parts) || "(an image)" }]);
  const images = imagesOf(parts);
  if (images.length === 0) return { own };
  return { own, attached: items([user([{ type: "text", text: `From the ${message.name} tool:` }, ...images])]) };
});

function user(parts: Part[]): Api.ChatCompletionUserMessageParam {
  if (imagesOf(parts).length === 0) return { role: "user", content: textOf(parts) };
  return {
    role: "user",
    content: parts.map((part) =>
      part.type === "text"
        ? { type: "text", text: part.text }
        : { type: "image_url", image_url: { url: dataUrl(part) } },
    ),
  };
}

function assistant({ content }: AssistantMessage, ids: RegExp, quirks: Quirks) {
  const text = textOf(content);
  const calls = content.flatMap((part): Api.ChatCompletionMessageFunctionToolCall[] => {
    if (part.type !== "tool_call") return [];
    const invoked = { name: part.name, arguments: json(part.args) };
    return [{ id: callId(part.id, ids), type: "function", function: invoked, ...signedBy<object>("chat", part) }];
  });
  if (!text && calls.length === 0) return [];
  const reasoning = content.filter(({ type }) => type === "thinking").map((part) => signedBy<object>("chat", part));
  const message = {
    role: "assistant",
    content: text || null,
    ...(calls.length > 0 && { tool_calls: calls }),
    ...(quirks.reasoningRequired && { reasoning_content: "" }),
  };
  return [Object.assign(message, ...reasoning)];
}
