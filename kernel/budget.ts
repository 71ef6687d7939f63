import type { Limits } from "../capabilities/config.ts";
import type { Spend } from "../capabilities/contract.ts";
import type { Budget, Cost } from "../capabilities/host.ts";

type Kind = keyof Limits;

/** High enough to stop only a runaway. */
export const DEFAULT_LIMITS = {
  usd: Number.POSITIVE_INFINITY,
  tokens: 2e9,
  steps: 10_000,
  seconds: 86_400,
  bytes_written: 50 * 2 ** 30,
  files_changed: 500_000,
} satisfies Required<Limits>;

const KINDS = Object.keys(DEFAULT_LIMITS) as Kind[];

/** The lower of each pair of limits. */
export function tighter(a: Limits, b: Limits = {}): Limits {
  return Object.fromEntries(KINDS.map((kind) => [kind, Math.min(a[kind] ?? Infinity, b[kind] ?? Infinity)]));
}

export class RunBudget implements Budget {
  private readonly used = { usd: 0, tokens: 0, steps: 0, seconds: 0, bytes_written: 0, files_changed: 0 };
  private readonly files = new Set<string>();
  private unpricedCalls = 0;

  constructor(
    readonly limits: Limits,
    readonly parent?: RunBudget,
  ) {}

  get spend(): Spend {
    const { usd, tokens, steps } = this.used;
    return { usd: Number(usd.toFixed(10)), tokens, steps, unpricedCalls: this.unpricedCalls };
  }

  left(kind: Kind): number {
    return Math.min((this.limits[kind] ?? Infinity) - this.used[kind], this.parent?.left(kind) ?? Infinity);
  }

  /** The first limit, here or above, that `cost` would pass or that has been passed already. */
  overrun(cost: Cost): { budget: RunBudget; kind: Kind; limit: number; needed: number } | undefined {
    for (const kind of KINDS) {
      const [limit = Infinity, needed] = [this.limits[kind], this.used[kind] + this.amount(kind, cost)];
      if (needed > limit + 1e-9) return { budget: this, kind, limit, needed };
    }
    return this.parent?.overrun(cost);
  }

  charge(cost: Cost): void {
    for (const kind of KINDS) this.used[kind] += this.amount(kind, cost);
    for (const file of cost.files ?? []) this.files.add(file);
    this.unpricedCalls += cost.unpricedCalls ?? 0;
    this.parent?.charge(cost);
  }

  child(limits: Limits): RunBudget {
    return new RunBudget(limits, this);
  }

  private amount(kind: Kind, cost: Cost): number {
    if (kind !== "files_changed") return cost[kind] ?? 0;
    return cost.files ? new Set(cost.files.filter((file) => !this.files.has(file))).size : 0;
  }
}
