// Charges what commands write to the budget, and journals which files those were.
import { look } from "../../sandbox/workspace/entries.ts";
import { isGenerated } from "../checkpoints/generated.ts";
import type { Call, Host } from "../host.ts";
import { type Workspace, workspaceOf } from "../workspace.ts";

/** File times lag the clock by up to one tick. */
const TICK_MS = 20;

export class Meter {
  readonly #workspace: Workspace;
  readonly #sizes = new Map<string, { size: number; changed: number }>();
  #changed = new Set<string>();
  #since = 0;
  #unsubscribe?: () => void;

  constructor(host: Host) {
    this.#workspace = workspaceOf(host);
  }

  /** Call it after the workspace's `sync`, so that earlier changes are not counted. */
  start(): void {
    if (this.#unsubscribe) return;
    this.#since = Date.now() - TICK_MS;
    this.#unsubscribe = this.#workspace.onChange((paths) => {
      for (const path of paths) this.#changed.add(path);
    });
  }

  stop(): void {
    this.#unsubscribe?.();
    this.#unsubscribe = undefined;
  }

  /** A file that grows costs its growth, and any other change its size. Dependency folders cost bytes, not files. */
  charge(call: Call): void {
    if (this.#changed.size === 0) return;
    const reported = [...this.#changed];
    this.#changed = new Set();
    const folders = new Set(reported.filter((path) => look(path)?.isDirectory()));
    const isFresh = (path: string) => {
      const stats = look(path);
      return stats !== undefined && !stats.isDirectory() && stats.ctimeMs >= this.#since;
    };
    const below = folders.size > 0 ? this.#workspace.matching(isFresh, [...folders]) : [];
    const files = [...new Set([...reported.filter((path) => !folders.has(path)), ...below])];
    let bytes = 0;
    for (const path of files) {
      const { size = 0, ctimeMs: changed = 0 } = look(path) ?? {};
      const before = this.#sizes.get(path);
      if (before?.changed === changed && before.size === size) continue;
      bytes += before && before.size < size ? size - before.size : size;
      this.#sizes.set(path, { size, changed });
    }
    const paths = files.filter((path) => !isGenerated(path));
    call.budget.charge({ bytes_written: bytes, files: paths });
    if (paths.length > 0) call.record("lineage", { paths });
  }
}
