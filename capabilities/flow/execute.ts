// Takes an approved plan from its inputs to its outputs, within its budget.
import * as z from "zod/mini";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { beginTurn } from "../checkpoints/turn.ts";
import type { Limits } from "../config.ts";
import type { Call } from "../host.ts";
import { type BenchmarkRow, benchmarkOf } from "./benchmark.ts";
import { SEAL } from "./confine.ts";
import { askEngine, engineOf, schemaProblem } from "./engine.ts";
import { startOperators } from "./operators.ts";
import type { FlowPlan } from "./plan.ts";
import { type Artifact, Run, runsOf } from "./run.ts";
import { digestOf } from "./store.ts";
import { fill } from "./template.ts";

/** The longest delay that a timer takes. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface Execution {
  runId: string;
  inputs: Record<string, unknown>;
  sealed: boolean;
  /** What the run has finished already, and what was then left of its budget. */
  earlier: Artifact[];
  left: Limits;
}

export interface FlowResult {
  runId: string;
  outputs: Record<string, unknown>;
  /** By node. */
  artifacts: Record<string, string>;
  benchmark: BenchmarkRow[];
}

/** The values of the inputs that the run does not hold yet, checked and without secrets. */
export async function checkInputs(
  call: Call,
  { flow, signatures }: FlowPlan,
  given: Record<string, unknown>,
  earlier: Artifact[],
) {
  const refuse = (problem: string): never => {
    throw new MwkError("config", problem);
  };
  for (const name of Object.keys(given))
    if (!Object.hasOwn(flow.inputs, name))
      refuse(`${flow.name} has no input "${name}". It has: ${Object.keys(flow.inputs).join(", ") || "none"}.`);
  const inputs: Record<string, unknown> = {};
  for (const [name, schema] of Object.entries(flow.inputs)) {
    const isGiven = Object.hasOwn(given, name);
    const value = isGiven ? given[name] : Object(schema).default;
    const held = earlier.find(({ label }) => label === `inputs.${name}`);
    const clean = signatures.hideIn(value);
    if (held && isGiven && digestOf(clean) !== held.artifact)
      refuse(`The input "${name}" differs from the one that the run began with. Leave it out, or start a new run.`);
    if (held) continue;
    if (value === undefined) refuse(`The input "${name}" is missing. Give it with --input ${name}=VALUE.`);
    const problem = await schemaProblem(call, schema, value);
    if (problem) refuse(`The input "${name}" is wrong: ${problem}.`);
    inputs[name] = clean;
  }
  return inputs;
}

export async function execute(caller: Call, plan: FlowPlan, execution: Execution): Promise<FlowResult> {
  const { runId, inputs, sealed, earlier, left } = execution;
  const budget = caller.budget.child({ ...plan.budget, ...left });
  const stop = new AbortController();
  const cancel = () => stop.abort(caller.signal.reason);
  const outOfTime = () =>
    stop.abort(new MwkError("budget", "The run's time is spent. Raise budget.seconds in the flow."));
  let since = performance.now();
  const chargeTime = () => {
    budget.charge({ seconds: (performance.now() - since) / 1000 });
    since = performance.now();
  };
  const call = caller.lease({
    plugin: engineOf(caller),
    budget,
    ceiling: sealed ? SEAL : undefined,
    context: { step: runId },
    signal: stop.signal,
  });
  const run = new Run(runId, call, plan, { sealed, earlier, chargeTime });
  const writes = [...plan.nodes.values()].some(({ grant }) =>
    grant.capabilities.some((one) => one === "files.write" || one === "commands"),
  );
  const checkpoint = writes ? beginTurn(call) : undefined;
  const timer = setTimeout(outOfTime, Math.min(Math.max(budget.left("seconds"), 0) * 1000, MAX_TIMER_MS));
  caller.signal.addEventListener("abort", cancel);
  runsOf(call.host).set(runId, run);
  try {
    caller.signal.throwIfAborted();
    await startOperators(call, plan);
    for (const [name, value] of Object.entries(inputs)) await run.give(name, value);
    await askEngine(call, "run", { ...plan.graph, references: [] }, z.unknown(), { needs: ["flow"] });
    const artifacts = Object.fromEntries([...plan.nodes.keys()].map((id) => [id, run.artifactOf(id)]));
    const outputs = plan.signatures.hideIn(fill(plan.flow.outputs, run.look)) as FlowResult["outputs"];
    const benchmark = benchmarkOf(plan, run);
    call.record("flow.end", { outcome: "done", left: run.left(), benchmark });
    return { runId, outputs, artifacts, benchmark };
  } catch (error) {
    const { code, message } = toFailure(stop.signal.aborted ? stop.signal.reason : error);
    call.record("flow.end", { outcome: code, message, left: run.left() });
    throw new MwkError(code === "invalid" ? "failed" : code, message);
  } finally {
    clearTimeout(timer);
    caller.signal.removeEventListener("abort", cancel);
    runsOf(call.host).delete(runId);
    await checkpoint?.end();
    call.end();
  }
}
