import { visible } from "../../capabilities/visible.ts";
import { exitCodeOf, toFailure } from "../../sandbox/errors.ts";
import type { BlankWorker } from "../../sandbox/worker.ts";

export type Main = (args: string[], spareWorkers: BlankWorker[]) => Promise<number>;

function report(error: unknown): number {
  const failure = toFailure(error);
  if (failure.message) process.stderr.write(`mwk: ${visible(failure.message)}\n`);
  return exitCodeOf(failure);
}

/** Whatever goes wrong ends as one message and an exit code, never a stack trace. */
export function reportingErrors(main: Main): Main {
  return (args, spareWorkers) => {
    process.on("uncaughtException", (error) => process.exit(report(error)));
    return main(args, spareWorkers).catch(report);
  };
}
