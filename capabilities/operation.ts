// The shape of an operation, which the kernel's one call path runs.
import type * as z from "zod/mini";
import type { ArgsOf, Ban, Detail, EventOf, OperationName, ResultOf, Scope } from "./contract.ts";
import type { Call, Cost, Project } from "./host.ts";
import type { CapabilityName, Mode } from "./names.ts";

/** All that a rule may look at besides the facts. */
export interface Policy {
  project: Project;
  mode: Mode;
  /** The bans in force: suspended ones are left out. */
  bans: Ban[];
}

export interface Verdict {
  decision: "allow" | "ask" | "deny";
  /** The name of the rule that decided, for the journal. */
  rule: string;
  /** For the model and the person: the cause and the remedy. */
  reason: string;
  /** On an ask: the key of a standing rule that the person may set for it. `sentinel` ignores those. */
  standing?: string;
  /** Whether that rule may cover every project. */
  everywhere?: boolean;
  /** On an ask: a key that names exact content. Any yes pins it for the project, in every mode. */
  pin?: string;
}

export const deny = (rule: string, reason: string): Verdict => ({ decision: "deny", rule, reason });

export const ask = (
  rule: string,
  reason: string,
  remember?: Pick<Verdict, "standing" | "everywhere" | "pin">,
): Verdict => ({ decision: "ask", rule, reason, ...remember });

/** A kind of effect, as the guard sees it. Its functions are pure, and its facts are plain JSON. */
export interface Action<Facts> {
  /** The caller needs this capability, or one of these. */
  capability: CapabilityName | CapabilityName[];
  /** By default, whether the capability does. */
  mutates?(facts: Facts): boolean;
  /** Whether the facts lie inside a scope. The manifest's, the person's and every ceiling must all say yes. */
  within?(facts: Facts, scope: Scope, policy: Policy): boolean;
  /** Objections. With none, the call is allowed. */
  rules?(facts: Facts, policy: Policy): Verdict[];
  /** One line for approvals and the audit trail. Without it, a call that is allowed is not journalled. */
  describe?(facts: Facts): string;
}

/** A call whose facts are resolved, and which nothing has been done about yet. */
export interface Plan<Facts, Result> {
  facts: Facts;
  /** What the person sees if asked. */
  detail?(): Detail | Promise<Detail>;
  /** Charged before `perform`. */
  cost?: Cost;
  /** Acts on what was resolved, never again on the arguments. */
  perform(): Result | Promise<Result>;
  /** Closes what was opened, whether or not `perform` ran. */
  release?(): void;
}

export interface Operation<Name extends OperationName = OperationName, Facts = unknown> extends Action<Facts> {
  args: z.ZodMiniType<ArgsOf<Name>>;
  /** It may still be called after its caller was cancelled, to save what happened. */
  afterCancel?: boolean;
  /** Changes nothing. It runs again after an approval, which is void if the facts then differ. */
  resolve(
    args: ArgsOf<Name>,
    call: Call<EventOf<Name>>,
  ): Plan<Facts, ResultOf<Name>> | Promise<Plan<Facts, ResultOf<Name>>>;
}

/** The default export of `FAMILY/operations.ts`. */
export type Family<Contract> = { [Name in keyof Contract & OperationName]: Operation<Name> };

/** An operation with no facts for the guard to weigh: holding the capability is all that it takes. */
export function plain<Name extends OperationName>(
  capability: Action<null>["capability"],
  args: Operation<Name>["args"],
  perform: (args: ArgsOf<Name>, call: Call<EventOf<Name>>) => ResultOf<Name> | Promise<ResultOf<Name>>,
): Operation<Name, null> {
  return { capability, args, resolve: (given, call) => ({ facts: null, perform: () => perform(given, call) }) };
}
