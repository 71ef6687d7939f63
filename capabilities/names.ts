/** Every kind of authority. `words` is what a person reads before granting it. */
export const CAPABILITIES = {
  "files.read": { mutates: false, words: "read and search files" },
  "files.write": { mutates: true, words: "create and change files" },
  commands: { mutates: true, words: "run commands in the sandbox" },
  "commands.read": { mutates: false, words: "run commands in a sandbox where the project is read-only" },
  servers: { mutates: false, words: "start helper programs, each in a sandbox of its own" },
  network: { mutates: false, words: "make network requests" },
  mcp: { mutates: false, words: "use the MCP servers that you have approved" },
  flow: { mutates: false, words: "run the operators of a flow that you have approved" },
  sources: { mutates: false, words: "read pages through your logged-in browser profile" },
  storage: { mutates: false, words: "keep its own data" },
  model: { mutates: false, words: "call the model at your cost" },
  provider: { mutates: false, words: "receive whole conversations and send them to its own endpoint" },
  tools: { mutates: false, words: "call other plugins' tools" },
  conversation: { mutates: false, words: "read and extend the conversation" },
  history: { mutates: false, words: "search this project's earlier sessions" },
  agents: { mutates: false, words: "start sub-agents at your cost" },
  person: { mutates: false, words: "show you notices and ask you questions" },
  lease: { mutates: false, words: "keep working between calls" },
  session: { mutates: false, words: "drive sessions: send prompts and see everything in them" },
  terminal: { mutates: false, words: "read from and write to your terminal" },
  approve: { mutates: false, words: "answer approvals and change policy, which is FULL AUTHORITY" },
} as const satisfies Record<string, { mutates: boolean; words: string }>;
export type CapabilityName = keyof typeof CAPABILITIES;

/** From loosest to strictest. */
export const MODES = ["auto", "sentinel", "architect"] as const;
export type Mode = (typeof MODES)[number];

export const THINK_LEVELS = ["off", "low", "medium", "high"] as const;
export type ThinkLevel = (typeof THINK_LEVELS)[number];

export const BAN_KINDS = ["path", "command", "mcp-tool"] as const;
export type BanKind = (typeof BAN_KINDS)[number];

export const HOOK_POINTS = ["context", "before_tool", "after_tool", "before_stop"] as const;
export type HookPoint = (typeof HOOK_POINTS)[number];
