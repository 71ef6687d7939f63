// The checkpoints of one project on disk, in mwk's home folder, which several processes may share.
import { randomBytes } from "node:crypto";
import { existsSync, linkSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isAlive, readText, writeAtomic } from "../../sandbox/disk.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { look } from "../../sandbox/workspace/entries.ts";
import { Baseline } from "./baseline.ts";
import { Blocks } from "./blocks.ts";
import { type Blob, contentOf, type Version } from "./version.ts";

export interface StoredGit {
  head: string;
  refs: Record<string, string>;
  /** Absent if the step left the index alone. */
  index?: Blob;
}

/** One turn, or one undo: what it changed. */
export interface Step {
  format: 1;
  session: string;
  roots: string[];
  changes: [path: string, before: Version, after: Version][];
  git?: [before: StoredGit, after: StoredGit];
  /** mwk died during the turn, so later changes cannot be told from the turn's own. */
  interrupted?: boolean;
}

/** A turn that has begun to change things. Its baseline lies beside it. */
export interface OpenTurn {
  format: 1;
  session: string;
  roots: string[];
  git?: StoredGit;
}

export type Stack = "undo" | "redo";

export const LIMITS = { steps: 100, bytes: 256 << 20 };
/** A block that another process wrote may not be named anywhere yet. */
const GRACE_MS = 3600_000;

const ownerOf = (id: string): number => Number(id.split("-").at(-2));

export class Store {
  readonly blocks: Blocks;
  #lastTime = 0;

  constructor(readonly folder: string) {
    this.blocks = new Blocks(join(folder, "blocks"));
  }

  /** IDs sort by time. */
  newId(): string {
    this.#lastTime = Math.max(this.#lastTime + 1, Date.now());
    return `${String(this.#lastTime).padStart(15, "0")}-${process.pid}-${randomBytes(3).toString("hex")}`;
  }

  #names(folder: string): string[] {
    const path = join(this.folder, folder);
    return existsSync(path) ? readdirSync(path).sort() : [];
  }

  /** Oldest first. */
  ids(folder: Stack | "open"): string[] {
    return this.#names(folder).flatMap((name) => (name.endsWith(".json") ? name.slice(0, -5) : []));
  }

  #read<T>(folder: string, id: string): T {
    const file = join(this.folder, folder, `${id}.json`);
    let record: { format?: number };
    try {
      record = JSON.parse(readText(file) ?? "");
    } catch {
      throw new MwkError("failed", `The checkpoint ${file} is damaged. Remove it to reach the ones before it.`);
    }
    if (record.format !== 1) throw new MwkError("config", `A newer mwk wrote the checkpoint ${file}. Upgrade mwk.`);
    return record as T;
  }

  step(stack: Stack, id: string): Step {
    return this.#read(stack, id);
  }

  push(stack: Stack, step: Step, id = this.newId()): void {
    writeAtomic(join(this.folder, stack, `${id}.json`), JSON.stringify(step));
  }

  remove(stack: Stack, id: string): void {
    rmSync(join(this.folder, stack, `${id}.json`), { force: true });
  }

  get baselineFile(): string {
    return join(this.folder, "baseline");
  }

  /** The last one saved, if every block that it names is still here. */
  loadBaseline(): Baseline {
    const baseline = Baseline.load(this.baselineFile) ?? new Baseline();
    this.hold(baseline);
    const present = new Set(this.#names("blocks"));
    return [...baseline.blocks.keys()].every((block) => present.has(block)) ? baseline : new Baseline();
  }

  saveBaseline(baseline: Baseline): void {
    writeAtomic(this.baselineFile, baseline.format());
    baseline.isChanged = false;
  }

  /** Keeps other processes from pruning the blocks of a baseline in memory. */
  hold(baseline: Baseline | undefined): void {
    const file = join(this.folder, "held", `${process.pid}`);
    if (baseline) writeAtomic(file, [...baseline.blocks.keys()].join("\n"));
    else rmSync(file, { force: true });
  }

  /** Saves what is needed to undo a turn if this process dies in it. */
  open(id: string, turn: OpenTurn, baseline: Baseline): void {
    const file = join(this.folder, "open", id);
    writeAtomic(`${file}.baseline`, baseline.format());
    writeAtomic(`${file}.json`, JSON.stringify(turn));
    if (!baseline.isChanged) return;
    try {
      linkSync(`${file}.baseline`, `${file}.tmp`);
      renameSync(`${file}.tmp`, this.baselineFile);
    } catch {
      this.saveBaseline(baseline);
    }
    baseline.isChanged = false;
  }

  openTurn(id: string): { turn: OpenTurn; baseline?: Baseline } {
    return { turn: this.#read("open", id), baseline: Baseline.load(join(this.folder, "open", `${id}.baseline`)) };
  }

  /** The open turns of other processes, living or dead. A container can give this process a dead one's number. */
  othersOpen(own: Iterable<string>, alive: boolean): string[] {
    const ownIds = new Set(own);
    return this.ids("open").filter(
      (id) => !ownIds.has(id) && (ownerOf(id) !== process.pid && isAlive(ownerOf(id))) === alive,
    );
  }

  close(id: string): void {
    for (const ending of ["json", "baseline"]) rmSync(join(this.folder, "open", `${id}.${ending}`), { force: true });
  }

  /** Drops the oldest steps past the limits, but never the newest, and then every block that nothing names. */
  prune(baseline: Baseline, limits = LIMITS): void {
    const files = new Map(this.#names("blocks").map((name) => [name, look(join(this.blocks.folder, name))]));
    const sizeOf = (blocks: Iterable<string>) =>
      [...blocks].reduce((sum, name) => sum + (files.get(name)?.size ?? 0), 0);
    const steps = (["undo", "redo"] as const)
      .flatMap((stack) => this.ids(stack).map((id) => ({ stack, id })))
      .sort((a, b) => (a.id < b.id ? 1 : -1));
    const bytesOfStep = ({ stack, id }: (typeof steps)[number]) =>
      look(join(this.folder, stack, `${id}.json`))?.size ?? 0;
    const history =
      sizeOf(files.keys()) - sizeOf(baseline.blocks.keys()) + steps.reduce((sum, step) => sum + bytesOfStep(step), 0);
    if (steps.length <= limits.steps && history <= limits.bytes) return;

    const kept = new Set([...baseline.blocks.keys(), ...this.#inUse()]);
    let bytes = 0;
    for (const [at, step] of steps.entries()) {
      const blocks = blocksOf(this.step(step.stack, step.id)).filter((block) => !kept.has(block));
      bytes += sizeOf(blocks) + bytesOfStep(step);
      // Going a tenth below the limits spares the next turns this work.
      if (at > 0 && (at >= limits.steps * 0.9 || bytes > limits.bytes * 0.9)) this.remove(step.stack, step.id);
      else for (const block of blocks) kept.add(block);
    }
    for (const [name, stats] of files) {
      const owner = Number.parseInt(name, 10);
      const isYoung = owner !== process.pid && isAlive(owner) && Date.now() - (stats?.mtimeMs ?? 0) < GRACE_MS;
      if (!kept.has(name) && !isYoung) rmSync(join(this.blocks.folder, name), { force: true });
    }
    this.saveBaseline(baseline);
  }

  /** Whether most of what the baseline's blocks take up is no longer used, so that a fresh copy would be smaller. */
  isWasteful(baseline: Baseline): boolean {
    if (baseline.blocks.size < 64) return false;
    const sizes = [...baseline.blocks.keys()].map((name) => look(join(this.blocks.folder, name))?.size ?? 0);
    return sizes.reduce((sum, size) => sum + size, 0) > baseline.bytes + LIMITS.bytes / 4;
  }

  /** The blocks of open turns and of other living processes. */
  #inUse(): string[] {
    const open = this.ids("open").flatMap((id) => [...(this.openTurn(id).baseline?.blocks.keys() ?? [])]);
    const held = this.#names("held").flatMap((name) => {
      const file = join(this.folder, "held", name);
      if (isAlive(Number.parseInt(name, 10)))
        return name === `${process.pid}` ? [] : (readText(file)?.split("\n") ?? []);
      rmSync(file, { force: true });
      return [];
    });
    return [...open, ...held];
  }
}

function blocksOf({ changes, git }: Step): string[] {
  const contents = changes.flatMap(([, before, after]) => [contentOf(before), contentOf(after)]);
  const blobs = [
    ...contents.filter((content) => content.kind === "file"),
    ...(git ?? []).flatMap(({ index }) => index ?? []),
  ];
  return [...new Set(blobs.map(({ block }) => block))];
}
