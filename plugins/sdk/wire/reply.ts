import type { AssistantPart, ModelEvent, ModelReply, ToolCall, Usage } from "../../../capabilities/contract.ts";
import type { ModelRequest } from "../provider.ts";

const MAX_ID_LENGTH = 100;

/** A part while it streams. A call's `text` is its arguments. */
export interface Draft {
  type: AssistantPart["type"];
  text: string;
  id?: string;
  name?: string;
  signed?: unknown;
}

/** For vendors whose input count includes the cached tokens. */
export function inclusiveUsage(prompt: number, output: number, cacheRead = 0, cacheWrite = 0): Usage {
  return { input: Math.max(0, prompt - cacheRead - cacheWrite), output, cacheRead, cacheWrite };
}

/** Collects one streamed reply, and the events that announce it. */
export class Reply {
  readonly drafts: Draft[] = [];
  /** Set once the server has said that the reply is whole. */
  stop?: ModelReply["stop"];
  /** An error object that the stream carried. */
  failure?: unknown;
  /** Why `finish` gave nothing. */
  problem = "The stream ended before the reply was complete";
  private usage?: Usage;
  private readonly sources = new Map<string, string>();
  private pending: ModelEvent[] = [];

  constructor(private readonly request: ModelRequest) {}

  open(type: Draft["type"], fields?: Partial<Draft>): Draft {
    const draft = { type, text: "", ...fields };
    this.drafts.push(draft);
    if (type === "tool_call") this.alive();
    return draft;
  }

  /** The last part if it is of this type and not yet signed, else a new one. */
  continued(type: "text" | "thinking"): Draft {
    const last = this.drafts.at(-1);
    return last?.type === type && !last.signed ? last : this.open(type);
  }

  append(draft: Draft, text: string): void {
    if (!text) return;
    draft.text += text;
    const last = this.pending.at(-1);
    if (draft.type === "tool_call") this.alive();
    else if (last?.type === draft.type) last.text += text;
    else this.pending.push({ type: draft.type, text });
  }

  /** Tells the kernel's stall timer of content that is not shown. */
  alive(): void {
    if (this.pending.length === 0) this.pending.push({ type: "text", text: "" });
  }

  count(usage: Usage): void {
    // Servers that do not count send zeros, and no real request has no input.
    if (!(usage.input + usage.cacheRead + usage.cacheWrite > 0)) return;
    if (JSON.stringify(usage) === JSON.stringify(this.usage)) return;
    this.usage = usage;
    this.pending.push({ type: "usage", usage });
  }

  cite(url: string | undefined, title?: string | null): void {
    if (url) this.sources.set(url, title ?? "");
  }

  end(): void {
    this.stop ??= "end";
  }

  takeEvents(): ModelEvent[] {
    const events = this.pending;
    this.pending = [];
    return events;
  }

  finish(): ModelReply | undefined {
    if (!this.stop) return undefined;
    if (this.sources.size > 0) {
      const lines = [...this.sources].map(([url, title]) => `- ${`${title} ${url}`.trim()}`);
      this.append(this.continued("text"), `\n\nSources:\n${lines.join("\n")}`);
    }
    const calls = this.drafts.some(({ type }) => type === "tool_call");
    if (this.stop === "tool_use" && !calls) {
      this.problem = "The reply announced a tool call and held none";
      return undefined;
    }
    const ids = new Set<string>();
    if (calls) for (const message of this.request.messages) if (message.role === "tool") ids.add(message.id);
    const content = this.drafts.flatMap((draft): AssistantPart[] => {
      const { type, text, signed } = draft;
      const carried = signed === undefined ? {} : { signed };
      if (type === "tool_call") return [{ ...this.call(draft, ids), ...carried }];
      return text || signed ? [{ type, text, ...carried }] : [];
    });
    const stop = calls && this.stop === "end" ? "tool_use" : this.stop;
    return { content, stop, ...(this.usage && { usage: this.usage }) };
  }

  private call({ id: given, name, text }: Draft, ids: Set<string>): ToolCall {
    let id = given;
    while (!id || id.length > MAX_ID_LENGTH || ids.has(id)) id = `call_${Math.random().toString(36).slice(2)}`;
    ids.add(id);
    const call = { type: "tool_call", id, name: name || "unnamed", args: {} } as const;
    // Arguments that were cut off can still parse: an empty string does.
    if (this.stop === "length") return { ...call, malformed: "the reply reached the output limit and was cut off" };
    if (this.stop === "refusal") return { ...call, malformed: "the provider stopped the reply" };
    try {
      const args = (text.trim() ? JSON.parse(text) : null) ?? {};
      if (typeof args === "object" && !Array.isArray(args)) return { ...call, args };
      return { ...call, malformed: "the arguments are JSON, but not an object" };
    } catch (error) {
      return { ...call, malformed: `the arguments are not JSON: ${(error as Error).message}` };
    }
  }
}
