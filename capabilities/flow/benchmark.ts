import { MwkError } from "../../sandbox/errors.ts";
import type { FlowPlan } from "./plan.ts";
import type { Run } from "./run.ts";
import { fill } from "./template.ts";

export interface BenchmarkRow {
  name: string;
  cases: number;
  passed: number;
  /** Null when a price is unknown. A replayed call counts as it did when it was recorded. */
  usd: number | null;
  /** The sum over the measured steps, however many ran at once. */
  seconds: number;
}

export function benchmarkOf({ flow }: FlowPlan, run: Run): BenchmarkRow[] {
  return Object.entries(flow.benchmark ?? {}).map(([name, { measure, passed }]) => {
    const verdicts = [fill(passed, run.look)].flat();
    if (verdicts.some((verdict) => verdict !== null && typeof verdict !== "boolean"))
      throw new MwkError("failed", `benchmark.${name}.passed must be true, false, or a list of those.`);
    const costs = [...run.finished.values()]
      .filter(({ label }) => measure.includes(label.replace(/\[.*/, "")))
      .flatMap((step) => (step.replayed ? [step, step.replayed] : [step]));
    return {
      name,
      cases: verdicts.length,
      passed: verdicts.filter(Boolean).length,
      usd: costs.some(({ usd }) => usd === null)
        ? null
        : Number(costs.reduce((sum, { usd }) => sum + (usd ?? 0), 0).toFixed(10)),
      seconds: costs.reduce((sum, { ms = 0 }) => sum + ms, 0) / 1000,
    };
  });
}
