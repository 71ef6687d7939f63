import { Worker } from "node:worker_threads";
import { systemCode } from "./errors.ts";
import { builtFile } from "./paths.ts";
import type { Runner } from "./runner.ts";

export const WORKER_MEMORY_MB = 1024;

/** A thread that boots now and is told later which bundled plugin to run. */
export interface BlankWorker {
  run(bundle: string, cacheFolder: string): Runner;
}

export function startWorker(memoryMb = WORKER_MEMORY_MB): BlankWorker {
  const worker = new Worker(builtFile("worker.cjs"), {
    env: {},
    execArgv: [],
    // Captured and never read, so that nothing a plugin prints reaches the terminal.
    stdout: true,
    stderr: true,
    resourceLimits: { maxOldGenerationSizeMb: memoryMb, maxYoungGenerationSizeMb: 6 },
  });
  const ended = new Promise<string>((resolve) => {
    worker.on("error", (error) =>
      resolve(
        systemCode(error) === "ERR_WORKER_OUT_OF_MEMORY"
          ? `used more than its ${memoryMb} MB of memory`
          : `crashed (${error?.message})`,
      ),
    );
    worker.on("exit", (code) => resolve(`exited with code ${code}`));
  });
  return {
    run(bundle, cacheFolder) {
      worker.postMessage({ bundle, cacheFolder });
      return {
        port: { send: (message) => worker.postMessage(message), listen: (receive) => worker.on("message", receive) },
        ended,
        kill: () => void worker.terminate(),
      };
    },
  };
}
