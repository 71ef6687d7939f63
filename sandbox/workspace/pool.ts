// Threads for work that would hold up the kernel's own.
import type { Piscina } from "piscina";
import { builtFile } from "../paths.ts";
import type * as tasks from "./pool-tasks.ts";

type Tasks = typeof tasks;

/** No thread starts before the first task, and none outlasts its work by long. */
export class Pool {
  #piscina?: Promise<Piscina>;

  async run<Name extends keyof Tasks>(
    name: Name,
    input: Parameters<Tasks[Name]>[0],
  ): Promise<Awaited<ReturnType<Tasks[Name]>>> {
    this.#piscina ??= import("piscina").then(
      ({ Piscina }) =>
        new Piscina({
          filename: builtFile("pool-tasks.cjs"),
          minThreads: 0,
          maxThreads: 2,
          idleTimeout: 50,
          env: {},
          recordTiming: false,
        }),
    );
    return (await this.#piscina).run(input, { name });
  }

  async dispose(): Promise<void> {
    await (await this.#piscina)?.destroy();
  }
}

/** For `host.resources.use`. */
export const createPool = (): Pool => new Pool();
