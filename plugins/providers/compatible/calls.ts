import type { ToolSpec } from "../../sdk/index.ts";
import type { Draft, Reply } from "../../sdk/wire.ts";

export interface CallDelta {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | object | null } | null;
  /** Gemini's thought signature. */
  extra_content?: object;
}

/**
 * Sorts tool-call deltas into calls. Servers leave out the index or the id, give every call the same one,
 * repeat or split the name, and send arguments as an object.
 */
export class Calls {
  private readonly open: { index?: number; draft: Draft }[] = [];

  constructor(
    private readonly reply: Reply,
    private readonly tools: ToolSpec[],
  ) {}

  add(delta: CallDelta): void {
    const index = delta.index ?? undefined;
    const id = delta.id ?? "";
    const name = delta.function?.name ?? "";
    const given = delta.function?.arguments ?? "";
    const args = typeof given === "string" ? given : JSON.stringify(given);
    if (!id && !name && !args && !delta.extra_content) return;

    const candidates = this.open.filter((call) => index === undefined || call.index === index);
    let draft = (candidates.findLast((call) => id && call.draft.id === id) ?? candidates.at(-1))?.draft;
    // The whole call once more, as some servers end with.
    if (id && id === draft?.id && name === draft.name && args === draft.text && isWhole(args)) return;
    if (!draft || this.startsAnother(draft, id, name, args)) {
      draft = this.reply.open("tool_call", { name: "" });
      this.open.push({ index, draft });
    }
    draft.id ||= id;
    if (name !== draft.name) draft.name += name;
    if (delta.extra_content) draft.signed = { chat: { extra_content: delta.extra_content } };
    // A stand-in for the arguments to come.
    if (draft.text === "{}" && args.startsWith("{")) draft.text = "";
    this.reply.append(draft, args);
  }

  private startsAnother(last: Draft, id: string, name: string, args: string): boolean {
    if (!name || !last.name) return false;
    if (id && last.id && id !== last.id) return true;
    if (name === last.name) return args.startsWith("{") && last.text !== "{}" && isWhole(last.text);
    return last.text !== "" || !this.tools.some((tool) => tool.name.startsWith(last.name + name));
  }
}

function isWhole(args: string): boolean {
  if (!args.trimEnd().endsWith("}")) return false;
  try {
    JSON.parse(args);
    return true;
  } catch {
    return false;
  }
}
