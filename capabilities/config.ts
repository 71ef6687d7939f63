import * as z from "zod/mini";
import { MODES, THINK_LEVELS } from "./names.ts";

const amount = z.number().check(z.nonnegative());
const strings = z.optional(z.array(z.string()));

export const limitsSchema = z.partial(
  z.strictObject({
    usd: amount,
    tokens: amount,
    steps: amount,
    seconds: amount,
    bytes_written: amount,
    files_changed: amount,
  }),
);
export type Limits = z.infer<typeof limitsSchema>;

const shared = {
  format: z.optional(z.literal(1)),
  mode: z.optional(z.enum(MODES)),
  budget: z.optional(limitsSchema),
  forbid: z.optional(z.strictObject({ path: strings, command: strings, "mcp-tool": strings })),
  /** Each plugin's own settings, by its name. */
  plugins: z.optional(z.record(z.string(), z.unknown())),
};

/** `.mindweave/config.json`: it can only tighten. What a plugin's settings would run, the plugin has approved first. */
export const projectConfigSchema = z.strictObject(shared);
export type ProjectConfig = z.infer<typeof projectConfigSchema>;

const model = z.strictObject({
  context_window: z.optional(amount),
  max_output: z.optional(amount),
  vision: z.optional(z.boolean()),
  price: z.optional(
    z.strictObject({ input: amount, output: amount, cache_read: z.optional(amount), cache_write: z.optional(amount) }),
  ),
});

/** `config.json` in the home folder. */
export const userConfigSchema = z.strictObject({
  ...shared,
  model: z.optional(z.string()),
  think: z.optional(z.enum(THINK_LEVELS)),
  ui: z.optional(z.string()),
  providers: z.optional(z.record(z.string(), z.strictObject({ base_url: z.string() }))),
  models: z.optional(z.record(z.string(), model)),
  /** How long a model's stream may carry no content. */
  stall_seconds: z.optional(amount),
  /** Plugins, servers and operators that may run where there is no sandbox: by name, or `true` for all. */
  allow_unsandboxed: z.optional(z.union([z.boolean(), z.array(z.string())])),
  /** Hosts, and ports of this machine, that the shell reaches unasked in every project. */
  hosts: strings,
  /** By host, the vault's secret that the proxy adds for a private registry. */
  registries: z.optional(z.record(z.string(), z.strictObject({ secret: z.string(), prefix: z.optional(z.string()) }))),
  /** More for the shell's sandbox: folders that it may read, and variables that it keeps. */
  sandbox: z.optional(z.strictObject({ read: strings, env: strings })),
});
export type UserConfig = z.infer<typeof userConfigSchema>;
