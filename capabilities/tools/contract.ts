import type { ImagePart, Part } from "../model/contract.ts";

export interface ToolSpec {
  name: string;
  description: string;
  /** A JSON Schema for an object. */
  parameters: Record<string, unknown>;
}

export interface ToolInfo extends ToolSpec {
  plugin: string;
  /** It holds no capability that mutates, so it may run beside others. */
  readOnly: boolean;
  /** Left out of the prompt until found by search. */
  deferred: boolean;
}

/** What a tool returns. */
export interface ToolOutput {
  /** The tool's own words. Never text from a file, page, command or server. */
  message?: string;
  /** Anything from outside. It reaches the model framed as untrusted data. */
  data?: string;
  images?: ImagePart[];
  isError?: boolean;
  /** A unified diff for the front end. The model does not see it. */
  diff?: string;
}

/** What its caller gets. A refusal or a crash is a result too. */
export interface ToolResult {
  /** Redacted and framed, for the model. */
  content: Part[];
  /** The same text without the frame, for people and programs. */
  text: string;
  isError: boolean;
  /** For the agent: that of `StepNews`. */
  revision?: number;
}

export type HookCall =
  | { point: "context" }
  | { point: "before_tool"; name: string; args: Record<string, unknown> }
  | { point: "after_tool"; name: string; args: Record<string, unknown>; isError: boolean }
  | { point: "before_stop"; text: string };

/** `veto` stops a tool call, or sends a finished turn back to work. `context` is added for the model. */
export interface HookAnswer {
  veto?: string;
  context?: string;
}

export interface ToolOperations {
  /** The tools that the caller could use now, in a stable order. */
  "tools.list": { result: ToolInfo[] };
  "tools.call": { args: { name: string; args: Record<string, unknown>; id?: string }; result: ToolResult };
}
