import { readFileSync } from "node:fs";
import anthropic from "../../../plugins/providers/anthropic/index.ts";
import compatible from "../../../plugins/providers/compatible/index.ts";
import google from "../../../plugins/providers/google/index.ts";
import openai from "../../../plugins/providers/openai/index.ts";

const plugins = { anthropic, compatible, google, openai };
const presets = JSON.parse(
  readFileSync(new URL("../../../manifests/compatible.json", import.meta.url), "utf8"),
).providers;
const tool = (name) => ({ name, description: name, parameters: { type: "object" } });
export const text = (words) => ({ type: "text", text: words });
export const user = (words) => ({ role: "user", content: [text(words)] });
export const result = (id, words = "ok") => ({
  role: "tool",
  id,
  name: "read",
  content: [text(words)],
  isError: false,
});

/**
 * Calls a provider in this process. Each answer is the pieces of a successful body, or `{ status, body, headers }`.
 * Gives the reply or the error, the events, and what was sent.
 */
export async function call(provider, answers, { messages = [user("hi")], model, method = "model", ...options } = {}) {
  const [events, sent] = [[], []];
  const link = {
    token: "test",
    signal: new AbortController().signal,
    emit: async (event) => void events.push(event),
    async call(_token, _name, request, { onEvent }) {
      const kept = Buffer.from(sent.at(-1)?.raw ?? "").subarray(0, request.keep);
      const raw = Buffer.concat([kept, request.body ?? Buffer.alloc(0)]).toString();
      sent.push({ ...request, raw, body: raw && JSON.parse(raw) });
      const answer = answers[sent.length - 1];
      if (!Array.isArray(answer))
        return {
          headers: {},
          ...answer,
          body: typeof answer.body === "string" ? answer.body : JSON.stringify(answer.body),
        };
      for (const piece of answer.slice(0, -1)) await onEvent(piece);
      return { status: 200, headers: {}, body: answer.at(-1) ?? "" };
    },
  };
  const name = model?.name ?? `model-${Math.random()}`;
  const args = {
    conversation: "test",
    keep: 0,
    append: messages,
    prefix: { system: "Be brief.", tools: [tool("read"), tool("write")] },
    model: { id: `${provider}/${name}`, provider, name, ...model },
    maxTokens: 32000,
    options: presets.find((preset) => preset.name === provider)?.options ?? {},
    ...options,
  };
  const outcome = await (plugins[provider] ?? compatible).handle(method, args, link).then(
    (reply) => ({ reply }),
    (error) => ({ error }),
  );
  return { ...outcome, events, sent };
}
