import type * as Api from "@google/genai";
import type { AssistantPart, ModelRequest, Part } from "../../sdk/index.ts";
import {
  Body,
  bytes,
  callId,
  imagesOf,
  items,
  perMessage,
  shown,
  signedBy,
  THINKING_TOKENS,
  textOf,
} from "../../sdk/wire.ts";

export const optional = { thinking: /thinking[ _]?(level|budget|config|mode|is not)/i };
type Refused = ReadonlySet<keyof typeof optional>;

const ID = /^[\w-]{1,64}$/;
/** Google's documented stand-in, for a call that another model made or whose signature was dropped. */
const NO_SIGNATURE = "skip_thought_signature_validator";
const USER = bytes('{"role":"user","parts":[');
const MODEL = bytes('{"role":"model","parts":[');

export function request(call: ModelRequest, refused: Refused) {
  const { model, prefix, messages, toolChoice } = call;
  const functionDeclarations = prefix.tools.map(({ name, description, parameters }) => ({
    name,
    description,
    parametersJsonSchema: parameters,
  }));
  const tools: Api.Tool[] = prefix.tools.length > 0 ? [{ functionDeclarations }] : [];
  if (call.webSearch) tools.push({ googleSearch: {} });
  const allowedFunctionNames = typeof toolChoice === "object" ? [toolChoice.name] : undefined;
  const fields = {
    ...(prefix.system && { systemInstruction: { parts: [{ text: prefix.system }] } }),
    ...(tools.length > 0 && { tools }),
    ...(toolChoice && { toolConfig: { functionCallingConfig: { mode: "ANY", allowedFunctionNames } } }),
    generationConfig: {
      maxOutputTokens: call.maxTokens,
      ...(!refused.has("thinking") && { thinkingConfig: thinking(call) }),
    },
  };
  const body = new Body(fields, "contents");
  // The responses to a reply's calls must stand together, so images wait until the last.
  const images: Uint8Array[] = [];
  messages.forEach((message, index) => {
    const { own, attached } = encoded(message, call);
    body.addToTurn(message.role === "assistant" ? MODEL : USER, own);
    if (attached) images.push(attached);
    if (messages[index + 1]?.role !== "tool") for (const image of images.splice(0)) body.addToTurn(USER, image);
  });
  const path = `/v1beta/models/${encodeURIComponent(model.name)}:streamGenerateContent?alt=sse`;
  return { path, body: body.finish() };
}

/** Thoughts are always asked for: without them a long think is silence, and looks like a stall. */
function thinking({ think, model }: ModelRequest) {
  const includeThoughts = think !== "off";
  if (!think) return { includeThoughts };
  if (model.name.startsWith("gemini-2")) return { includeThoughts, thinkingBudget: THINKING_TOKENS[think] };
  // Gemini 3 cannot stop thinking, and not every model has a level below LOW.
  return { includeThoughts, thinkingLevel: think === "off" ? "LOW" : think.toUpperCase() };
}

const encoded = perMessage((message, call): { own: Uint8Array; attached?: Uint8Array } => {
  if (message.role === "assistant") {
    const parts = message.content.flatMap(modelParts);
    const firstCall = parts.find((part) => part.functionCall);
    if (firstCall) firstCall.thoughtSignature ??= NO_SIGNATURE;
    return { own: items(parts.some((part) => part.functionCall || (part.text && !part.thought)) ? parts : []) };
  }
  const parts = shown(message.content, call);
  if (message.role === "user") return { own: items(parts.map(userPart)) };
  const response = { [message.isError ? "error" : "output"]: textOf(parts) };
  const own = items([{ functionResponse: { id: callId(message.id, ID), name: message.name, response } }]);
  return { own, attached: items(imagesOf(parts).map(userPart)) };
});

const userPart = (part: Part): Api.Part =>
  part.type === "text" ? { text: part.text } : { inlineData: { mimeType: part.mediaType, data: part.data } };

function modelParts(part: AssistantPart): Api.Part[] {
  const thoughtSignature = signedBy<string>("google", part);
  if (part.type === "tool_call")
    return [{ functionCall: { id: callId(part.id, ID), name: part.name, args: part.args }, thoughtSignature }];
  if (part.type === "thinking") return thoughtSignature ? [{ text: part.text, thought: true, thoughtSignature }] : [];
  return part.text || thoughtSignature ? [{ text: part.text, thoughtSignature }] : [];
}
