// Puts a plan into words, and has the person approve its hash.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { readText, writeAtomic } from "../../sandbox/disk.ts";
import { sha256 } from "../../sandbox/hash.ts";
import type { Call, Project } from "../host.ts";
import { type Action, ask } from "../operation.ts";
import { parseJsonFile } from "../validate.ts";
import type { FlowPlan, PlannedNode } from "./plan.ts";
import { flowsFolder } from "./store.ts";

const ADAPTERS = ["read", "write", "glob", "http", "tool"];
/** They make an agent work, and give it nothing. */
const UNSPOKEN = ["agents", "conversation", "provider", "person", "tools", "servers", "lease"];

const approvedSchema = z.object({
  format: z.literal(1),
  hash: z.string(),
  name: z.string(),
  file: z.string(),
  description: z.string(),
  inputs: z.record(z.string(), z.unknown()),
  /** The plan's lines, under their headings. */
  sections: z.record(z.string(), z.array(z.string())),
});
type Approved = z.infer<typeof approvedSchema>;

export const pinOf = (hash: string): string => `flow:${hash}`;

const approvedFile = (project: Project, file: string) => join(flowsFolder(project, "approved"), `${sha256(file)}.json`);

function readApproved(path: string): Approved | undefined {
  const text = readText(path);
  return text === undefined ? undefined : parseJsonFile(approvedSchema, text, path);
}

/** For each flow file, the plan that was approved last. */
export function lastApproved(project: Project): Approved[] {
  const folder = flowsFolder(project, "approved");
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".json")) : [];
  return names.flatMap((name) => readApproved(join(folder, name)) ?? []);
}

function field(name: string, value: unknown): string[] {
  if (value === undefined) return [];
  const isWords = Array.isArray(value) && value.every((one) => typeof one === "string");
  const text = isWords
    ? value.join(", ") || "none"
    : typeof value === "string"
      ? value.trimEnd()
      : JSON.stringify(value);
  return text.includes("\n") ? [`${name}:`, ...text.split("\n").map((line) => `  ${line}`)] : [`${name}: ${text}`];
}

const fields = (values: object) => Object.entries(values).flatMap(([name, value]) => field(name, value));

function describeNode({ spec: { use, ...spec }, grant, digest, needs }: PlannedNode, version: string): string[] {
  const { capabilities, files = {}, argv, providedBy = {}, ...rest } = grant;
  return [
    `operator: ${ADAPTERS.includes(use) ? "adapter " : ""}${use} ${version}, digest ${digest.slice(0, 16)}`,
    ...field(
      "capabilities",
      capabilities.filter((one) => !UNSPOKEN.includes(one)),
    ),
    ...fields({ ...spec, ...rest, command: argv?.join(" "), needs: needs.length ? needs : undefined }),
    ...Object.entries(files).map(([name, hash]) => `pinned: ${name} sha256 ${hash}`),
    ...Object.entries(providedBy).map(([name, plugin]) => `${name} comes from: ${plugin}`),
  ];
}

function sectionsOf({ flow, budget, nodes, version, signatures }: FlowPlan): Approved["sections"] {
  const { name, description, parallel, domains, model, inputs, secrets, outputs, benchmark = {} } = flow;
  const sections = Object.entries({
    flow: fields({ name, description: description || undefined, parallel, domains, model }),
    budget: fields(budget),
    inputs: fields(inputs),
    secrets: Object.entries(secrets).map(([key, { origin, header }]) => `${key}: sent to ${origin} as ${header}`),
    ...Object.fromEntries([...nodes.values()].map((node) => [`node ${node.id}`, describeNode(node, version)])),
    outputs: fields(outputs),
    benchmark: fields(benchmark),
  });
  return signatures.hideIn(Object.fromEntries(sections.filter(([, lines]) => lines.length > 0)));
}

/** Every line of the plan, with what is new marked + and what is gone marked -. */
function difference(now: Approved["sections"], before = now): string {
  const headings = [...new Set([...Object.keys(now), ...Object.keys(before)])];
  return headings
    .flatMap((heading) => {
      const [lines = [], old = []] = [now[heading], before[heading]];
      const [kept, known] = [new Set(lines), new Set(old)];
      return [
        `${old.length === 0 ? "+" : lines.length === 0 ? "-" : " "} ${heading}`,
        ...old.filter((line) => !kept.has(line)).map((line) => `-   ${line}`),
        ...lines.map((line) => `${known.has(line) ? " " : "+"}   ${line}`),
      ];
    })
    .join("\n");
}

export const describePlan = (plan: FlowPlan): string => difference(sectionsOf(plan));

const approving: Action<{ name: string; file: string; plan: string }> = {
  capability: "flow",
  rules: ({ plan }) => [
    ask("flow-plan", "It can then run unattended, and do what this plan says, until the plan changes.", {
      pin: pinOf(plan),
    }),
  ],
  describe: ({ name, file, plan }) => `run the flow ${name} (${file}, plan ${plan.slice(0, 12)})`,
};

/** Returns once the person has approved this very plan, now or earlier. True if it was earlier. */
export async function approvePlan(call: Call, plan: FlowPlan): Promise<boolean> {
  const { project, settings } = call.host;
  const { file, hash, flow } = plan;
  const facts = { name: flow.name, file, plan: hash };
  if (settings.decisions.rules.includes(pinOf(hash))) {
    await call.authorize("flow.approve", approving, facts);
    return true;
  }
  const path = approvedFile(project, file);
  const [before, sections] = [readApproved(path), sectionsOf(plan)];
  const legend = before ? "Since the last approved plan, lines with + are new and lines with - are gone.\n" : "";
  await call.authorize("flow.approve", approving, facts, {
    kind: "diff",
    text: legend + difference(sections, before?.sections),
  });
  // Otherwise whoever can write the file could go back to a plan that the person has since narrowed.
  if (before && before.hash !== hash)
    settings.decide((decisions) => {
      decisions.rules = decisions.rules.filter((key) => key !== pinOf(before.hash));
    });
  const required = Object.keys(flow.inputs).filter((name) => !Object.hasOwn(Object(flow.inputs[name]), "default"));
  const inputs = { type: "object", properties: flow.inputs, required, additionalProperties: false };
  const about = plan.signatures.hideIn({ description: flow.description, inputs });
  writeAtomic(path, JSON.stringify({ format: 1, hash, name: flow.name, file, ...about, sections } satisfies Approved));
  return false;
}
