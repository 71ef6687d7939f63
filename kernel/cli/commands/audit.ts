import { MwkError } from "../../../sandbox/errors.ts";
import { chainsOf, type JournalRecord, verifyJournal } from "../records.ts";
import type { Subcommand } from "../subcommands.ts";
import { localTime } from "../time.ts";

/** What happened, and on whose say. Undefined for a record that is only bookkeeping. */
function describe(record: JournalRecord): [string, string] | undefined {
  const { type, summary, allowed, by, rule, reach, approval } = record;
  if (type === "mode") return [`switch to ${record.mode} mode`, "by the person"];
  if (type === "failure") return [`${record.action} failed: ${record.message}`, ""];
  if (type !== "decision") return undefined;
  const asked = `the person (${[by, reach, approval?.slice(0, 12)].filter(Boolean).join(", ")})`;
  const authority = by === "guard" ? `the guard (${rule})` : by === "nobody" ? "default: nobody answered" : asked;
  return [summary ?? "", `${allowed ? "allowed" : "REFUSED"} by ${authority}`];
}

export default ((program, cli) => {
  const audit = program
    .command("audit")
    .description("show what mwk did in this project, and who allowed it")
    .option("--session <id>", "only this session")
    .option("--limit <n>", "how many of the latest records to show", "200")
    .option("--json", "print whole records, one on each line")
    .action(({ session, limit, json }) => {
      if (!/^[1-9]\d*$/.test(limit)) throw new MwkError("config", `--limit takes a whole number, not "${limit}".`);
      const { home, root } = cli.project;
      let records: JournalRecord[] = [];
      const filter = { project: root, containing: session, newestChainFirst: true, onDamage: cli.warnOfDamage };
      for (const chain of chainsOf(home, filter)) {
        let found: JournalRecord[] = [];
        for (const record of chain) {
          if ((json || describe(record)) && record.session?.startsWith(session ?? "") !== false) found.push(record);
          if (found.length > 2 * limit) found = found.slice(-limit);
        }
        records = [...found, ...records];
        if (records.length >= limit) break;
      }
      records = records.sort((a, b) => a.at.localeCompare(b.at)).slice(-limit);
      if (json) return cli.printJson(...records);
      if (records.length === 0) return cli.print("The journal has nothing for this project.");
      cli.table(
        records.map((record) => {
          const [what = "", authority = ""] = describe(record) ?? [];
          const who = [record.plugin, record.agent].filter(Boolean).join("/");
          return [localTime(record.at), record.session ?? "", who, authority, what];
        }),
      );
    });
  audit
    .command("verify")
    .description("check that no record was changed, removed or cut off")
    .action(() => {
      const { records, chains, problems } = verifyJournal(cli.project.home);
      cli.print(problems.join("\n") || `The journal verifies: ${records} records in ${chains} chains.`);
      cli.exitCode = problems.length > 0 ? 1 : 0;
    });
}) satisfies Subcommand;
