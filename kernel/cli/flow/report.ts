// One page for a run or a session. It has no script, and loads nothing.
import type { BenchmarkRow } from "../../../capabilities/flow/benchmark.ts";
import type { Artifact } from "../../../capabilities/flow/run.ts";
import { tokensOf } from "../../../capabilities/model/billing.ts";
import type { JournalRecord } from "../records.ts";
import { localTime } from "../time.ts";
import { benchmarkTable, describeRecord, dollars } from "./describe.ts";
import { type Box, drawGraph } from "./drawing.ts";
import { html, type Markup } from "./markup.ts";
import style from "./report.css";

const MAX_DRAWN_FILES = 40;

type Made = JournalRecord & Artifact;

function table(title: string, [head = [], ...rows]: unknown[][]): Markup {
  if (rows.length === 0) return html`<h2>${title}</h2><p>None.</p>`;
  const body = rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>\n`);
  return html`<h2>${title}</h2><div class="scroll"><table><tr>${head.map((cell) => html`<th>${cell}</th>`)}</tr>${body}</table></div>`;
}

const labelOf = ({ step }: JournalRecord) => (step as string | undefined)?.split("/")[1];

function runGraph(start: JournalRecord, records: JournalRecord[]): Box[] {
  const states = new Map<string | undefined, string>();
  for (const record of records) {
    if (record.type === "flow.failure") states.set(labelOf(record)?.replace(/\[.*/, ""), "failed");
    if (record.type === "artifact") states.set(labelOf(record), String(record.outcome));
  }
  return (start.graph as { id: string; use: string; needs: string[] }[]).map(({ id, use, needs }) => {
    const state = states.get(id) ?? "waiting";
    return { id, needs, state, caption: `${use}, ${state === "waiting" ? "not run" : state}` };
  });
}

/** What the session took in, and the files that it changed. */
function sessionGraph(records: JournalRecord[]): Box[] {
  const [taken, changed] = [new Set<string>(), new Set<string>()];
  for (const { type, allowed, action, facts, path, paths = [path], project } of records) {
    const inside = (name: string) => name.replace(`${project}/`, "");
    const { address, path: read, type: found } = Object(facts);
    if (allowed && (address || (action === "files.read" && found !== "missing")))
      taken.add(address?.replace(/^\w+:\/\//, "") ?? inside(read));
    if (type === "lineage") for (const name of paths as string[]) changed.add(inside(name));
  }
  const some = (names: Set<string>) =>
    names.size > MAX_DRAWN_FILES
      ? [...[...names].slice(0, MAX_DRAWN_FILES), `and ${names.size - MAX_DRAWN_FILES} more`]
      : [...names];
  const sources = some(taken).map((name) => ({
    id: `< ${name}`,
    title: name,
    needs: [],
    caption: "read",
    state: "skipped",
  }));
  return [
    ...sources,
    { id: "agent", needs: sources.map(({ id }) => id), caption: "session", state: "made" },
    ...some(changed).map((name) => ({
      id: `> ${name}`,
      title: name,
      needs: ["agent"],
      caption: "changed",
      state: "made",
    })),
  ];
}

function steps(records: JournalRecord[]): Markup {
  const timed = records.filter(
    ({ type, outcome }) =>
      type === "flow.failure" || (type === "artifact" && outcome !== "given" && outcome !== "failed"),
  ) as Made[];
  const first = Date.parse(records[0]?.at ?? "");
  const span = Math.max(1, Date.parse(records.at(-1)?.at ?? "") - first);
  const percent = (ms: number) => ((100 * Math.max(0, ms)) / span).toFixed(2);
  const rows = timed.map((record) => {
    const { at, ms = 0, outcome = "failed", artifact, untrusted = [] } = record;
    const place = `margin-left:${percent(Date.parse(at) - ms - first)}%;width:${percent(ms)}%`;
    const bar = html`<span class="bar ${outcome}" style="${place}"></span>`;
    return [labelOf(record), outcome, artifact?.slice(0, 12), untrusted.join(", "), `${ms} ms`, bar];
  });
  return table("Steps", [
    ["Step", "Outcome", "Artifact", "Untrusted", "Time", `0 to ${(span / 1000).toFixed(1)} s`],
    ...rows,
  ]);
}

function spend(records: JournalRecord[]): Markup {
  const totals = new Map<string, { calls: number; tokens: number; usd: number; unknown: number }>();
  for (const { type, model = "", usage, usd } of records) {
    if (type !== "spend" && type !== "replay") continue;
    for (const name of [type === "replay" ? `${model} (replayed)` : model, "Total"]) {
      const total = totals.get(name) ?? { calls: 0, tokens: 0, usd: 0, unknown: 0 };
      total.calls++;
      total.tokens += usage ? tokensOf(usage) : 0;
      total.usd += usd ?? 0;
      total.unknown += Number(usd === null);
      totals.delete(name);
      totals.set(name, total);
    }
  }
  const rows = [...totals].map(([name, { calls, tokens, usd, unknown }]) => [
    ...[name, calls, tokens.toLocaleString("en")],
    dollars(usd) + (unknown ? `, and ${unknown} calls of unknown cost` : ""),
  ]);
  return table("Spend", [["Model", "Calls", "Tokens", "Cost"], ...rows]);
}

export function reportPage(title: string, records: JournalRecord[]): string {
  const start = records.find(({ type }) => type === "flow.start");
  const end = records.findLast(({ type }) => type === "flow.end" || type === "flow.resume");
  const events = records.flatMap((record) => {
    const [what, authority] = describeRecord(record) ?? [];
    const who = labelOf(record) ?? record.agent ?? record.plugin;
    const verdict = html`<span class="${record.allowed === false ? "failed" : ""}">${authority}</span>`;
    const isApproval = record.type === "decision" && (record.by !== "guard" || record.rule?.startsWith("rule "));
    return what === undefined ? [] : { isApproval, row: [localTime(record.at), who, verdict, what] };
  });
  const head = ["Time", "Who", "Decision", "What"];
  const heading = start ? `Flow ${start.name}` : "Session";
  const about = [title, records[0]?.project, start?.sealed && "sealed", start && (end?.outcome ?? "not ended")];
  const benchmark = (end?.benchmark ?? []) as BenchmarkRow[];
  return html`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${heading}, ${title}</title><style>${html([style])}</style>
<h1>${heading}</h1><p>${about.filter(Boolean).join(" · ")}</p>
${start && html`<p>Plan ${start.plan}</p>`}${end?.message && html`<p class="failed">${end.message}</p>`}
<h2>Graph</h2>${drawGraph(start ? runGraph(start, records) : sessionGraph(records))}
${benchmark.length > 0 && table("Benchmark", benchmarkTable(benchmark))}${start && steps(records)}
${table("Approvals", [head, ...events.filter(({ isApproval }) => isApproval).map(({ row }) => row)])}
${spend(records)}
${table("Timeline", [head, ...events.map(({ row }) => row)])}
</html>
`.text;
}
