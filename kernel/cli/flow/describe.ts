// The words that the terminal and the HTML report share.
import type { BenchmarkRow } from "../../../capabilities/flow/benchmark.ts";
import type { JournalRecord } from "../records.ts";

/** What happened, and on whose say. Undefined for a record that is only bookkeeping. */
export function describeRecord(record: JournalRecord): [string, string] | undefined {
  const { type, summary, allowed, by, rule, reach, approval } = record;
  if (type === "mode") return [`switch to ${record.mode} mode`, "by the person"];
  if (type === "failure") return [`${record.action} failed: ${record.message}`, ""];
  if (type === "flow.failure") return [`${record.message}`, ""];
  if (type !== "decision") return undefined;
  const asked = `the person (${[by, reach, approval?.slice(0, 12)].filter(Boolean).join(", ")})`;
  const authority =
    by === "guard"
      ? `the guard (${rule?.replace(/([\da-f]{12})[\da-f]{52}$/, "$1")})`
      : by === "nobody"
        ? "default: nobody answered"
        : asked;
  return [summary ?? "", `${allowed ? "allowed" : "REFUSED"} by ${authority}`];
}

export const dollars = (usd: number | null): string => (usd === null ? "unknown" : `$${usd.toFixed(4)}`);

export const benchmarkTable = (rows: BenchmarkRow[]): string[][] => [
  ["Variant", "Passed", "Rate", "Cost", "Time"],
  ...rows.map(({ name, cases, passed, usd, seconds }) => [
    name,
    `${passed}/${cases}`,
    cases ? `${Math.round((100 * passed) / cases)}%` : "",
    dollars(usd),
    `${seconds.toFixed(1)} s`,
  ]),
];
