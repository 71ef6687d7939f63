import { MwkError } from "../../sandbox/errors.ts";
import type { ConversationDelta, Message, ModelInfo, Usage } from "../contract.ts";
import type { Budget, Call, Cost } from "../host.ts";
import { costOf } from "./catalogue.ts";

const DEFAULT_MAX_TOKENS = 32_000;
/** Below this, an answer is not worth asking for. */
const LEAST_MAX_TOKENS = 1024;
/** Providers scale an image down to fewer tokens than this. */
const IMAGE_TOKENS = 6000;

export const tokensOf = ({ input, output, cacheRead, cacheWrite }: Usage): number =>
  input + output + cacheRead + cacheWrite;

/** No token is shorter than a byte. */
const mostTokens = ({ content }: Message): number =>
  content.reduce(
    (sum, part) => sum + (part.type === "image" ? IMAGE_TOKENS : Buffer.byteLength(JSON.stringify(part))),
    0,
  );

/** An upper bound on a conversation's input tokens, kept from its deltas. */
class InputBound {
  private prefix = 0;
  /** For each message, the bound on all messages up to it. */
  private readonly totals: number[] = [];
  /** What the provider counted for the last request, less the bound on it. */
  private slack = 0;

  update({ keep, append, prefix }: ConversationDelta): number {
    if (prefix || keep < this.totals.length) this.slack = 0;
    if (prefix) this.prefix = Buffer.byteLength(JSON.stringify(prefix));
    this.totals.length = Math.min(keep, this.totals.length);
    for (const message of append) this.totals.push((this.totals.at(-1) ?? 0) + mostTokens(message));
    return this.bound + this.slack;
  }

  counted(tokens: number): void {
    this.slack = tokens - this.bound;
  }

  private get bound(): number {
    return this.prefix + (this.totals.at(-1) ?? 0);
  }
}

const createLedgers = () => ({ bounds: new Map<string, InputBound>(), allowances: new Map<string, Budget>() });

/** What `budgetUsd` in the caller's scopes leaves it, as a budget that only counts. */
export function allowanceOf(call: Call): Budget | undefined {
  const usd = Math.min(...(call.scopes("model") ?? []).map(({ budgetUsd }) => budgetUsd ?? Infinity));
  if (usd === Infinity) return undefined;
  const { allowances } = call.session.resources.use(createLedgers);
  const key = `${call.plugin.manifest.name} ${call.context.agent} ${usd}`;
  if (!allowances.has(key)) allowances.set(key, call.budget.child({ usd }));
  return allowances.get(key);
}

/** Reserves a call's worst case, shortening the answer to fit a money budget. `settle` bills what really happened. */
export async function reserve(call: Call, model: ModelInfo, request: ConversationDelta & { maxTokens?: number }) {
  const { bounds } = call.session.resources.use(createLedgers);
  const bound = bounds.get(request.conversation) ?? new InputBound();
  bounds.set(request.conversation, bound);
  const input = bound.update(request);
  const budget = allowanceOf(call) ?? call.budget;
  const { price } = model;
  if (!price && budget.left("usd") < Infinity) {
    const remedy = `Set it under "models" in your config, or run without a money budget.`;
    throw new MwkError("budget", `The price of ${model.id} is unknown, so a money budget cannot be kept. ${remedy}`);
  }
  const inputUsd = price ? (input * Math.max(price.input, price.cacheWrite)) / 1e6 : 0;
  const outputUsd = (price?.output ?? 0) / 1e6;
  const wanted = Math.min(request.maxTokens ?? DEFAULT_MAX_TOKENS, model.maxOutput ?? Infinity);
  const affordable = outputUsd ? Math.floor((budget.left("usd") - inputUsd) / outputUsd) : Infinity;
  const maxTokens = Math.min(wanted, Math.max(LEAST_MAX_TOKENS, affordable));
  const reserved = inputUsd + maxTokens * outputUsd;
  const admitted = budget === call.budget ? call : call.lease({ budget });
  try {
    await admitted.admit({ usd: reserved, steps: 1 });
  } finally {
    if (admitted !== call) (admitted as ReturnType<Call["lease"]>).end();
  }

  /** `outcome` is "refused" when the provider did no work, and "broken" when its stream ended early. */
  function settle(usage: Usage | undefined, outcome: "whole" | "broken" | "refused"): void {
    const usd = usage && price && costOf(price, usage);
    const unknown = outcome !== "refused" && usd === undefined && !(price && reserved === 0);
    // A call whose usage went missing keeps its reservation against a money budget.
    const kept = unknown && budget.left("usd") < Infinity ? reserved : 0;
    const cost: Cost = {
      usd: (usd ?? kept) - reserved,
      tokens: usage && tokensOf(usage),
      unpricedCalls: Number(unknown),
    };
    budget.charge(cost);
    if (outcome === "refused" && !usage) return;
    if (usage && outcome === "whole") bound.counted(tokensOf(usage) - usage.output);
    call.record("spend", {
      model: model.id,
      usage,
      usd: unknown ? null : (usd ?? 0),
      partial: outcome !== "whole" || undefined,
    });
    call.session.publish({
      type: "usage",
      agent: call.context.agent,
      usage,
      usd,
      context: usage && tokensOf(usage),
      contextWindow: model.contextWindow,
      total: call.session.budget.spend,
    });
  }
  return { maxTokens, settle };
}
