import * as z from "zod/mini";
import { HOOK_POINTS, MODES } from "./names.ts";
import { capabilitySchema, list, scopeSchema, text } from "./scope.ts";

const name = z.string().check(z.regex(/^[a-z][a-z0-9-]{0,39}$/, "use lower-case letters, digits and dashes"));
const variable = z.string().check(z.regex(/^[A-Z][A-Z0-9_]{0,79}$/, "use capitals, digits and underscores"));
const object = z.record(z.string(), z.unknown());

/** How the kernel adds a secret to a request: the header's value is `prefix` and then the secret. */
const credential = { name: variable, header: text(80), prefix: z.optional(text(40)) };

const tool = z.strictObject({
  name: z.string().check(z.regex(/^[a-zA-Z][a-zA-Z0-9_-]{0,63}$/, "use up to 64 letters, digits, _ and -")),
  description: text(2000),
  parameters: object,
  /** The plugin's capabilities that this tool's token carries; all of them by default. */
  needs: list(capabilitySchema),
  deferred: z.optional(z.boolean()),
  /** Offered only in these modes. */
  modes: list(z.enum(MODES)),
});

const provider = z.strictObject({
  name,
  title: z.optional(text(80)),
  baseUrl: z.optional(text(300)),
  /** The shell variable that overrides `baseUrl`. */
  baseUrlVariable: z.optional(variable),
  key: z.optional(z.strictObject({ ...credential, optional: z.optional(z.boolean()) })),
  defaultModel: z.optional(text(200)),
  options: z.optional(object),
});

export const manifestSchema = z.strictObject({
  $schema: z.optional(text(500)),
  format: z.literal(1),
  name,
  version: text(40),
  description: text(300),
  /** The module whose default export is the plugin: relative to the manifest, or for a bundled one to `plugins/`. */
  entry: text(300),
  capabilities: z.partialRecord(capabilitySchema, scopeSchema),
  secrets: list(z.strictObject({ ...credential, origin: text(300) })),
  tools: list(tool),
  providers: list(provider),
  commands: list(z.strictObject({ name, description: text(300) })),
  /** It has more commands than these, and lists them when asked. */
  findsCommands: z.optional(z.boolean()),
  hooks: list(z.enum(HOOK_POINTS)),
  /**
   * Its hooks run, and it is asked for commands, only where one of these exists: a path in the project, `~/PATH` in mwk's home folder,
   * `:settings` for its own in a config, `:storage` for data that it has stored, or `:started` once it is running.
   */
  activation: list(text(200)),
  frontend: z.optional(z.boolean()),
  /** It runs turns. */
  agent: z.optional(z.boolean()),
  /** Start it while the model first thinks, rather than on first use. */
  warm: z.optional(z.boolean()),
  /** For a bundled plugin: it runs in a sandboxed process, as every installed one does, and not in a thread. */
  isolated: z.optional(z.boolean()),
  limits: z.optional(
    z.strictObject({
      memoryMb: z.optional(z.int().check(z.gte(16), z.lte(4096))),
      /** How long it may hold a call while neither answering nor waiting on the kernel. */
      stallSeconds: z.optional(z.number().check(z.gte(1), z.lte(3600))),
    }),
  ),
});

export type Manifest = z.infer<typeof manifestSchema>;
export type ToolManifest = z.infer<typeof tool>;
export type ProviderManifest = z.infer<typeof provider>;
