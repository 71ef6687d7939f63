import type { Message, Part } from "../model/contract.ts";
import type { HookAnswer, ToolInfo } from "../tools/contract.ts";

/** One line of a saved conversation. */
export type Entry =
  /** `origin` names the model and prompt prefix under which a reply's signed parts are valid. */
  | { type: "message"; message: Message; origin?: string }
  /** The first `upTo` messages are shown to the model as `summary`. */
  | { type: "summary"; upTo: number; summary: string }
  /** The first `upTo` messages are shown to the model without their bulky tool output, images or signed parts. */
  | { type: "trim"; upTo: number; what: "output" | "images" | "signed" }
  /** Deferred tools that are offered from here on. */
  | { type: "tools"; names: string[] };

/** What can change between two steps of a turn. */
export interface StepNews {
  /** What the person typed meanwhile. */
  steering: Part[];
  /** Changes whenever the person has typed, or the mode, the model or the tools may have changed. */
  revision: number;
}

export interface ConversationOperations {
  /** Everything that a request depends on, apart from the messages. */
  "conversation.setting": {
    /** With this, other deferred tools come with an empty schema: there may be hundreds. */
    args: { loaded?: string[] };
    result: {
      revision: number;
      model: string;
      contextWindow?: number;
      mode: string;
      cwd: string;
      platform: string;
      tools: ToolInfo[];
      /** `AGENTS.md` files, outermost first, and what hooks add. */
      instructions: { source: string; text: string }[];
    };
  };
  "conversation.load": { args: { from: number }; result: Entry[] };
  "conversation.append": { args: { entries: Entry[] }; result: StepNews };
  /** Passages of this project's saved sessions that hold every word, newest first. */
  "conversation.search": {
    args: { words: string[] };
    result: { session: string; updatedAt: string; role: string; excerpt: string }[];
  };
  /** Runs the `before_stop` hooks. */
  "conversation.finish": { args: { text: string }; result: HookAnswer & StepNews };
}
