import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { TurnResult } from "../../../capabilities/contract.ts";
import { requireFormat } from "../../../capabilities/validate.ts";
import { isAlive, readText } from "../../../sandbox/disk.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { ApprovalStore } from "../../approvals.ts";
import { newSessionId } from "../../session.ts";
import { daemonFiles, type RunRecord, type RunView } from "./protocol.ts";
import { Run, shortened } from "./run.ts";

const MAX_LIVE = 100;
/** Older ones leave the list. Their sessions stay saved in their projects. */
const MAX_KEPT = 1000;

/** Every session that the daemon hosts, oldest first. */
export class Runs {
  private readonly runs = new Map<string, Run>();
  private readonly folder: string;

  constructor(private readonly home: string) {
    this.folder = daemonFiles(home).runs;
    const names = existsSync(this.folder) ? readdirSync(this.folder).filter((name) => name.endsWith(".json")) : [];
    const records = names.map((name) => readRecord(join(this.folder, name)));
    for (const record of records.sort((a, b) => a.startedAt.localeCompare(b.startedAt)))
      this.runs.set(record.id, new Run(record, this.folder));
  }

  all(): Run[] {
    return [...this.runs.values()];
  }

  open(given: Pick<RunRecord, "cwd" | "owner" | "choices" | "atLeast">): Run {
    // Counted by owner, so that services cannot push out the person's own.
    for (const old of this.all()
      .filter(({ record }) => record.owner === given.owner)
      .slice(0, -MAX_KEPT + 1)) {
      if (old.isLive) continue;
      this.runs.delete(old.record.id);
      rmSync(old.file, { force: true });
    }
    const run = new Run({ format: 1, id: newSessionId(), startedAt: new Date().toISOString(), ...given }, this.folder);
    run.save();
    this.runs.set(run.record.id, run);
    return run;
  }

  find(id: string, isPerson: boolean): Run {
    const run = this.runs.get(id);
    if (run && (isPerson || run.record.owner === "service")) return run;
    throw new MwkError("not_found", `The daemon has no session "${id}". "mwk daemon list" shows them.`);
  }

  /** For a call that may start the run's process. */
  admit(run: Run): Run {
    if (run.isLive || this.all().filter(({ isLive }) => isLive).length < MAX_LIVE) return run;
    throw new MwkError("retryable", `The daemon runs at most ${MAX_LIVE} sessions at once. Try again later.`);
  }

  view(runs: Run[]): RunView[] {
    const open = runs.some(({ isLive }) => isLive) ? new ApprovalStore(this.home).open() : [];
    return runs.map(({ record, working, isLive, raised }) => {
      const waiting = open.filter(
        ({ hash, session, waiter }) => (session === record.id || raised.has(hash)) && waiter && isAlive(waiter),
      );
      const approvals = waiting.map(({ hash, summary }) => ({ hash, summary }));
      const resting = working ? "running" : (record.result?.stop ?? "idle");
      return { ...record, approvals, state: isLive && approvals.length > 0 ? "waiting" : resting };
    });
  }
}

/** For a list of many: the start of each prompt, and no answers. */
export function inBrief({ job, result, earlier, ...run }: RunView): RunView {
  const bare = (outcome: TurnResult) => ({ ...outcome, text: "" });
  return {
    ...run,
    job: job && shortened(job),
    result: result && bare(result),
    earlier: earlier?.map((one) => ({ ...one, result: bare(one.result) })),
  };
}

function readRecord(path: string): RunRecord {
  let record: RunRecord | undefined;
  try {
    record = JSON.parse(readText(path) ?? "");
  } catch {}
  requireFormat(record, path);
  if (record?.id && record.startedAt) return record;
  throw new MwkError("config", `${path} is damaged. Remove it: its session stays saved in its project.`);
}
