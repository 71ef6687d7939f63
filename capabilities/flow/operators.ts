// Fills in a step's values and hands it to a child process: its own script, or the operators plugin.
import { resolve } from "node:path";
import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import type { Call, PluginInfo } from "../host.ts";
import type { CapabilityName } from "../names.ts";
import { frame } from "../tools/frame.ts";
import { validate } from "../validate.ts";
import type { OperatorCalls } from "./contract.ts";
import type { FlowPlan, PlannedNode } from "./plan.ts";
import type { SpecOf } from "./spec.ts";
import { asText, fill, fillText } from "./template.ts";

export const MAX_OUTPUT_BYTES = 2 ** 24;

type Use = keyof OperatorCalls;

/** What the operator's own token carries. The step's ceiling bounds all that runs on its behalf. */
const NEEDS: Record<Use, CapabilityName[]> = {
  read: ["files.read"],
  write: ["files.read", "files.write"],
  glob: ["files.read"],
  http: ["network"],
  tool: ["tools"],
  model: ["model"],
  agent: ["agents"],
};

const outputSchema = z.object({
  text: z.string(),
  format: z.optional(z.enum(["text", "json"])),
  subject: z.optional(z.string()),
});

export interface Step {
  call: Call;
  plan: FlowPlan;
  node: PlannedNode;
  label: string;
  look(path: string[]): unknown;
  isUntrusted(path: string[]): boolean;
  /** The URL with the signature that it came with. */
  signed(url: string): Promise<string>;
}

const encode = (text: string) => new TextEncoder().encode(text);
const decode = (bytes: Uint8Array) => new TextDecoder().decode(bytes);
const textFrom = (template: string, { look }: Step) => fillText(template, (path) => asText(look(path)));

function placeFrom(template: string, step: Step) {
  const shown = textFrom(template, step);
  return { shown, path: resolve(step.call.host.project.root, shown) };
}

/** What came from outside reaches the model labelled as data. */
const promptFrom = (template: string, { look, isUntrusted, plan }: Step) =>
  plan.signatures.hide(
    fillText(template, (path) => (isUntrusted(path) ? frame(asText(look(path))) : asText(look(path)))),
  );

function parsed(text: string, format: "text" | "json" | undefined, what: string): unknown {
  if (format !== "json") return text;
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message would quote a piece of the text, too short for redaction to recognise.
    throw new MwkError("failed", `${what} is not JSON. Correct that, or take it as it is with "format: text".`);
  }
}

async function requestFrom({ url, method, headers = {}, body, secret }: SpecOf<"http">, step: Step) {
  // A value stays inside its own part of the URL, unless it is the URL's start.
  const address = fillText(url, (path, offset) => {
    const text = asText(step.look(path));
    if (offset > 0 && /^\.\.?$/.test(text)) throw new MwkError("invalid", `"${text}" cannot be part of a URL.`);
    return offset === 0 ? text : encodeURIComponent(text);
  });
  const content = body === undefined ? undefined : fill(body, step.look);
  const isJson = content !== undefined && typeof content !== "string";
  return {
    url: await step.signed(address),
    method,
    headers: {
      ...(isJson && { "content-type": "application/json" }),
      ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, textFrom(value, step)])),
    },
    body: content === undefined ? undefined : encode(isJson ? JSON.stringify(content) : (content as string)),
    secret,
    maxBytes: MAX_OUTPUT_BYTES,
  };
}

async function argumentsOf(spec: SpecOf<Use>, step: Step): Promise<OperatorCalls[Use]> {
  switch (spec.use) {
    case "read":
      return { ...placeFrom(spec.path, step), format: spec.format };
    case "write": {
      const value = step.plan.signatures.hideIn(fill(spec.content, step.look));
      return { ...placeFrom(spec.path, step), text: typeof value === "string" ? value : `${asText(value)}\n` };
    }
    case "glob": {
      const { root, cwd } = step.call.host.project;
      return { pattern: textFrom(spec.pattern, step), root, cwd };
    }
    case "http":
      return { request: await requestFrom(spec, step), format: spec.format };
    case "tool":
      return {
        name: spec.tool,
        args: fill(spec.with ?? {}, step.look) as Record<string, unknown>,
        format: spec.format,
      };
    case "model": {
      const [system, prompt] = [promptFrom(spec.system ?? "", step), promptFrom(spec.prompt, step)];
      return { label: step.label, system, prompt, output: spec.output, maxTokens: spec.max_tokens };
    }
    case "agent":
      return { name: step.node.id, prompt: promptFrom(spec.prompt, step), output: spec.output };
  }
}

function operatorsOf({ host }: Call): PluginInfo {
  const plugin = host.plugins().find(({ manifest, installed }) => manifest.name === "operators" && !installed);
  if (!plugin) throw new MwkError("config", "This build has no operators plugin. Build mwk again.");
  return plugin;
}

/** So that no step's time holds the start of the process, and a machine that cannot start it runs nothing. */
export async function startOperators(call: Call, { nodes }: FlowPlan): Promise<void> {
  if ([...nodes.values()].some(({ spec }) => spec.use !== "code"))
    await call.invoke(operatorsOf(call), "ready", {}, { needs: [] });
}

/** The one secret that this node names. The kernel adds it to requests, so the operator never sees it. */
function secretsOf(spec: SpecOf<Use>, { flow }: FlowPlan) {
  return Object.entries(flow.secrets)
    .filter(([name]) => spec.use === "http" && spec.secret === name)
    .map(([name, { origin, header, prefix }]) => ({
      name,
      header,
      origin: new URL(origin).origin,
      prefix: prefix ?? (/^authorization$/i.test(header) ? "Bearer " : ""),
    }));
}

async function code(spec: SpecOf<"code">, step: Step) {
  const { argv: [command = "", ...args] = [], files = {}, domains } = step.node.grant;
  const id = `${step.plan.flow.name}/${step.label}`;
  const pinned = Object.entries(files).map(([name, hash]) => [name, step.plan.pinned.get(hash)]);
  const profile = { project: spec.project, ...(domains.length > 0 && { hosts: domains }) };
  const input = encode(JSON.stringify(fill(spec.with ?? {}, step.look)));
  const chunks: Uint8Array[] = [];
  let size = 0;
  const { exitCode, stderr } = await step.call.borrow("servers", (actor) =>
    actor.call("servers.run", { id, command, args, profile, code: Object.fromEntries(pinned) }, (event) => {
      // A script need not read its input.
      if (event.type === "started")
        return void actor.call("servers.write", { id, bytes: input, end: true }).catch(() => {});
      size += event.bytes.length;
      if (size > MAX_OUTPUT_BYTES) throw new MwkError("failed", `It printed more than ${MAX_OUTPUT_BYTES >> 20} MiB.`);
      return chunks.push(event.bytes);
    }),
  );
  if (exitCode !== 0) {
    const said = step.plan.signatures.hide(stderr).trim().slice(-2000);
    throw new MwkError("failed", `Its script ${exitCode ? `exited with ${exitCode}` : "was stopped"}.\n${said}`.trim());
  }
  const text = decode(Buffer.concat(chunks));
  return spec.format !== "text" && !text.trim() ? null : parsed(text, spec.format ?? "json", "What its script printed");
}

export async function operate(step: Step): Promise<unknown> {
  const {
    call,
    plan,
    node: { spec },
  } = step;
  if (spec.use === "code") return code(spec, step);
  const plugin = { manifest: { ...operatorsOf(call).manifest, secrets: secretsOf(spec, plan) } };
  const answer = await call.invoke(plugin, spec.use, await argumentsOf(spec, step), { needs: NEEDS[spec.use] });
  const {
    text,
    format,
    subject = "Its output",
  } = validate(outputSchema, answer, "The operator gave a bad answer", "failed");
  return parsed(text, format, subject);
}
