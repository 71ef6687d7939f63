import * as z from "zod/mini";
import { MODES, THINK_LEVELS } from "./names.ts";

const { optional } = z;
const amount = z.number().check(z.nonnegative());
const strings = optional(z.array(z.string()));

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
  format: optional(z.literal(1)),
  mode: optional(z.enum(MODES)),
  budget: optional(limitsSchema),
  forbid: optional(z.strictObject({ path: strings, command: strings, "mcp-tool": strings })),
  /** Each plugin's own settings, by its name. */
  plugins: optional(z.record(z.string(), z.unknown())),
};

/** `.mindweave/config.json`: it can only tighten. What a plugin's settings would run, the plugin has approved first. */
export const projectConfigSchema = z.strictObject(shared);
export type ProjectConfig = z.infer<typeof projectConfigSchema>;

const model = z.strictObject({
  context_window: optional(amount),
  max_output: optional(amount),
  vision: optional(z.boolean()),
  price: optional(
    z.strictObject({ input: amount, output: amount, cache_read: optional(amount), cache_write: optional(amount) }),
  ),
});

/** `config.json` in the home folder. */
export const userConfigSchema = z.strictObject({
  ...shared,
  model: optional(z.string()),
  think: optional(z.enum(THINK_LEVELS)),
  ui: optional(z.string()),
  providers: optional(z.record(z.string(), z.strictObject({ base_url: z.string() }))),
  models: optional(z.record(z.string(), model)),
  /** How long a model's stream may carry no content. */
  stall_seconds: optional(amount),
  /** Plugins, servers and operators that may run where there is no sandbox: by name, or `true` for all. */
  allow_unsandboxed: optional(z.union([z.boolean(), z.array(z.string())])),
  /** Hosts, and ports of this machine, that the shell reaches unasked in every project. */
  hosts: strings,
  /** By host, the vault's secret that the proxy adds for a private registry. */
  registries: optional(z.record(z.string(), z.strictObject({ secret: z.string(), prefix: optional(z.string()) }))),
  /** More for the shell's sandbox: folders that it may read, and variables that it keeps. */
  sandbox: optional(z.strictObject({ read: strings, env: strings })),
});
export type UserConfig = z.infer<typeof userConfigSchema>;
