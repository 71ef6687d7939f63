// One run of an approved plan. The journal is its only log, so a run resumes from the records that it left.
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import type { Limits } from "../config.ts";
import type { Call, Host } from "../host.ts";
import { tapeOf } from "../model/tape.ts";
import { confined } from "./confine.ts";
import { schemaProblem } from "./engine.ts";
import { MAX_OUTPUT_BYTES, operate, type Step } from "./operators.ts";
import type { FlowPlan, PlannedNode } from "./plan.ts";
import { lacksSignature } from "./signatures.ts";
import { ArtifactStore, canonical, digestOf } from "./store.ts";
import { fill, pick, referencesIn } from "./template.ts";

const MAX_ITEMS = 10_000;
const MAX_DEPTH = 64;
/** No retry mends these, and no optional node hides them. */
const FATAL = ["budget", "cancelled", "config", "consent"];
const ORIGINS = { read: "file", glob: "file", http: "web", tool: "tool", model: "model", agent: "model" } as const;

/** The journal's record of a value that a run was given or has made. */
export interface Artifact {
  /** A node's name, `NODE[3]` for an item of its list, or `inputs.NAME`. */
  label: string;
  artifact: string;
  use?: string;
  operator?: string;
  /** By label, the artifacts that it was made from. */
  from: Record<string, string>;
  /** The kinds of untrusted source that have had a part in it. */
  untrusted: string[];
  outcome: "given" | "made" | "gathered" | "reused" | "skipped" | "failed";
  ms?: number;
  /** Null when unknown. */
  usd?: number | null;
  /** What its model calls cost and took when they were recorded. */
  replayed?: { usd: number | null; ms: number };
  /** What was left of the run's budget. */
  left?: Limits;
}

const isTruthy = (value: unknown) => (Array.isArray(value) ? value.length > 0 : Boolean(value));

const isShallow = (value: unknown, depth = MAX_DEPTH): boolean =>
  typeof value !== "object" || (depth > 0 && Object.values(value ?? {}).every((inner) => isShallow(inner, depth - 1)));

export class Run {
  readonly finished: Map<string, Artifact>;
  private readonly store: ArtifactStore;
  private readonly values = new Map<string, unknown>();
  private readonly lists = new Map<string, unknown[]>();
  private readonly attempts = new Map<string, { count: number; isOpen: boolean; ms: number; usd: number | null }>();
  /** Steps that hold a reservation of the money budget. */
  private readonly spending = new Set<Promise<unknown>>();
  private readonly earlier: Artifact[];
  private renewal?: Promise<void>;
  private isMoneyTight = false;
  private nodesDone = 0;

  /** `call` carries the run's budget and its seal. `chargeTime` brings that budget's clock up to date. */
  constructor(
    readonly id: string,
    private readonly call: Call,
    private readonly plan: FlowPlan,
    private readonly options: { sealed: boolean; earlier: Artifact[]; chargeTime(): void },
  ) {
    this.store = new ArtifactStore(call.host.project);
    this.earlier = options.earlier;
    this.finished = new Map(options.earlier.map((artifact) => [artifact.label, artifact]));
    this.nodesDone = [...plan.nodes.keys()].filter((node) => this.finished.has(node)).length;
  }

  async give(name: string, value: unknown): Promise<void> {
    await this.finish({ label: `inputs.${name}`, from: {}, untrusted: [], outcome: "given" }, value);
  }

  artifactOf(label: string): string {
    const artifact = this.finished.get(label)?.artifact;
    if (!artifact) throw new MwkError("denied", `${label} has not finished.`);
    return artifact;
  }

  private load(label: string): unknown {
    const artifact = this.artifactOf(label);
    if (!this.values.has(artifact)) this.values.set(artifact, this.store.get(artifact));
    return this.values.get(artifact);
  }

  readonly look = (path: string[]): unknown => pick(this.load(labelOf(path)), path, 2);

  async enter(id: string): Promise<{ skipped: boolean; items: number }> {
    const node = this.ready(id);
    try {
      if (await this.isSettled(node)) return { skipped: true, items: 0 };
      return { skipped: false, items: node.spec.map ? this.listOf(node).length : 0 };
    } catch (error) {
      throw this.blame(id, error);
    }
  }

  async gather(id: string): Promise<void> {
    const node = this.ready(id);
    if (await this.isSettled(node)) return;
    const labels = this.listOf(node).map((_, item) => `${id}[${item}]`);
    const sources = labels.length > 0 ? labels : sourcesOf(node);
    await this.finish(
      { ...this.about(node, id, sources), outcome: "gathered" },
      labels.map((label) => this.load(label)),
    );
  }

  async step(id: string, item?: number): Promise<{ again: boolean }> {
    const node = this.ready(id);
    const { spec } = node;
    const label = item === undefined ? id : `${id}[${item}]`;
    if (this.finished.has(label) || (await this.isSettled(node))) return { again: false };
    const tries = this.attempts.get(label) ?? { count: 0, isOpen: false, ms: 0, usd: 0 };
    const isItem = spec.map ? item !== undefined && item < this.listOf(node).length : item === undefined;
    if (!isItem || tries.isOpen || tries.count > spec.retries)
      throw new MwkError("denied", `The approved plan has no further step ${label}.`);
    this.attempts.set(label, Object.assign(tries, { count: tries.count + 1, isOpen: true }));

    const began = performance.now();
    const budget = this.call.budget.child({});
    const about = this.about(node, label, sourcesOf(node));
    const cost = () => {
      const { usd, unpricedCalls } = budget.spend;
      const replayed = tapeOf(this.call.host).replayed.get(label);
      const total = tries.usd === null || unpricedCalls > 0 ? null : tries.usd + usd;
      return { ms: Math.round(tries.ms + performance.now() - began), usd: total, replayed };
    };
    try {
      const key = this.keyOf(node, about.from, item);
      // Whatever the step writes, before it has an artifact, follows from these.
      this.call.record("flow.step", { step: `${this.id}/${label}`, use: spec.use, from: Object.keys(about.from) });
      const known = key && this.store.recall(key);
      const value = known ? this.store.get(known) : await this.produce(node, label, item, budget);
      const { artifact } = await this.finish({ ...about, outcome: known ? "reused" : "made", ...cost() }, value);
      if (key && !known && !canonical(value).includes("[redacted:")) this.store.remember(key, artifact);
      return { again: false };
    } catch (error) {
      const failure = this.blame(label, error);
      const spent = cost();
      Object.assign(tries, { ms: spent.ms, usd: spent.usd });
      this.call.record("flow.failure", {
        step: `${this.id}/${label}`,
        message: failure.message,
        ...spent,
        left: this.left(),
      });
      const again = tries.count <= spec.retries && failure.code !== "denied";
      if (FATAL.includes(failure.code) || !(again || spec.optional)) throw failure;
      this.say(`${failure.message}${again ? " Trying again." : ""}`, "warning");
      if (!again) await this.finish({ ...about, outcome: "failed", ...spent }, null);
      return { again };
    } finally {
      tries.isOpen = false;
    }
  }

  /** In the limits that the plan sets. */
  left(): Limits {
    this.options.chargeTime();
    const kinds = Object.keys(this.plan.budget) as (keyof Limits)[];
    return Object.fromEntries(kinds.map((kind) => [kind, Number(this.call.budget.left(kind).toFixed(6))]));
  }

  private async produce(node: PlannedNode, label: string, item: number | undefined, budget = this.call.budget) {
    const { spec, grant } = node;
    const listed = [...referencesIn(spec.map, [])].map(({ path }) => labelOf(path));
    const step = (call: Call): Step => ({
      call,
      plan: this.plan,
      node,
      label,
      look: (path) => (path[0] === "item" ? pick(this.listOf(node)[item ?? 0], path, 1) : this.look(path)),
      isUntrusted: (path) =>
        (path[0] === "item" ? listed : [labelOf(path)]).some((one) => this.finished.get(one)?.untrusted.length),
      signed: (url) => this.signed(url, budget !== this.call.budget),
    });
    const work = () =>
      confined(this.call, this.plan, node, { step: `${this.id}/${label}`, budget }, (call) => operate(step(call)));
    const raw = await (grant.model ? this.spend(work, spec.use === "model") : work());
    if (!isShallow(raw)) throw new MwkError("failed", `Its output is nested more than ${MAX_DEPTH} levels deep.`);
    const value = this.plan.signatures.hideIn(raw);
    const problem = spec.output !== undefined && (await schemaProblem(this.call, spec.output, value));
    if (problem) throw new MwkError("failed", `Its output does not match its schema: ${problem}.`);
    return value;
  }

  /** A model call reserves its worst case. Once one has not fitted beside the others, each is tried alone. */
  private async spend<T>(work: () => Promise<T>, canWait: boolean): Promise<T> {
    const isAlone = canWait && this.isMoneyTight;
    while (isAlone && this.spending.size > 0) await Promise.allSettled([...this.spending]);
    const working: Promise<T> = work().finally(() => this.spending.delete(working));
    this.spending.add(working);
    try {
      return await working;
    } catch (error) {
      if (!canWait || isAlone || toFailure(error).code !== "budget") throw error;
      this.isMoneyTight = true;
      return this.spend(work, canWait);
    }
  }

  /** Signatures are never stored, so a resumed run asks again for the pages that held them. */
  private async signed(url: string, mayRenew: boolean): Promise<string> {
    const { signatures } = this.plan;
    if (mayRenew && !signatures.restore(url)) {
      this.renewal ??= this.renew();
      await this.renewal;
    }
    const restored = signatures.restore(url);
    if (restored) return restored;
    throw new MwkError("failed", "The signature of its URL was not stored. Give that input again, or start a new run.");
  }

  private async renew(): Promise<void> {
    for (const { label } of this.earlier) {
      const [, id = "", item] = /^([^[]*)(?:\[(\d+)\])?/.exec(label) ?? [];
      const node = this.plan.nodes.get(id);
      if (node?.spec.use !== "http" || node.spec.method !== "GET" || !node.spec.map !== !item) continue;
      if (lacksSignature(canonical(this.load(label)))) await this.produce(node, label, item ? Number(item) : undefined);
    }
  }

  private keyOf({ spec, digest }: PlannedNode, from: Artifact["from"], item?: number): string | undefined {
    const { isActive } = tapeOf(this.call.host);
    if (!("deterministic" in spec && spec.deterministic) || this.options.sealed || (spec.use === "model" && isActive))
      return undefined;
    const look = (path: string[]) => (path[0] === "item" ? null : this.finished.get(labelOf(path))?.artifact);
    const { map: _, when: __, ...work } = spec;
    // An item's result does not depend on the rest of its list.
    const values = item === undefined ? from : [fill(work, look), this.lists.get(digest)?.[item]];
    return digestOf({ format: 1, digest, values });
  }

  private ready(id: string): PlannedNode {
    const node = this.plan.nodes.get(id);
    if (node?.needs.every((need) => this.finished.has(need))) return node;
    throw new MwkError("denied", `The approved plan does not let ${id} run now.`);
  }

  /** Skips a node whose condition is false, or that needs one that was skipped. */
  private async isSettled(node: PlannedNode): Promise<boolean> {
    const { id, needs, spec } = node;
    if (this.finished.has(id)) return true;
    const isCutOff = needs.some((need) => this.finished.get(need)?.outcome === "skipped");
    if (!isCutOff && (!spec.when || isTruthy(fill(spec.when, this.look)))) return false;
    await this.finish({ ...this.about(node, id, sourcesOf(node)), outcome: "skipped" }, null);
    return true;
  }

  private listOf({ spec, digest }: PlannedNode): unknown[] {
    const list = this.lists.get(digest) ?? fill(spec.map, this.look);
    if (!Array.isArray(list) || list.length > MAX_ITEMS)
      throw new MwkError("failed", `Its map needs a list of up to ${MAX_ITEMS} items, and ${spec.map} is not one.`);
    this.lists.set(digest, list);
    return list;
  }

  private about({ spec, digest, grant }: PlannedNode, label: string, sources: string[]) {
    const from = sources.map((source) => this.finished.get(source) as Artifact);
    const own: string[] = spec.use in ORIGINS ? [ORIGINS[spec.use as keyof typeof ORIGINS]] : [];
    if (spec.use !== "write" && grant.capabilities.includes("files.read")) own.push("file");
    if (grant.domains.length > 0 || grant.serverHosts) own.push("web");
    return {
      label,
      use: spec.use,
      operator: digest,
      from: Object.fromEntries(from.map((one) => [one.label, one.artifact])),
      untrusted: [...new Set([...own, ...from.flatMap(({ untrusted }) => untrusted)])].sort(),
    };
  }

  private async finish(about: Omit<Artifact, "artifact">, value: unknown): Promise<Artifact> {
    const { label, outcome, ms, usd } = about;
    const text = canonical(value);
    const bytes = Buffer.byteLength(text);
    if (bytes > 4 * MAX_OUTPUT_BYTES) throw new MwkError("failed", `${label} is over ${MAX_OUTPUT_BYTES >> 18} MiB.`);
    await this.call.admit({ bytes_written: outcome === "reused" ? 0 : bytes });
    const made = { ...about, artifact: this.store.put(text), left: this.left() };
    this.call.record("artifact", { step: `${this.id}/${label}`, ...made });
    this.finished.set(label, made);
    if (this.plan.nodes.has(label)) this.nodesDone++;
    const how = outcome === "made" ? `${ms} ms${usd ? `, $${usd.toFixed(4)}` : ""}` : outcome;
    if (outcome !== "given")
      this.say(`[${this.nodesDone}/${this.plan.nodes.size}] ${label} ${made.artifact.slice(0, 12)} (${how})`);
    return made;
  }

  private blame(label: string, error: unknown): MwkError {
    const { code, message } = toFailure(this.call.signal.aborted ? this.call.signal.reason : error);
    const cause = this.plan.signatures
      .hide(message)
      .replace("That was this task's share.", "Raise it under budget in the flow.");
    return new MwkError(code === "invalid" ? "failed" : code, `${label}: ${cause}`);
  }

  private say(text: string, level: "info" | "warning" = "info"): void {
    this.call.session.publish({ type: "notice", level, text });
  }
}

const labelOf = ([root, name = ""]: string[]) => (root === "inputs" ? `inputs.${name}` : name);

const sourcesOf = ({ uses }: PlannedNode) => [...uses.inputs.map((name) => `inputs.${name}`), ...uses.nodes];

const createRuns = () => new Map<string, Run>();
export const runsOf = (host: Host): Map<string, Run> => host.resources.use(createRuns);
