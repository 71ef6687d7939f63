// Keeps a project's baseline current, and turns what changes during a turn into a step.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { tryLock } from "../../sandbox/disk.ts";
import { isTemporary, look, pinned } from "../../sandbox/workspace/entries.ts";
import { type GitState, gitOf } from "../git/mirror.ts";
import type { Host } from "../host.ts";
import { workspaceOf } from "../workspace.ts";
import { Baseline } from "./baseline.ts";
import { gitChange } from "./git-state.ts";
import { Refresh, type Report, survey } from "./refresh.ts";
import { type Step, Store } from "./store.ts";
import { ABSENT, addChange, type Changes } from "./version.ts";

const WORTH_SAVING_BYTES = 1 << 20;

export interface Turn {
  id: string;
  session: string;
  git?: GitState;
  changes: Changes;
}

const listed = (changes: Changes): Step["changes"] =>
  Array.from(changes, ([path, [before, after]]) => [path, before, after]);

export class Recorder {
  readonly store: Store;
  /** The turns of this process that have begun to change things. */
  readonly turns = new Map<string, Turn>();
  #baseline?: Baseline;
  /** What changed since the last refresh. Absent when everything has to be looked at. */
  #changed?: Set<string>;
  #writtenAtSave = 0;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(private readonly host: Host) {
    this.store = new Store(join(host.project.state, "checkpoints"));
    const workspace = workspaceOf(host);
    workspace.onChange((paths) => {
      for (const path of paths) {
        if (workspace.roots.includes(path)) this.#changed = undefined;
        else if (!/[\\/]node_modules[\\/]/.test(path)) this.#changed?.add(path);
      }
    });
  }

  /** Runs after everything that was asked for before it. */
  inOrder<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  /** Call it `inOrder`. */
  async refresh(): Promise<Baseline> {
    const { host, store, turns } = this;
    const workspace = workspaceOf(host);
    const baseline = this.#baseline ?? store.loadBaseline();
    this.#baseline = baseline;
    const report: Report = (...change) => {
      for (const { changes } of turns.values()) addChange(changes, ...change);
    };
    const pass = () =>
      new Refresh({
        host,
        baseline,
        blocks: store.blocks,
        roots: workspace.roots,
        report: turns.size ? report : undefined,
      });
    try {
      if (this.#changed) await workspace.sync();
      if (!this.#changed || !workspace.isExact) {
        this.#changed = new Set();
        await pass().folders(await survey(host, baseline));
        await workspace.sync();
      }
      const changed = this.#changed;
      if (!changed) return await this.refresh();
      this.#changed = new Set();
      await pass().paths(changed);
      await store.blocks.flush();
    } catch (error) {
      this.#changed = undefined;
      throw error;
    }
    if (baseline.isChanged) store.hold(baseline);
    return baseline;
  }

  /** Does the slow part ahead of need. */
  prepare(): Promise<void> {
    return this.inOrder(async () => {
      const { store } = this;
      if (!this.#baseline) {
        this.#baseline = store.loadBaseline();
        // A run that ended before its copy was whole has left blocks that nothing names.
        store.prune(this.#baseline);
      }
      const baseline = await this.refresh();
      // Otherwise a run that changes nothing would leave the next one to copy it all again.
      if (store.blocks.written - this.#writtenAtSave < WORTH_SAVING_BYTES && look(store.baselineFile)) return;
      store.saveBaseline(baseline);
      this.#writtenAtSave = store.blocks.written;
    });
  }

  open(session: string): Promise<Turn> {
    return this.inOrder(async () => {
      await this.recover();
      const baseline = await this.refresh();
      const git = gitOf(this.host).state();
      const turn: Turn = { id: this.store.newId(), session, git, changes: new Map() };
      const { roots } = workspaceOf(this.host);
      this.store.open(turn.id, { format: 1, session, roots, git: git && { head: git.head, refs: git.refs } }, baseline);
      this.turns.set(turn.id, turn);
      return turn;
    });
  }

  close({ id, session, git: before, changes }: Turn): Promise<void> {
    return this.inOrder(async () => {
      const { host, store } = this;
      try {
        const baseline = await this.refresh();
        const git = await gitChange(store.blocks, before, gitOf(host).state());
        await this.#finish(id, { format: 1, session, roots: workspaceOf(host).roots, changes: listed(changes), git });
        if (this.turns.size > 1) return;
        store.prune(baseline);
        if (!store.isWasteful(baseline)) return;
        this.#baseline = new Baseline();
        this.#changed = undefined;
      } finally {
        this.turns.delete(id);
      }
    });
  }

  async #finish(id: string, step: Step): Promise<void> {
    await this.store.blocks.flush();
    if (step.changes.length > 0 || step.git) this.store.push("undo", step, step.interrupted ? id : undefined);
    this.store.close(id);
  }

  /** Finishes the turns in which mwk died. Call it `inOrder`. */
  async recover(): Promise<void> {
    const { host, store } = this;
    for (const id of store.othersOpen(this.turns.keys(), false)) {
      const release = tryLock(join(store.folder, "open", id));
      if (!release) continue;
      try {
        const { turn, baseline } = store.openTurn(id);
        const { session, roots } = turn;
        const changes: Changes = new Map();
        if (baseline) {
          const report: Report = (...change) => addChange(changes, ...change);
          const stale = await survey(host, baseline);
          await new Refresh({ host, baseline, blocks: store.blocks, roots, report }).folders(stale);
        }
        for (const [path, [before]] of changes) {
          if (!isTemporary(path) || before !== ABSENT) continue;
          pinned(path, (name) => rmSync(name, { force: true }));
          changes.delete(path);
        }
        const now = gitOf(host).state();
        const before = turn.git && { head: turn.git.head, refs: turn.git.refs, index: now?.index };
        const git = await gitChange(store.blocks, before, now);
        await this.#finish(id, { format: 1, session, roots, changes: listed(changes), git, interrupted: true });
      } finally {
        release();
      }
    }
  }

  dispose(): void {
    if (this.#baseline) this.store.hold(undefined);
  }
}

const create = (host: Host): Recorder => new Recorder(host);

export const recorderOf = (host: Host): Recorder => host.resources.use(create);
