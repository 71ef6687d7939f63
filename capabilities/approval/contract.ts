/** How long a yes lasts. */
export type Reach = "once" | "session" | "project" | "everywhere";

/** Made by the kernel from the facts of a call, with no word of the model's taken on trust. Not escaped. */
export interface ApprovalRequest {
  /** SHA-256 over the canonical form of `facts`. */
  hash: string;
  facts: { project: string; plugin: string; action: string; effect: unknown };
  session: string;
  /** The sub-agent and the tool call on whose behalf the plugin asks. */
  agent?: string;
  toolCall?: string;
  /** One line: what will happen. */
  summary: string;
  /** Why the guard asks, and what is given up. */
  reason: string;
  /** Unlike the rest, a command or a diff is not redacted: a placeholder would hide what is being approved. */
  detail?: Detail;
  /** The answers on offer besides no. */
  reaches: Reach[];
}

export interface Detail {
  kind: "diff" | "command" | "text";
  text: string;
}

export type ApprovalAnswer = { allow: true; reach: Reach } | { allow: false; reason?: string };

export interface ApprovalOperations {
  /** While this call is open, its caller is the trust surface. */
  "approval.listen": { event: { type: "request"; request: ApprovalRequest } | { type: "closed"; hash: string } };
  "approval.answer": { args: { hash: string; answer: ApprovalAnswer } };
}
