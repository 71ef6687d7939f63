// From a flow file to the facts that a person approves.
import { resolve } from "node:path";
import * as z from "zod/mini";
import english from "zod/v4/locales/en.js";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import type { Limits } from "../config.ts";
import { shownPath } from "../files/rules.ts";
import type { Call } from "../host.ts";
import { parseEntry, withinOrigins } from "../network/hosts.ts";
import type { FlowGraph, FlowProblem, FlowReference } from "./contract.ts";
import { askEngine, engineOf } from "./engine.ts";
import { FieldError, type Grant, Granter, readWhole } from "./grant.ts";
import { Signatures } from "./signatures.ts";
import { type FlowSpec, flowSchema, type NodeSpec, TEMPLATED } from "./spec.ts";
import { digestOf } from "./store.ts";
import { isWellFormed, referencesIn } from "./template.ts";

const MAX_FILE_BYTES = 2 ** 21;
const MAX_NODES = 5000;
const SHOWN_PROBLEMS = 10;
const DEFAULT_BUDGET: Limits = { usd: 5, seconds: 3600, bytes_written: 2 ** 28, files_changed: 1000 };

export interface PlannedNode {
  id: string;
  spec: NodeSpec;
  grant: Grant;
  /** Over the operator's version, its code, its grant and all that the flow says of it. */
  digest: string;
  /** The nodes that it waits for, and those of them and of the inputs whose values it uses. */
  needs: string[];
  uses: { nodes: string[]; inputs: string[] };
}

export interface FlowPlan {
  file: string;
  flow: FlowSpec;
  /** Of the operators, which come with mwk. */
  version: string;
  budget: Limits;
  nodes: Map<string, PlannedNode>;
  graph: FlowGraph;
  pinned: ReadonlyMap<string, Uint8Array>;
  signatures: Signatures;
  hash: string;
}

const parsedSchema = z.union([
  z.object({ line: z.number(), problem: z.string() }),
  z.object({ document: z.unknown(), lines: z.record(z.string(), z.number()) }),
]);
const problemsSchema = z.array(z.object({ at: z.array(z.string()), message: z.string() }));

function shapeProblems(document: unknown): FlowProblem[] {
  const issues = flowSchema.safeParse(document, { error: english().localeError }).error?.issues ?? [];
  return issues.map((issue) => {
    const at = issue.path.map(String);
    if (issue.code === "unrecognized_keys")
      return { at: [...at, issue.keys[0] ?? ""], message: "There is no such field here. Correct or remove it." };
    const { message } = (issue.code === "invalid_key" && issue.issues[0]) || issue;
    return {
      at,
      message: `${message.replace(/^Invalid input: /, "").replace("received undefined", "and it is missing")}.`,
    };
  });
}

function referencesOf(id: string, spec: NodeSpec, problems: FlowProblem[]): FlowReference[] {
  const references: FlowReference[] = (spec.needs ?? []).map((name, index) => ({
    at: ["nodes", id, "needs", String(index)],
    path: ["nodes", name],
    isMapped: false,
  }));
  for (const { at, path } of referencesIn(spec, ["nodes", id])) {
    const field = at[2] ?? "";
    if (field === "output") continue;
    if (!TEMPLATED.includes(field))
      problems.push({
        at,
        message: "A reference cannot stand here. A script gets its values from with, on standard input.",
      });
    else if (path[0] === "item" && (!spec.map || field === "map" || field === "when"))
      problems.push({ at, message: "There is no item here: only the work of a node with a map has one." });
    else references.push({ at, path, isMapped: field === "map" && at.length === 3 });
  }
  return references;
}

/** A URL whose host is written out can be judged now. */
function requireListed(spec: NodeSpec, { domains }: Grant): void {
  const origin = spec.use === "http" ? /^https?:\/\/[^/?#$]+(?=[/?#]|$)/i.exec(spec.url)?.[0] : undefined;
  const to = origin && parseEntry(origin);
  if (to && !withinOrigins({ ...to, isSecure: /^https/i.test(origin), isGranted: true }, { origins: domains }))
    throw new FieldError("url", `${origin} is not among the domains. Add it there.`);
}

export async function makePlan(call: Call, named: string): Promise<FlowPlan> {
  const { project, redactor } = call.host;
  const {
    path: file,
    bytes,
    isRedacted,
  } = await readWhole(call, resolve(project.cwd, named)).catch((error) => {
    throw new MwkError("config", toFailure(error).message);
  });
  const shown = shownPath(file, project);
  if (bytes.length > MAX_FILE_BYTES) throw new MwkError("config", `${shown} is over 2 MiB. Split it, or use a map.`);
  const text = new TextDecoder().decode(bytes).replaceAll("\r\n", "\n");
  if (text.includes("\0")) throw new MwkError("config", `${shown} is not UTF-8 text. Save it as UTF-8.`);
  if (isRedacted) {
    const line = text.slice(0, text.indexOf("[redacted:")).split("\n").length;
    throw new MwkError(
      "config",
      `${shown}:${line}: This is a credential. Declare it under secrets, or pass it as an input.`,
    );
  }
  const signatures = new Signatures(redactor);
  const parsed = await askEngine(call, "parse", text, parsedSchema);
  if ("problem" in parsed) throw new MwkError("config", signatures.hide(`${shown}:${parsed.line}: ${parsed.problem}`));

  const refuse = (problems: FlowProblem[]): never => {
    const lineOf = (at: string[]): number =>
      parsed.lines[`/${at.join("/")}`] ?? (at.length ? lineOf(at.slice(0, -1)) : 1);
    const lines = problems
      .sort((a, b) => lineOf(a.at) - lineOf(b.at))
      .map(({ at, message }) => `${shown}:${lineOf(at)}: ${at.join(".") || "the flow"}: ${message}`);
    const more = lines.length > SHOWN_PROBLEMS ? [`and ${lines.length - SHOWN_PROBLEMS} more`] : [];
    throw new MwkError("config", signatures.hide([...lines.slice(0, SHOWN_PROBLEMS), ...more].join("\n")));
  };
  const flow = flowSchema.safeParse(parsed.document).data ?? refuse(shapeProblems(parsed.document));
  const specs = Object.entries(flow.nodes);
  if (specs.length === 0 || specs.length > MAX_NODES)
    refuse([{ at: ["nodes"], message: `A flow has from 1 to ${MAX_NODES} nodes.` }]);

  const { version } = engineOf(call).manifest;
  const granter = new Granter(call, flow, file);
  const problems: FlowProblem[] = [];
  const nodes = new Map<string, PlannedNode>();
  const graph: FlowGraph = { nodes: [], parallel: flow.parallel, inputs: flow.inputs, references: [] };
  for (const [id, spec] of specs) {
    const references = referencesOf(id, spec, problems);
    const namesIn = (root: string, some = references) => [
      ...new Set(some.flatMap(({ path }) => (path[0] === root ? (path[1] ?? []) : []))),
    ];
    const needs = namesIn("nodes");
    const used = references.filter(({ at }) => at[2] !== "needs");
    for (const reference of references) graph.references.push(reference);
    graph.nodes.push({ id, needs, maps: !!spec.map, hasCondition: !!spec.when, output: spec.output });
    try {
      const grant = await granter.grant(spec);
      requireListed(spec, grant);
      // The plan would show a placeholder where code runs.
      const code = spec.use === "code" ? `${spec.run} ${grant.argv}` : "";
      if (signatures.hide(code) !== code)
        throw new FieldError("run", "It holds a signed URL. Fetch that in an http node.");
      const uses = { nodes: namesIn("nodes", used), inputs: namesIn("inputs") };
      nodes.set(id, { id, spec, grant, digest: digestOf({ version, spec, grant }), needs, uses });
    } catch (error) {
      if (!(error instanceof FieldError)) throw error;
      problems.push({ at: ["nodes", id, error.field], message: error.message });
    }
  }
  const { nodes: _, ...rest } = flow;
  const measured = Object.entries(flow.benchmark ?? {}).flatMap(([row, { measure }]) =>
    measure.map((id) => ({ at: ["benchmark", row, "measure"], path: ["nodes", id] })),
  );
  for (const { at, path } of [...referencesIn({ outputs: flow.outputs, benchmark: flow.benchmark }, []), ...measured]) {
    if (path[0] === "item") problems.push({ at, message: "There is no item here." });
    graph.references.push({ at, path, isMapped: false });
  }
  for (const { at, path } of graph.references)
    if (!isWellFormed(path))
      problems.push({
        at,
        message: `"${path.join(".")}" is no reference. Write inputs.NAME, nodes.NAME or item, then fields.`,
      });
  graph.references = graph.references.filter(({ path }) => isWellFormed(path));
  const found = [...problems, ...(await askEngine(call, "inspect", graph, problemsSchema))];
  if (found.length > 0) refuse(found);

  const budget = { ...DEFAULT_BUDGET, ...flow.budget };
  const digests = Object.fromEntries([...nodes].map(([id, { digest }]) => [id, digest]));
  const hash = digestOf({ ...rest, file, budget, digests });
  return { file, flow, version, budget, nodes, graph, pinned: granter.pinned, signatures, hash };
}
