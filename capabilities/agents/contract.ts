import type { Ceiling } from "../policy/contract.ts";

export interface AgentOperations {
  /**
   * Runs a turn in a conversation of its own, under `ceiling` and with a `share` (by default half) of what is left
   * of the caller's budget. It can start no sub-agent itself.
   */
  "agents.run": {
    args: { name: string; prompt: string; model?: string; ceiling?: Ceiling; share?: number };
    result: { text: string };
  };
}
