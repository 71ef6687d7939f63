import { recordsOf } from "../records.ts";
import type { Subcommand } from "../subcommands.ts";
import { localTime } from "../time.ts";

const COUNTS = ["calls", "input", "output", "cacheRead", "cacheWrite", "usd", "unpricedCalls"] as const;
type Totals = Record<(typeof COUNTS)[number], number>;

const none = () => Object.fromEntries(COUNTS.map((count) => [count, 0])) as Totals;

function cost({ usd, calls, unpricedCalls }: Totals): string {
  if (unpricedCalls > 0 && unpricedCalls === calls) return "unknown";
  return `$${usd.toFixed(4)}${unpricedCalls ? ` + ${unpricedCalls} unknown` : ""}`;
}

export default ((program, cli) =>
  program
    .command("spend")
    .description("show tokens and cost by day, project and model")
    .option("--json", "print the rows as JSON")
    .action(({ json }) => {
      const groups = new Map<string, { day: string; project: string; model: string } & Totals>();
      const total = none();
      let [minute, day] = ["", ""];
      const filter = { containing: '"type":"spend"', onDamage: cli.warnOfDamage };
      for (const { type, at, project, model = "", usage, usd } of recordsOf(cli.project.home, filter)) {
        if (type !== "spend") continue;
        if (!minute || !at.startsWith(minute)) [minute, day] = [at.slice(0, 16), localTime(at).slice(0, 10)];
        const key = `${day} ${project} ${model}`;
        const group = groups.get(key) ?? { day, project, model, ...none() };
        groups.set(key, group);
        const added = { ...usage, calls: 1, usd: usd ?? 0, unpricedCalls: Number(usd === null) };
        for (const sums of [group, total]) for (const count of COUNTS) sums[count] += added[count] ?? 0;
      }
      const rows = [...groups].sort().map(([, group]) => group);
      if (json) return cli.printJson(rows);
      if (rows.length === 0) return cli.print("Nothing has been spent.");
      const figures = (sums: Totals) => [...COUNTS.slice(0, 5).map((count) => String(sums[count])), cost(sums)];
      cli.table([
        ["DAY", "PROJECT", "MODEL", "CALLS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"],
        ...rows.map((row) => [row.day, row.project, row.model, ...figures(row)]),
        ["total", "", "", ...figures(total)],
      ]);
    })) satisfies Subcommand;
