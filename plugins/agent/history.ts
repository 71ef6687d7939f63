import type { Entry, Message, Part, ToolCall, ToolMessage } from "../sdk/index.ts";

/** Output shorter than this is not worth removing. */
const BULKY_CHARACTERS = 600;
const UNKNOWN_OUTCOME =
  "mwk stopped before this call's result was saved. It may or may not have run: check before repeating it.";

interface Saved {
  message: Message;
  origin?: string;
  /** What the model was last shown for it. Unchanged messages keep their identity, so only deltas are sent. */
  shown?: Message[];
}

export const say = (text: string): Part => ({ type: "text", text });

export const callsOf = (message: Pick<Message, "content">): ToolCall[] =>
  (message.content as { type: string }[]).filter((part): part is ToolCall => part.type === "tool_call");

export const textOf = (message: Pick<Message, "content">): string =>
  (message.content as { type: string; text?: string }[])
    .flatMap((part) => (part.type === "text" ? part.text : []))
    .join("\n");

export const resultFor = ({ id, name }: ToolCall, text: string, isError = true): ToolMessage => ({
  role: "tool",
  id,
  name,
  content: [say(text)],
  isError,
});

/** Everything that was said, and the view of it that a provider will accept, whatever was lost on the way. */
export class History {
  readonly saved: Saved[] = [];
  readonly loadedTools = new Set<string>();
  readonly callIds = new Set<string>();
  /** How many entries it holds. */
  length = 0;
  /** Grows whenever earlier messages start to look different. */
  epoch = 0;
  summary?: { upTo: number; message: Message };
  readonly trimmed = { output: 0, images: 0, signed: 0 };
  private shownFor?: string;

  add(entry: Entry): void {
    this.length++;
    if (entry.type === "message") {
      this.saved.push({ message: entry.message, origin: entry.origin });
      for (const { id } of callsOf(entry.message)) this.callIds.add(id);
    } else if (entry.type === "tools") for (const name of entry.names) this.loadedTools.add(name);
    else {
      this.epoch++;
      if (entry.type === "trim") this.trimmed[entry.what] = entry.upTo;
      else this.summary = { upTo: entry.upTo, message: { role: "user", content: [say(entry.summary)] } };
    }
  }

  /** The messages before `end`, with exactly one result after each call. `origin` says whose signed parts still hold. */
  view(origin: string, end = this.saved.length): Message[] {
    if (origin !== this.shownFor) for (const saved of this.saved) saved.shown = undefined;
    this.shownFor = origin;
    const messages = this.summary ? [this.summary.message] : [];
    for (let index = this.summary?.upTo ?? 0; index < end; index++) {
      const saved = this.saved[index] as Saved;
      saved.shown ??= this.show(index, origin);
      messages.push(...saved.shown);
    }
    if (messages[0]?.role === "assistant") messages.unshift(LOST_START);
    return messages;
  }

  private show(index: number, origin: string): Message[] {
    const { message, origin: signedFor } = this.saved[index] as Saved;
    if (message.role === "user") return [{ ...message, content: this.showParts(index, message) }];
    // A result is shown with its call, and not at all without one.
    if (message.role === "tool") return [];
    const content =
      signedFor === origin
        ? message.content
        : message.content.flatMap(({ signed, ...part }) => (part.type === "thinking" ? [] : part));
    if (!content.some((part) => part.type === "tool_call" || (part.type === "text" && part.text.trim()))) return [];
    const results = new Map<string, ToolMessage>();
    for (let next = index + 1; this.saved[next]?.message.role === "tool"; next++) {
      const result = this.saved[next]?.message as ToolMessage;
      results.set(result.id, { ...result, content: this.showParts(next, result) });
    }
    const answers = callsOf(message).map((call) => results.get(call.id) ?? resultFor(call, UNKNOWN_OUTCOME));
    return [{ role: "assistant", content: wellFormed(content) }, ...answers];
  }

  private showParts(index: number, { role, content }: { role: string; content: Part[] }): Part[] {
    const isOld = role === "tool" && index < this.trimmed.output;
    return wellFormed(content).map((part) => {
      if (part.type === "text")
        return isOld && part.text.length > BULKY_CHARACTERS ? say("[Old output removed to save room.]") : part;
      if (index < this.trimmed.images)
        return say("[An image was here. The provider rejected it, so it has been removed.]");
      return isOld ? say("[Old image removed to save room.]") : part;
    });
  }
}

const LOST_START: Message = { role: "user", content: [say("[The start of this conversation is missing.]")] };

/** A session that was saved with half a character must still resume. Signed parts stay as they are. */
function wellFormed<T extends { type: string; text?: string; signed?: unknown }>(parts: T[]): T[] {
  return parts.map((part) =>
    part.signed || (part.text?.isWellFormed() ?? true) ? part : { ...part, text: part.text?.toWellFormed() },
  );
}
