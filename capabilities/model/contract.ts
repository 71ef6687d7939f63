import type { ThinkLevel } from "../names.ts";
import type { ToolSpec } from "../tools/contract.ts";

export interface TextPart {
  type: "text";
  text: string;
}

export interface ImagePart {
  type: "image";
  mediaType: string;
  /** Base64. */
  data: string;
}

export type Part = TextPart | ImagePart;

export interface ToolCall {
  type: "tool_call";
  id: string;
  name: string;
  args: Record<string, unknown>;
  /** Why the arguments were not a JSON object. Such a call never runs, and `args` is empty. */
  malformed?: string;
}

/**
 * `signed` is the provider's own data (a signature, a reasoning item), to be returned byte for byte.
 * The agent drops it, and thinking parts with it, once the model or the prompt prefix has changed.
 */
export type AssistantPart = (TextPart | ToolCall | { type: "thinking"; text: string }) & { signed?: unknown };

export interface UserMessage {
  role: "user";
  content: Part[];
}

export interface AssistantMessage {
  role: "assistant";
  content: AssistantPart[];
}

/** The result of one call. The results of a reply follow it directly, in the order of its calls. */
export interface ToolMessage {
  role: "tool";
  id: string;
  name: string;
  content: Part[];
  isError: boolean;
}

export type Message = UserMessage | AssistantMessage | ToolMessage;

/** Disjoint counts: `input` leaves out what was read from or written to the cache. */
export interface Usage {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  /** Uses of the provider's web search. */
  searches?: number;
}

/** US dollars per million tokens. */
export type Rates = Omit<Usage, "searches">;

/** The rates for the longest prompts. `shorter` holds those for prompts of up to so many tokens, shortest first. */
export interface Price extends Rates {
  shorter?: (Rates & { upTo: number })[];
  /** US dollars for one web search. */
  search?: number;
}

export interface ModelInfo {
  /** `PROVIDER/NAME`. */
  id: string;
  provider: string;
  name: string;
  contextWindow?: number;
  maxOutput?: number;
  vision?: boolean;
  /** Absent when unknown; all zero for a local model. */
  price?: Price;
}

export interface Prefix {
  system: string;
  tools: ToolSpec[];
}

export interface ModelOptions {
  think?: ThinkLevel;
  maxTokens?: number;
  /** Makes the model call a tool: any, or the one named. */
  toolChoice?: "required" | { name: string };
  /** Lets the model use its provider's own web search. */
  webSearch?: boolean;
}

/** The next request of a conversation: the first `keep` messages of the last one, then `append`. */
export interface ConversationDelta {
  conversation: string;
  keep: number;
  append: Message[];
  /** Sent only when it has changed. */
  prefix?: Prefix;
}

export interface ModelReply {
  content: AssistantPart[];
  stop: "end" | "tool_use" | "length" | "refusal";
  usage?: Usage;
}

/** `usage` holds the totals so far, so that a stream that breaks is still billed. */
export type ModelEvent = { type: "text" | "thinking"; text: string } | { type: "usage"; usage: Usage };

/** What the kernel hands a provider plugin. */
export interface ProviderCall extends ConversationDelta, ModelOptions {
  model: ModelInfo;
  maxTokens: number;
  /** The `options` of the provider's manifest entry: vendor quirks as data. */
  options: Record<string, unknown>;
}

export interface ProviderInfo {
  name: string;
  title: string;
  keyName?: string;
  /** It has a key, or needs none. */
  ready: boolean;
  local: boolean;
  defaultModel?: string;
}

export interface ModelOperations {
  "model.call": {
    /** `publish` streams the reply to the session's front end instead of the caller. */
    args: ConversationDelta & ModelOptions & { model?: string; publish?: boolean };
    event: ModelEvent;
    result: ModelReply & { model: string };
  };
  "model.info": { args: { model?: string }; result: ModelInfo };
  "model.providers": { result: ProviderInfo[] };
  /** Asks the provider's server, and falls back to the catalogue. */
  "model.list": { args: { provider: string }; result: ModelInfo[] };
  /**
   * For a provider, during a call: a request to `path` under its base URL, to which the kernel adds the key.
   * A successful body arrives as events, and its last piece as `body`; any other arrives whole as `body`.
   */
  "model.send": {
    /** With `keep`, the body starts with that many bytes of the last one in this conversation. */
    args: { method?: "GET" | "POST"; path: string; headers?: Record<string, string>; body?: Uint8Array; keep?: number };
    event: string;
    result: { status: number; headers: Record<string, string>; body: string };
  };
}
