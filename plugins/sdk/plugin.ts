import type {
  CommandOutput,
  HookAnswer,
  HookCall,
  Launch,
  Plugin,
  ProviderCall,
  ToolOutput,
} from "../../capabilities/contract.ts";
import { type Context, contextOf, fail } from "./kernel.ts";
import { type Provider, serveProvider } from "./provider.ts";

type Answer<T> = T | Promise<T>;

/** `conversation` tells callers apart, for state such as which files one has read. Events are live output. */
export type ToolContext = Context<string> & { conversation: string };

/** The kernel has checked the arguments against the manifest's schema. A string is short for `{ data }`. */
// biome-ignore lint/suspicious/noExplicitAny: each tool names the type that its own schema describes
export type Tool<Args = any> = (args: Args, context: ToolContext) => Answer<ToolOutput | string>;

/** One handler for each thing that the manifest declares. */
export interface PluginDefinition {
  tools?: Record<string, Tool>;
  provider?: Provider;
  commands?: Record<string, (input: string, context: Context) => Answer<CommandOutput>>;
  hook?(call: HookCall, context: Context): Answer<HookAnswer | undefined>;
  /** Runs until the person quits, and returns the exit code. */
  frontend?(launch: Launch, context: Context): Promise<number>;
  /** Whatever else the kernel calls by name, such as an agent's `turn`. */
  methods?: Record<string, (args: never, context: Context<never>) => unknown>;
}

export function definePlugin(definition: PluginDefinition): Plugin {
  const { tools, provider, commands, hook, frontend, methods } = definition;
  const handlers: PluginDefinition["methods"] = {
    async tool({ name, args, conversation }: { name: string; args: unknown; conversation: string }, context) {
      const output = await pick(tools, name, "tool")(args, Object.assign(context, { conversation }) as ToolContext);
      return typeof output === "string" ? { data: output } : output;
    },
    command: ({ name, input }: { name: string; input: string }, context) =>
      pick(commands, name, "command")(input, context),
    ...(hook && { hook: async (call: HookCall, context: Context) => (await hook(call, context)) ?? {} }),
    ...(frontend && { frontend }),
    ...(provider && {
      model: serveProvider(provider) as (call: ProviderCall, context: Context) => unknown,
      models: (options: Record<string, unknown>, context: Context) => provider.list?.(options, context) ?? [],
    }),
    ...methods,
  };
  return {
    handle: async (method, args, link) => pick(handlers, method, "role")(args as never, contextOf(link)),
  };
}

function pick<T>(table: Record<string, T> | undefined, name: string, kind: string): T {
  const handler = table && Object.hasOwn(table, name) ? table[name] : undefined;
  return handler ?? fail("failed", `The plugin's code has no ${kind} "${name}". Add it, or correct the manifest.`);
}
