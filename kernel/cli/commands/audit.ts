import { resolve } from "node:path";
import { writeAtomic } from "../../../sandbox/disk.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import type { Cli } from "../cli.ts";
import { describeRecord } from "../flow/describe.ts";
import { reportPage } from "../flow/report.ts";
import { runOfRecord } from "../flow/run.ts";
import { chainsOf, type JournalRecord, recordsOf, verifyJournal } from "../records.ts";
import { COMMAND_LINE } from "../start.ts";
import type { Subcommand } from "../subcommands.ts";
import { localTime } from "../time.ts";

/** The page for a run or a session: the one whose id starts as given, or else the latest. */
function writeReport(cli: Cli, target: string | true, { run, session }: { run?: string; session?: string }): void {
  const { home, root, cwd } = cli.project;
  const all = [...recordsOf(home, { project: root, containing: run ?? session, onDamage: cli.warnOfDamage })];
  all.sort((a, b) => (a.at < b.at ? -1 : Number(a.at > b.at)));
  const idOf = (record: JournalRecord) => (session ? record.session : (runOfRecord(record) ?? record.session));
  const last = all.findLast(
    (record) => record.plugin !== COMMAND_LINE.manifest.name && idOf(record)?.startsWith(run ?? session ?? ""),
  );
  const id = last && idOf(last);
  if (!id)
    throw new MwkError("not_found", 'The journal has no such run or session. See "mwk flow runs" and "mwk sessions".');
  const page = reportPage(
    id,
    all.filter((record) => idOf(record) === id),
  );
  const path = resolve(cwd, target === true ? `mwk-audit-${id}.html` : target);
  writeAtomic(path, page);
  cli.print(path);
}

export default ((program, cli) => {
  const audit = program
    .command("audit")
    .description("show what mwk did in this project, and who allowed it")
    .option("--session <id>", "only this session")
    .option("--run <id>", "only this run of a flow")
    .option("--html [file]", "write one page for a run or a session: by default, the latest")
    .option("--limit <n>", "how many of the latest records to show", "200")
    .option("--json", "print whole records, one on each line")
    .action(({ session, run, html, limit, json }) => {
      if (html) return writeReport(cli, html, { run, session });
      if (!/^[1-9]\d*$/.test(limit)) throw new MwkError("config", `--limit takes a whole number, not "${limit}".`);
      const { home, root } = cli.project;
      let records: JournalRecord[] = [];
      const filter = { project: root, containing: run ?? session, newestChainFirst: true, onDamage: cli.warnOfDamage };
      for (const chain of chainsOf(home, filter)) {
        let found: JournalRecord[] = [];
        for (const record of chain) {
          if (run && !runOfRecord(record)?.startsWith(run)) continue;
          if ((json || describeRecord(record)) && record.session?.startsWith(session ?? "") !== false)
            found.push(record);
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
          const [what = "", authority = ""] = describeRecord(record) ?? [];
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
