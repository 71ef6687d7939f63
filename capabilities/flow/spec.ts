// What a flow file may say.
import * as z from "zod/mini";
import { limitsSchema } from "../config.ts";
import { parseEntry } from "../network/hosts.ts";

const name = z.string().check(z.regex(/^[A-Za-z][\w-]{0,63}$/, "use a letter, then letters, digits, _ or -"));
const text = z.string().check(z.minLength(1));
const whole = (min: number, max: number) => z.int().check(z.gte(min), z.lte(max));
const jsonSchema = z.union([z.record(z.string(), z.json()), z.boolean()], "expected a JSON Schema");
const values = z.optional(z.record(z.string(), z.json()));
const reference = z.string().check(z.regex(/^\$\{\{[^}]*\}\}$/, "expected one reference and nothing else"));
const modelId = z.string().check(z.regex(/^[^/\s]+\/[^\s{]+$/, "write it as PROVIDER/ID"));

const isOrigin = (entry: string) => /^(https?:\/\/)?[^/\s]+\/?$/i.test(entry) && parseEntry(entry) !== undefined;
const origin = z.pipe(
  z.string().check(z.refine(isOrigin, "write it as HOST, *.HOST or http://HOST:PORT")),
  z.transform((entry) =>
    entry
      .toLowerCase()
      .replace(/^(?!https?:)/, "https://")
      .replace(/\/$/, ""),
  ),
);
const domains = z.optional(z.array(origin));
const paths = z.optional(z.array(text));
const format = z.optional(z.enum(["text", "json"]));

const common = {
  needs: z.optional(z.array(name)),
  map: z.optional(z.union([reference, z.array(z.json())], "expected a list, or one reference to a list")),
  when: z.optional(reference),
  output: z.optional(jsonSchema),
  timeout: z._default(z.number().check(z.gt(0), z.lte(86_400)), 600),
  retries: z._default(whole(0, 10), 0),
  optional: z.optional(z.boolean()),
};

const operator = <Use extends string, Shape extends z.core.$ZodLooseShape>(use: Use, shape: Shape) =>
  z.strictObject({ use: z.literal(use), ...shape, ...common });

const operators = [
  operator("read", { path: text, paths, format }),
  operator("write", { path: text, paths, content: z.json() }),
  operator("glob", { pattern: text }),
  operator("http", {
    url: text,
    method: z._default(z.enum(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]), "GET"),
    headers: z.optional(z.record(z.string(), z.string())),
    body: z.optional(z.json()),
    secret: z.optional(z.string()),
    domains,
    format,
  }),
  operator("tool", { tool: text, with: values, domains, format }),
  operator("code", {
    script: z.optional(text),
    run: z.optional(text),
    interpreter: z.optional(
      z.union([text, z.array(text).check(z.minLength(1))], "expected a program, or a list of words"),
    ),
    files: paths,
    with: values,
    project: z._default(z.enum(["none", "read", "write"]), "none"),
    domains,
    format,
    deterministic: z.optional(z.boolean()),
  }),
  operator("model", {
    model: z.optional(modelId),
    system: z.optional(text),
    prompt: text,
    max_tokens: z._default(whole(1, 1_000_000), 4096),
    deterministic: z.optional(z.boolean()),
  }),
  operator("agent", {
    model: z.optional(modelId),
    prompt: text,
    tools: z._default(z.array(text), ["read", "grep", "glob"]),
    paths,
    domains,
  }),
] as const;

const secret = z.strictObject({
  origin: origin.check(z.refine((entry) => !entry.includes("*"), "name one host")),
  header: z._default(text, "authorization"),
  prefix: z.optional(z.string()),
});

export const flowSchema = z.strictObject({
  format: z.optional(z.literal(1, "this mwk reads format 1: upgrade it")),
  name: z.string().check(z.regex(/^[a-z][a-z0-9-]{0,39}$/, "use lower-case letters, digits and dashes")),
  description: z._default(z.string().check(z.maxLength(1000)), ""),
  inputs: z._default(z.record(name, jsonSchema), {}),
  model: z.optional(modelId),
  domains,
  // The prefix keeps a flow from naming a provider's key, or a plugin's.
  secrets: z._default(z.record(z.string().check(z.regex(/^FLOW_[A-Z\d_]+$/, "start its name with FLOW_")), secret), {}),
  budget: z.optional(limitsSchema),
  parallel: z._default(whole(1, 32), 4),
  nodes: z.record(
    name,
    z.discriminatedUnion("use", operators, "use is read, write, glob, http, tool, code, model or agent"),
  ),
  outputs: z._default(z.record(name, z.json()), {}),
  benchmark: z.optional(z.record(text, z.strictObject({ measure: z.array(name), passed: reference }))),
});

export type FlowSpec = z.infer<typeof flowSchema>;
export type NodeSpec = FlowSpec["nodes"][string];
export type SpecOf<Use extends NodeSpec["use"]> = Extract<NodeSpec, { use: Use }>;

/** The fields in which a reference is filled in. No value ever becomes code, a model's name or a limit. */
export const TEMPLATED = [
  "map",
  "when",
  "path",
  "pattern",
  "content",
  "url",
  "headers",
  "body",
  "with",
  "system",
  "prompt",
];
