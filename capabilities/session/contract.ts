import type { Failure } from "../../sandbox/errors.ts";
import type { Entry } from "../conversation/contract.ts";
import type { Part, Usage } from "../model/contract.ts";
import type { Mode, ThinkLevel } from "../names.ts";

export interface SessionInfo {
  id: string;
  project: string;
  cwd: string;
  mode: Mode;
  /** Absent until a key or a model has been given. */
  model?: string;
  think?: ThinkLevel;
  /** Why there is no sandbox. Absent when there is one. */
  noSandbox?: string;
  busy: boolean;
}

export interface SessionSummary {
  id: string;
  /** The start of the first prompt. */
  title: string;
  updatedAt: string;
  /** Another process has it open. */
  inUse: boolean;
}

export interface Spend {
  usd: number;
  /** Calls whose cost is unknown, and so missing from `usd`. */
  unpricedCalls: number;
  tokens: number;
  steps: number;
}

export interface TurnResult {
  stop: "done" | "interrupted" | "error";
  /** The last answer. */
  text: string;
  error?: Failure;
  /** What a process that ran only this turn should exit with. */
  exitCode: number;
}

export interface Todo {
  text: string;
  status: "pending" | "active" | "done";
}

/** What a plugin may show the person. */
export type Report =
  | { type: "notice"; level: "info" | "warning"; text: string }
  /** The reply streamed so far is void, and will be asked for again. */
  | { type: "retry"; attempt: number; delayMs: number; reason: string }
  | { type: "todos"; items: Todo[] };

/** `agent` names the sub-agent that an event comes from. Text is redacted, but not escaped for a terminal. */
export type SessionEvent = { agent?: string } & (
  | Report
  | { type: "session"; session: SessionInfo }
  | { type: "turn_start"; prompt: string }
  | { type: "text" | "thinking"; text: string }
  /** Ends a model call. `context` is the tokens it held; `total` covers the run. */
  | { type: "usage"; usage?: Usage; usd?: number; context?: number; contextWindow?: number; total: Spend }
  | { type: "tool_start"; id: string; name: string; args: Record<string, unknown> }
  | { type: "tool_output"; id: string; text: string }
  | { type: "tool_end"; id: string; name: string; text: string; isError: boolean; diff?: string }
  /** An approval that nobody answered here: `mwk approve HASH` can. */
  | { type: "approval_pending"; hash: string; summary: string; waiting: boolean }
  | ({ type: "turn_end" } & TurnResult)
);

/** A plugin's question. It is never an approval, and its answer grants nothing. */
export interface Question {
  id: string;
  /** The plugin that asks. */
  from: string;
  text: string;
  options?: string[];
}

export interface CommandInfo {
  name: string;
  description: string;
  plugin: string;
}

/** `text` is shown to the person; the front end sends `prompt` as the next turn. */
export interface CommandOutput {
  text?: string;
  prompt?: string;
}

/** What the kernel hands the front end that the person launched. */
export interface Launch {
  /** A first turn is already running; its events wait in `session.events`. */
  prompted: boolean;
  json: boolean;
  /** The daemon holds the session, and it goes on after the front end has returned. */
  hosted?: boolean;
  version: string;
}

/** A token belongs to one session, and each of these acts on the caller's. */
export interface SessionOperations {
  "session.info": { result: SessionInfo };
  /** Starts, resumes or forks a session, and returns a token for it. It fails if `cwd` is in another project. */
  "session.open": {
    args: { resume?: string; fork?: string; cwd?: string };
    result: { token: string; session: SessionInfo };
  };
  "session.close": object;
  /** Has `mwk demo` run once the front end has returned. It needs `approve`. */
  "session.demo": object;
  /** Newest first. */
  "session.list": { args: { limit?: number }; result: SessionSummary[] };
  /** The last `limit` entries. */
  "session.history": { args: { limit?: number }; result: Entry[] };
  /** Batches of events, from the first that no listener has had, until the session closes. */
  "session.events": { args: { only?: SessionEvent["type"][] }; event: SessionEvent[] };
  /** Runs one turn. */
  "session.prompt": { args: { content: Part[] }; result: TurnResult };
  /** Adds to the running turn before its next step. False when it is too late: send a prompt instead. */
  "session.steer": { args: { content: Part[] }; result: boolean };
  "session.interrupt": object;
  /** A looser mode needs the `approve` capability. The model is remembered for the project. */
  "session.set": { args: { mode?: Mode; model?: string; think?: ThinkLevel }; result: SessionInfo };
  "session.commands": { result: CommandInfo[] };
  "session.command": { args: { name: string; input: string }; result: CommandOutput };
  /** While this call is open, its caller shows plugins' questions. */
  "session.questions": { event: { type: "question"; question: Question } | { type: "closed"; id: string } };
  "session.reply": { args: { id: string; answer?: string } };
  /** For any plugin with `person`. No answer means that the person declined, or is not there. */
  "session.ask": { args: { text: string; options?: string[] }; result: { answer?: string } };
  "session.report": { args: Report };
  /** Shows the person a plan. A yes takes the session from `architect` to `auto`. */
  "session.propose": { args: { plan: string } };
}
