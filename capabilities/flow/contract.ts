import type { HttpArgs } from "../network/contract.ts";

export type JsonSchema = Record<string, unknown> | boolean;

/** `at` is the way to a value in the flow file, such as `["nodes", "fetch", "url"]`. */
export interface FlowProblem {
  at: string[];
  message: string;
}

/** `lines` holds the line of each value, by its `at` joined with slashes. */
export type ParsedFlow = { document: unknown; lines: Record<string, number> } | { line: number; problem: string };

/** One `${{ … }}` in a flow file. */
export interface FlowReference {
  at: string[];
  /** Such as `["nodes", "fetch", "body", "0"]`. */
  path: string[];
  /** It is all that a `map` holds. */
  isMapped: boolean;
}

export interface GraphNode {
  id: string;
  needs: string[];
  maps: boolean;
  hasCondition: boolean;
  output?: JsonSchema;
}

/** All that the engine knows of a flow. It never holds a node's authority. */
export interface FlowGraph {
  nodes: GraphNode[];
  parallel: number;
  inputs: Record<string, JsonSchema>;
  references: FlowReference[];
}

/** The engine chooses when a node runs. What it does, and with which values, follows from the approved plan. */
export interface FlowOperations {
  /** Judges a node's condition and counts its list. A node that is skipped has finished. */
  "flow.enter": { args: { node: string }; result: { skipped: boolean; items: number } };
  /** One attempt at a node, or at one item of its list. `again` means that it failed and has a retry left. */
  "flow.step": { args: { node: string; item?: number }; result: { again: boolean } };
  /** Finishes a node whose items have all finished. */
  "flow.gather": { args: { node: string } };
}

export type FlowFormat = "text" | "json";

/** What the kernel hands each operator of the operators plugin, with every reference filled in. */
export interface OperatorCalls {
  read: { path: string; shown: string; format?: FlowFormat };
  write: { path: string; shown: string; text: string };
  glob: { pattern: string; root: string; cwd: string };
  http: { request: HttpArgs & { maxBytes: number }; format?: FlowFormat };
  tool: { name: string; args: Record<string, unknown>; format?: FlowFormat };
  model: { label: string; system: string; prompt: string; output?: JsonSchema; maxTokens: number };
  agent: { name: string; prompt: string; output?: JsonSchema };
}

/** JSON crosses as text, so that no nesting can break the channel. `subject` names it in an error. */
export interface OperatorOutput {
  text: string;
  format?: FlowFormat;
  subject?: string;
}
