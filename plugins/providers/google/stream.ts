import type * as Api from "@google/genai";
import { inclusiveUsage, type Reply } from "../../sdk/wire.ts";

const REFUSAL = /SAFETY|RECITATION|BLOCKLIST|PROHIBITED_CONTENT|SPII|LANGUAGE/;
const STOPS: Record<string, Reply["stop"]> = { STOP: "end", MAX_TOKENS: "length", CONTINUATION: "length" };

export function reader(reply: Reply) {
  let searches = 0;

  function read({ functionCall: call, text, thought, thoughtSignature }: Api.Part) {
    if (!call && !text && !thoughtSignature) return;
    const draft = call
      ? reply.open("tool_call", { id: call.id, name: call.name })
      : reply.continued(thought ? "thinking" : "text");
    reply.append(draft, call ? JSON.stringify(call.args ?? {}) : (text ?? ""));
    if (thoughtSignature) draft.signed = { google: thoughtSignature };
    reply.alive();
  }

  return ({ candidates, usageMetadata: counts, promptFeedback }: Api.GenerateContentResponse) => {
    const { content, finishReason: reason, finishMessage, groundingMetadata: grounding } = candidates?.[0] ?? {};
    content?.parts?.forEach(read);
    for (const { web } of grounding?.groundingChunks ?? []) reply.cite(web?.uri, web?.title);
    searches = grounding?.webSearchQueries?.length ?? searches;
    if (counts) {
      const input = (counts.promptTokenCount ?? 0) + (counts.toolUsePromptTokenCount ?? 0);
      const output = (counts.candidatesTokenCount ?? 0) + (counts.thoughtsTokenCount ?? 0);
      reply.count({ ...inclusiveUsage(input, output, counts.cachedContentTokenCount), ...(searches && { searches }) });
    }
    if (promptFeedback?.blockReason || REFUSAL.test(reason ?? "")) reply.stop = "refusal";
    else if (reason && STOPS[reason]) reply.stop = STOPS[reason];
    else if (reason && reason !== "FINISH_REASON_UNSPECIFIED") {
      // A call that arrived whole stands, whatever the reason given after it.
      if (reply.drafts.some(({ type }) => type === "tool_call")) reply.end();
      else reply.failure = { message: `The reply ended with ${reason}${finishMessage ? `: ${finishMessage}` : ""}` };
    }
  };
}
