import type { CommandInfo } from "../session/contract.ts";
import type { ToolOutput } from "../tools/contract.ts";

/** What a server says that it has. All of it is untrusted. */
export interface McpOffer {
  tools: unknown[];
  prompts: unknown[];
  instructions?: string;
  hasResources: boolean;
}

export interface McpServerInfo {
  name: string;
  /** The file that defines it. */
  source: string;
  /** Its command or URL. */
  target: string;
  /** Why it cannot be used as it stands. */
  problem?: string;
  /** Absent until it has been started. `off` says why the model does not get the tool. */
  tools?: { name: string; readOnly: boolean; off?: string }[];
}

/** The kernel's call to the plugin's `connect`, which returns once the kernel has the server's current offer. */
export interface McpConnect {
  session: string;
  server: string;
  isRemote: boolean;
  /** A connection made under another fingerprint is replaced, and so is a read-only one when `writes` is set. */
  fingerprint: string;
  writes: boolean;
  timeoutSeconds: number;
}

/** The kernel's call to the plugin's `request`. Its events are lines of progress. */
export type McpRequest = { session: string; server: string } & (
  | { kind: "tool"; name: string; args: Record<string, unknown> }
  | { kind: "resources"; uri?: string }
  | { kind: "prompt"; name: string; args: Record<string, string> }
);

export interface McpOperations {
  "mcp.list": { result: McpServerInfo[] };
  /** Has the launch approved, starts the server, and asks about whatever has changed in its tools. */
  "mcp.start": { args: { server: string } };
  /** `name` is `mcp__SERVER__TOOL`. */
  "mcp.call": { args: { name: string; args: Record<string, unknown> }; event: string; result: ToolOutput };
  /** The servers' prompts, as slash commands. */
  "mcp.prompts": { result: Omit<CommandInfo, "plugin">[] };
  "mcp.prompt": { args: { name: string; input: string }; result: string };

  // The rest carry the protocol itself, and only the bundled plugin may use them.
  /** Runs an approved server until it exits. */
  "mcp.run": {
    args: { server: string; writes: boolean };
    event: { type: "started" } | { type: "stdout"; bytes: Uint8Array };
    result: { exitCode?: number; stderr: string };
  };
  "mcp.write": { args: { server: string; bytes: Uint8Array } };
  /** One request to an approved server's URL. The kernel adds its credentials. */
  "mcp.fetch": {
    args: { server: string; method: string; headers: Record<string, string>; body?: string };
    event: { type: "head"; status: number; headers: Record<string, string> } | { type: "text"; text: string };
  };
  "mcp.offer": { args: { server: string; offer: McpOffer } };
}
