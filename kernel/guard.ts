import type { Ceiling, Scope } from "../capabilities/contract.ts";
import { CAPABILITIES, type CapabilityName } from "../capabilities/names.ts";
import { type Action, ask, deny, type Policy, type Verdict } from "../capabilities/operation.ts";

/** Who asks, and what they hold. */
export interface Standing {
  plugin: string;
  ceilings: readonly Ceiling[];
  scopes(capability: CapabilityName): Scope[] | undefined;
  /** Whether the person has set the standing rule or pin with this key. */
  hasRule(key: string): boolean;
}

export interface Judgement extends Verdict {
  mutates: boolean;
  /** The rules that ask, when the decision is to ask. */
  asking: string[];
}

export const capabilitiesOf = ({ capability }: Pick<Action<unknown>, "capability">): CapabilityName[] =>
  Array.isArray(capability) ? capability : [capability];

/** The guard. It is pure: deny beats ask, and ask beats allow. */
export function judge<Facts>(action: Action<Facts>, facts: Facts, policy: Policy, who: Standing): Judgement {
  const wanted = capabilitiesOf(action);
  const capability = wanted.find((name) => who.scopes(name));
  if (!capability) {
    const reason = `The ${who.plugin} plugin does not hold "${wanted[0]}" for this call. See "mwk grants".`;
    return { ...deny("grant", reason), mutates: false, asking: [] };
  }
  const mutates = action.mutates?.(facts) ?? CAPABILITIES[capability].mutates;
  const verdicts: Verdict[] = [];
  if (who.scopes(capability)?.some((scope) => action.within?.(facts, scope, policy) === false))
    verdicts.push(deny("scope", `That is outside what ${who.plugin} may do with "${capability}" here.`));
  verdicts.push(...(action.rules?.(facts, policy) ?? []));
  if (mutates && who.ceilings.some((ceiling) => ceiling.readOnly))
    verdicts.push(deny("read-only", "This task is read-only."));
  if (mutates && policy.mode === "architect")
    verdicts.push(deny("architect", "Nothing may change in architect mode. End with a plan for the person."));
  if (mutates && policy.mode === "sentinel") verdicts.push(ask("sentinel", "Sentinel mode asks before every change."));

  if (verdicts.length === 0) return { decision: "allow", rule: "grant", reason: "", mutates, asking: [] };
  const denial = verdicts.find(({ decision }) => decision === "deny");
  if (denial) return { ...denial, mutates, asking: [] };

  const settledBy = ({ pin, standing }: Verdict) =>
    [pin, policy.mode === "sentinel" ? undefined : standing].find((key) => key !== undefined && who.hasRule(key));
  const asks = verdicts.filter(({ decision }) => decision === "ask");
  const open = asks.filter((verdict) => !settledBy(verdict));
  const [first] = open;
  if (!first) {
    const rule = asks[0] ? `rule ${settledBy(asks[0])}` : (verdicts[0]?.rule ?? "grant");
    return { decision: "allow", rule, reason: "", mutates, asking: [] };
  }
  return {
    ...first,
    reason: open.map(({ reason }) => reason).join(" "),
    // A standing rule is on offer only where it would answer the whole question.
    standing: open.length === 1 && policy.mode !== "sentinel" ? first.standing : undefined,
    mutates,
    asking: open.map(({ rule }) => rule),
  };
}
