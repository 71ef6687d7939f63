import { type Context, type FlowGraph, fail, type GraphNode } from "../sdk/index.ts";

const FIRST_DELAY_MS = 250;
const MAX_DELAY_MS = 30_000;

/** Lets `size` pieces of work run at once, in the order in which they came. */
function limiter(size: number) {
  const waiting: (() => void)[] = [];
  let [running, next] = [0, 0];
  return async <T>(work: () => Promise<T>): Promise<T> => {
    if (running < size) running++;
    else await new Promise<void>((wake) => waiting.push(wake));
    try {
      return await work();
    } finally {
      if (next < waiting.length) waiting[next++]?.();
      else running--;
    }
  };
}

/** Runs each node once those it needs have finished. After a failure nothing new starts, and what is running ends. */
export async function schedule({ nodes, parallel }: FlowGraph, kernel: Context): Promise<void> {
  const inTurn = limiter(parallel);
  let failure: unknown;
  const sleepers = new Set<() => void>();
  const stop = (error: unknown) => {
    failure ??= error;
    for (const wake of sleepers) wake();
  };
  kernel.signal.addEventListener("abort", () => stop(kernel.signal.reason));
  const unlessStopped = <T>(work: () => Promise<T>) =>
    inTurn(async () => (failure ? undefined : work().catch((error) => void stop(error))));
  const sleep = (ms: number) =>
    new Promise<void>((wake) => {
      sleepers.add(wake);
      setTimeout(wake, ms);
    });

  async function step(node: string, item?: number): Promise<void> {
    for (let delay = FIRST_DELAY_MS; ; delay = Math.min(2 * delay, MAX_DELAY_MS)) {
      const result = await unlessStopped(() => kernel.call("flow.step", { node, item }));
      if (!result?.again || failure) return;
      await sleep(delay);
    }
  }

  async function run({ id: node, maps, hasCondition }: GraphNode): Promise<void> {
    if (!maps && !hasCondition) return step(node);
    const entry = await unlessStopped(() => kernel.call("flow.enter", { node }));
    if (!entry || entry.skipped) return;
    if (!maps) return step(node);
    await Promise.all(Array.from({ length: entry.items }, (_, item) => step(node, item)));
    await unlessStopped(() => kernel.call("flow.gather", { node }));
  }

  const byId = new Map(nodes.map((node) => [node.id, node]));
  const finished = new Map<string, Promise<void>>();
  const finish = (id: string): Promise<void> => {
    const node = byId.get(id) ?? fail("invalid", `There is no node "${id}".`);
    // Starting in a later tick keeps a long chain off the stack.
    if (!finished.has(id))
      finished.set(
        id,
        Promise.resolve()
          .then(() => Promise.all(node.needs.map(finish)))
          .then(() => run(node)),
      );
    return finished.get(id) as Promise<void>;
  };
  await Promise.all(nodes.map(({ id }) => finish(id)));
  if (failure) throw failure;
}
