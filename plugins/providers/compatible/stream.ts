import type { CompletionUsage } from "openai/resources/completions";
import type { ModelReply, ModelRequest } from "../../sdk/index.ts";
import { type Draft, inclusiveUsage, type Reply } from "../../sdk/wire.ts";
import { type CallDelta, Calls } from "./calls.ts";

type Counts = CompletionUsage & { prompt_cache_hit_tokens?: number };
type Piece = { text?: string; thinking?: Piece[] };
type Detail = { type?: string; index?: number; text?: string; summary?: string };

/** OpenAI's chunk, with what other servers add to it. */
interface Chunk {
  choices?: { delta?: Delta; finish_reason?: string | null; error?: unknown; usage?: Counts }[];
  usage?: Counts | null;
  x_groq?: { usage?: Counts };
}

interface Delta {
  content?: string | Piece[] | null;
  refusal?: string | null;
  reasoning_content?: string | null;
  reasoning?: string | null;
  reasoning_details?: Detail[] | null;
  tool_calls?: CallDelta[] | null;
  annotations?: { url_citation?: { url: string; title?: string } }[] | null;
}

const STOPS: Record<string, ModelReply["stop"]> = {
  tool_calls: "tool_use",
  function_call: "tool_use",
  length: "length",
  model_length: "length",
  content_filter: "refusal",
};
const FAILURES = ["error", "insufficient_system_resource", "abort"];

export function reader(reply: Reply, request: ModelRequest) {
  const calls = new Calls(reply, request.prefix.tools);
  /** The fields that go back with this message. */
  const replayed: { reasoning_content?: string; reasoning_details?: Detail[] } = {};
  let [text, thinking]: (Draft | undefined)[] = [];
  let refused = false;

  function say(words: string | null | undefined) {
    if (!words) return;
    text ??= reply.open("text");
    reply.append(text, words);
  }

  function think(words: string, isReplayed = false) {
    thinking ??= reply.open("thinking");
    if (isReplayed) thinking.signed = { chat: replayed };
    reply.append(thinking, words);
    reply.alive();
  }

  function read(delta: Delta) {
    if (delta.reasoning_content) {
      replayed.reasoning_content = (replayed.reasoning_content ?? "") + delta.reasoning_content;
      think(delta.reasoning_content, true);
    } else if (delta.reasoning) think(delta.reasoning);
    for (const detail of delta.reasoning_details ?? []) {
      replayed.reasoning_details ??= [];
      addDetail(replayed.reasoning_details, detail);
      think("", true);
    }
    for (const piece of Array.isArray(delta.content) ? delta.content : [{ text: delta.content ?? "" }]) {
      for (const thought of piece.thinking ?? []) think(thought.text ?? "");
      say(piece.text);
    }
    say(delta.refusal);
    refused ||= Boolean(delta.refusal);
    for (const call of delta.tool_calls ?? []) calls.add(call);
    for (const { url_citation: page } of delta.annotations ?? []) reply.cite(page?.url, page?.title);
  }

  return (chunk: Chunk) => {
    const choice = chunk.choices?.[0];
    if (choice?.delta) read(choice.delta);
    const counts = chunk.usage ?? chunk.x_groq?.usage ?? choice?.usage;
    if (counts) reply.count(usageOf(counts));
    const reason = choice?.finish_reason;
    if (!reason) return;
    if (FAILURES.includes(reason)) reply.failure = choice.error ?? { message: `The reply ended with "${reason}"` };
    // Some servers repeat the reason as "stop" on the chunk that carries the usage.
    else if (reply.stop !== "length") reply.stop = refused ? "refusal" : (STOPS[reason] ?? "end");
  };
}

/** OpenRouter streams one block of reasoning as many details, and signs the whole. */
function addDetail(details: Detail[], detail: Detail) {
  const last = details.at(-1);
  const field = detail.type === "reasoning.text" ? "text" : detail.type === "reasoning.summary" && "summary";
  if (!field || !last || last.type !== detail.type || last.index !== detail.index) return void details.push(detail);
  const filled = Object.fromEntries(Object.entries(detail).filter(([, value]) => value));
  Object.assign(last, filled, { [field]: (last[field] ?? "") + (detail[field] ?? "") });
}

function usageOf({ prompt_tokens: prompt, prompt_tokens_details: details, ...counts }: Counts) {
  // xAI and Google leave reasoning out of completion_tokens, though not out of the total.
  const output = Math.max(counts.completion_tokens ?? 0, (counts.total_tokens ?? 0) - prompt);
  const cached = details?.cached_tokens ?? counts.prompt_cache_hit_tokens ?? 0;
  return inclusiveUsage(prompt, output, cached, details?.cache_write_tokens ?? 0);
}
