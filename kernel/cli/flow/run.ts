// Starts or resumes a flow, for the command line and the daemon alike.
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Limits } from "../../../capabilities/config.ts";
import { approvePlan, lastApproved, pinOf } from "../../../capabilities/flow/approval.ts";
import { requireSealable } from "../../../capabilities/flow/confine.ts";
import { checkInputs, execute, type FlowResult } from "../../../capabilities/flow/execute.ts";
import { type FlowPlan, makePlan } from "../../../capabilities/flow/plan.ts";
import type { Artifact } from "../../../capabilities/flow/run.ts";
import { flowsFolder } from "../../../capabilities/flow/store.ts";
import type { Call, Project } from "../../../capabilities/host.ts";
import { tapeOf } from "../../../capabilities/model/tape.ts";
import { tryLock, writeAtomic } from "../../../sandbox/disk.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { newSessionId } from "../../session.ts";
import { LiveSettings } from "../../settings.ts";
import { type JournalRecord, recordsOf, spentIn } from "../records.ts";

export interface FlowRequest {
  file: string;
  /** A function gets the plan's schemas, to read values that were typed as text. */
  inputs?: Record<string, unknown> | ((schemas: FlowPlan["flow"]["inputs"]) => Record<string, unknown>);
  /** An id that is new starts a run, and one that is known resumes it, with the choices that it began with. */
  runId?: string;
  sealed?: boolean;
  record?: string;
  replay?: string;
  onStart?(runId: string): void;
}

export const runOfRecord = ({ step }: JournalRecord): string | undefined => (step as string | undefined)?.split("/")[0];

export const isKnownRun = (project: Project, runId: string): boolean =>
  existsSync(join(flowsFolder(project, "runs"), runId));

export const recordsOfRun = (project: Project, runId: string): JournalRecord[] =>
  [...recordsOf(project.home, { project: project.root, containing: `"step":"${runId}` })].filter(
    (record) => runOfRecord(record) === runId,
  );

/** Money is counted from the ledger, which also has the calls of a step that was cut short. */
function leftAfter(records: JournalRecord[], limits: Limits): Limits {
  const left = { ...limits, ...(records.findLast((record) => record.left)?.left as Limits) };
  const spent = spentIn(records);
  for (const kind of ["usd", "tokens", "steps"] as const)
    if (limits[kind] !== undefined) left[kind] = limits[kind] - spent[kind];
  return left;
}

export async function runFlow(call: Call, request: FlowRequest): Promise<FlowResult> {
  const { project } = call.host;
  const { runId = newSessionId(), inputs: given = {} } = request;
  if (!/^[\w-]{1,64}$/.test(runId)) throw new MwkError("config", `"${runId}" is not the id of a run.`);
  const plan = await makePlan(call, request.file);
  const marker = join(flowsFolder(project, "runs"), runId);
  const unlock = tryLock(marker);
  if (!unlock) throw new MwkError("config", `The run ${runId} is going on in another process. Wait for it to end.`);
  try {
    const records = isKnownRun(project, runId) ? recordsOfRun(project, runId) : [];
    const start = records.find(({ type }) => type === "flow.start");
    if (start && start.plan !== plan.hash)
      throw new MwkError(
        "config",
        `The flow has changed since the run ${runId} began. Restore it, or start a new run.`,
      );
    const chosen = (start ?? request) as FlowRequest;
    const [record, replay] = [chosen.record, chosen.replay].map((path) => path && resolve(project.cwd, path));
    const sealed = chosen.sealed === true;
    if (request.sealed && !sealed)
      throw new MwkError("config", `The run ${runId} did not begin sealed. Start a new run.`);
    if (sealed) requireSealable(plan, replay !== undefined);
    const earlier = records.filter(({ type }) => type === "artifact") as unknown as Artifact[];
    const inputs = await checkInputs(
      call,
      plan,
      typeof given === "function" ? given(plan.flow.inputs) : given,
      earlier,
    );

    const named = call.lease({ context: { step: runId }, signal: call.signal });
    try {
      await approvePlan(named, plan);
      const finished = new Set(earlier.map(({ label }) => label));
      tapeOf(call.host).load({ record, replay, keep: (label) => finished.has(label) });
      writeAtomic(marker, "");
      const graph = [...plan.nodes.values()].map(({ id, spec, needs }) => ({ id, use: spec.use, needs }));
      const { file, hash, flow, budget } = plan;
      const about = { name: flow.name, file, plan: hash, sealed, record, replay, budget, graph };
      named.record(start ? "flow.resume" : "flow.start", start ? {} : about);
    } finally {
      named.end();
    }
    request.onStart?.(runId);
    return await execute(call, plan, { runId, inputs, sealed, earlier, left: leftAfter(records, plan.budget) });
  } finally {
    unlock();
  }
}

/** As they were approved. A flow that has been edited since is asked about when it is run. */
export function approvedFlows(project: Project) {
  const settings = new LiveSettings(project, { change() {}, broken() {} });
  const { rules } = settings.decisions;
  settings.dispose();
  return lastApproved(project)
    .filter(({ hash, file }) => rules.includes(pinOf(hash)) && existsSync(file))
    .map(({ name, file, description, inputs }) => ({ name, file, description, inputs }))
    .sort((a, b) => a.name.localeCompare(b.name));
}
