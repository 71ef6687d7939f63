import type { ArgsOf, Detail, EventOf, OperationName, ResultOf, Scope } from "../capabilities/contract.ts";
import type { Call, Cost, Lease, Narrowing, PluginInfo } from "../capabilities/host.ts";
import type { CapabilityName } from "../capabilities/names.ts";
import type { Action, Operation } from "../capabilities/operation.ts";
import { validate } from "../capabilities/validate.ts";
import { MwkError, toFailure } from "../sandbox/errors.ts";
import { Lifetime } from "../sandbox/lifetime.ts";
import { hashFacts } from "./approvals.ts";
import { admitCost, seekConsent } from "./consent.ts";
import { capabilitiesOf, type Judgement, judge } from "./guard.ts";
import type { Kernel } from "./kernel.ts";
import type { LiveSession } from "./session.ts";
import { carries, narrow, type Token, TokenTable } from "./token.ts";

const MAX_TOKENS_PER_PLUGIN = 5000;

/** These stand in for the person, so only the front end that the person launched carries them. */
const FRONT_END_ONLY: readonly string[] = ["session", "terminal", "approve"];

const calledNeeds = ({ manifest }: PluginInfo, needs: Narrowing["needs"]) =>
  (needs ?? (Object.keys(manifest.capabilities) as CapabilityName[])).filter((one) => !FRONT_END_ONLY.includes(one));

/** One call under one token. `run` is the only path from a plugin to an effect. */
export class KernelCall implements Call, Lease {
  readonly host: Kernel;
  readonly session: LiveSession;
  readonly plugin: PluginInfo;
  readonly ceilings;
  readonly context;
  readonly budget;
  /** Puts to the guard again what this call was allowed. */
  private recheck?: () => MwkError | undefined;

  constructor(
    private readonly tokens: TokenTable,
    private readonly held: Token,
    readonly emit: (event: unknown) => Promise<void> = async () => {},
    private readonly lifetime: Lifetime = held.lifetime,
  ) {
    ({ session: this.session, plugin: this.plugin, budget: this.budget } = held.authority);
    ({ ceilings: this.ceilings, context: this.context } = held.authority);
    this.host = this.session.host;
  }

  get signal(): AbortSignal {
    return this.lifetime.signal;
  }

  get token(): string {
    return this.held.id;
  }

  /** validate → facts → guard → broker → budget → perform → redact → journal */
  async run(name: string, given: unknown): Promise<unknown> {
    let plan: Awaited<ReturnType<Operation["resolve"]>> | undefined;
    let performing: Judgement | undefined;
    try {
      const operation = this.host.operations.get(name) ?? (await this.host.loadOperation(name));
      if (!operation.afterCancel) this.lifetime.throwIfAborted();
      // Resolving opens files and looks up names, which is already more than a caller without the capability may do.
      if (!capabilitiesOf(operation).some((capability) => this.scopes(capability)))
        await this.authorize(name, { capability: operation.capability }, null);
      const args = validate(operation.args, given ?? {}, `Bad arguments for ${name}`);
      plan = await operation.resolve(args, this as Call<never>);
      const { facts } = plan;
      const judgement = await this.permit(name, operation, facts, plan.detail?.bind(plan));
      if (judgement.mutates) await this.session.beforeMutation?.();
      if (judgement.decision === "ask") {
        plan.release?.();
        plan = undefined;
        plan = await operation.resolve(args, this as Call<never>);
        if (hashFacts(plan.facts) !== hashFacts(facts))
          throw new MwkError("stale", "The approval is void: what it covered changed while it was open. Try again.");
      }
      if (plan.cost) await this.admit(plan.cost);
      this.recheck = () => this.objection(operation, facts, judgement);
      if (!operation.afterCancel) {
        if (judgement.revision !== this.host.revision) this.rejudge();
        this.lifetime.throwIfAborted();
        this.host.running.add(this);
      }
      if (operation.describe) performing = judgement;
      return await plan.perform();
    } catch (error) {
      const { code, message, retryAfterMs } = toFailure(error);
      this.host.debug("call failed", { name, code, message, stack: (error as Error)?.stack });
      if (performing && code !== "cancelled") this.record("failure", { action: name, code, message });
      throw new MwkError(code, this.host.redactor.text(message), retryAfterMs);
    } finally {
      this.host.running.delete(this);
      this.lifetime.release();
      plan?.release?.();
    }
  }

  async authorize<Facts>(name: string, action: Action<Facts>, facts: Facts, detail?: Detail): Promise<void> {
    const judgement = await this.permit(name, action, facts, detail && (() => detail));
    if (judgement.mutates) await this.session.beforeMutation?.();
    const objection = judgement.revision !== this.host.revision && this.objection(action, facts, judgement);
    if (objection) throw objection;
  }

  admit(cost: Cost): Promise<void> {
    return admitCost(this, cost);
  }

  judge<Facts>(action: Action<Facts>, facts: Facts): Judgement {
    const { session, host, ceilings } = this;
    return judge(action, facts, session.policy(), {
      plugin: this.plugin.manifest.name,
      ceilings,
      scopes: (capability) => this.scopes(capability),
      hasRule: (key) =>
        this.context.covers?.(key) ||
        // What the person allowed for the session, they allowed to the agent that they were watching.
        (!this.context.agent && session.rules.has(key)) ||
        host.settings.decisions.rules.includes(key) ||
        host.settings.everywhere.includes(key),
    });
  }

  /** Cancels this call if the guard would no longer allow it. */
  rejudge(): void {
    const objection = this.recheck?.();
    if (objection) this.lifetime.abort(objection);
  }

  scopes(capability: CapabilityName): Scope[] | undefined {
    const granted = carries(this.held.authority, capability) && this.host.scopes(this.plugin, capability);
    return granted ? [...granted, ...this.ceilings] : undefined;
  }

  call<Name extends OperationName>(name: Name, args: ArgsOf<Name>, onEvent?: (event: EventOf<Name>) => unknown) {
    const emit = async (event: unknown) => void (await onEvent?.(event as EventOf<Name>));
    const inner = new KernelCall(this.tokens, this.held, emit, new Lifetime([this.lifetime]));
    return inner.run(name, args) as Promise<ResultOf<Name>>;
  }

  async invoke(plugin: PluginInfo, method: string, args: unknown, options: Parameters<Call["invoke"]>[3] = {}) {
    const instance = await this.host.supervisor.start(plugin);
    const authority = narrow(this.held.authority, plugin, { ...options, needs: calledNeeds(plugin, options.needs) });
    return instance.invoke(authority, [this.lifetime, options.signal], method, args, options.onEvent);
  }

  lease({ session: other, plugin = this.plugin, ...narrowing }: Parameters<Call["lease"]>[0] = {}): KernelCall {
    if (this.tokens.size >= MAX_TOKENS_PER_PLUGIN)
      throw new MwkError("denied", `A plugin can hold ${MAX_TOKENS_PER_PLUGIN} leases at most. Close some.`);
    const { authority } = this.held;
    const needs = narrowing.needs?.filter((capability) => carries(authority, capability)) ?? authority.needs;
    const session = (other as LiveSession | undefined) ?? this.session;
    const base = other ? { ...authority, session, budget: session.budget } : authority;
    const token = this.tokens.issue(narrow(base, plugin, { ...narrowing, needs }), [
      session.lifetime,
      narrowing.signal,
    ]);
    const lease = new KernelCall(this.tokens, token);
    lease.recheck = this.recheck;
    if (!token.lifetime.aborted) this.host.running.add(lease);
    token.lifetime.addEventListener("abort", () => lease.end());
    return lease;
  }

  async borrow<T>(capability: CapabilityName, work: (call: Call) => Promise<T>): Promise<T> {
    const plugin = { manifest: { ...this.plugin.manifest, capabilities: { [capability]: {} } } };
    const tokens = new TokenTable();
    const token = tokens.issue(narrow(this.held.authority, plugin, {}), [this.lifetime]);
    return work(new KernelCall(tokens, token)).finally(token.end);
  }

  end(): void {
    this.host.running.delete(this);
    this.held.end();
  }

  record(type: string, data: object): void {
    const { agent, toolCall, step } = this.context;
    const who = { session: this.session.id, plugin: this.plugin.manifest.name, agent, toolCall, step };
    this.host.journal.append(type, { ...who, ...data });
  }

  /** Guard, broker and journal. It returns only if the effect may happen. */
  private async permit<Facts>(
    name: string,
    action: Action<Facts>,
    facts: Facts,
    detail?: () => Detail | Promise<Detail>,
  ) {
    // Before an effect, what another process has just saved is looked for, not waited for.
    if (action.describe || action.rules) this.host.settings.refresh();
    const judgement = Object.assign(this.judge(action, facts), { revision: this.host.revision });
    const { decision, rule, reason } = judgement;
    if (decision === "allow" && !action.describe) return judgement;
    const summary = action.describe?.(facts) ?? name;
    const record = (outcome: object) => this.record("decision", { action: name, summary, facts, rule, ...outcome });
    if (decision === "ask") await seekConsent(this, { name, action, facts, summary, detail }, record);
    else record({ allowed: decision === "allow", by: "guard" });
    if (decision === "deny") throw new MwkError("denied", `Refused: ${reason}`);
    if (decision === "ask") this.host.settings.refresh();
    return judgement;
  }

  private objection<Facts>(action: Action<Facts>, facts: Facts, before: Judgement): MwkError | undefined {
    const now = this.judge(action, facts);
    if (now.decision !== "deny" && now.asking.every((rule) => before.asking.includes(rule))) return undefined;
    return new MwkError("denied", `Stopped, because the rules have changed. ${now.reason}`);
  }
}
