import { Cron } from "croner";
import * as z from "zod/mini";
import { parseJsonFile } from "../../../capabilities/validate.ts";
import { readText, withLock, writeAtomic } from "../../../sandbox/disk.ts";
import { MwkError, toFailure } from "../../../sandbox/errors.ts";
import { daemonFiles } from "./protocol.ts";
import type { Run } from "./run.ts";
import type { Runs } from "./runs.ts";

const scheduleSchema = z.strictObject({
  flow: z.string(),
  cwd: z.string(),
  cron: z.string(),
  inputs: z.optional(z.record(z.string(), z.unknown())),
});
export type Schedule = z.infer<typeof scheduleSchema>;

const fileSchema = z.strictObject({ format: z.literal(1), schedules: z.array(scheduleSchema) });

export function readSchedules(home: string): Schedule[] {
  const path = daemonFiles(home).schedules;
  const text = readText(path);
  return text === undefined ? [] : parseJsonFile(fileSchema, text, path).schedules;
}

export function changeSchedules(home: string, change: (schedules: Schedule[]) => Schedule[]): void {
  const path = daemonFiles(home).schedules;
  withLock(path, () =>
    writeAtomic(path, JSON.stringify({ format: 1, schedules: change(readSchedules(home)) }, null, 2)),
  );
}

export function nextTime(cron: string): Date {
  try {
    const next = new Cron(cron).nextRun();
    if (next) return next;
    throw new Error("it never comes");
  } catch (error) {
    throw new MwkError("config", `"${cron}" is no schedule (${toFailure(error).message}). Write it like "0 3 * * *".`);
  }
}

/** Starts each flow when its time comes, unless its last run is still going. Returns how to stop. */
export function keepSchedules(home: string, runs: Runs, warn: (error: unknown) => void): () => void {
  const jobs = readSchedules(home).map(({ cron, cwd, flow, inputs }) => {
    const isThis = ({ record, working }: Run) =>
      working && record.job && "flow" in record.job && record.job.flow === flow;
    return new Cron(cron, { catch: warn }, () => {
      if (!runs.all().some(isThis)) runs.admit(runs.open({ cwd, owner: "person" })).start({ flow, inputs });
    });
  });
  return () => {
    for (const job of jobs) job.stop();
  };
}
