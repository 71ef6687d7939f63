import { randomUUID } from "node:crypto";
import type { Ceiling } from "../capabilities/contract.ts";
import type { Context, Narrowing, PluginInfo } from "../capabilities/host.ts";
import type { CapabilityName } from "../capabilities/names.ts";
import { MwkError } from "../sandbox/errors.ts";
import { type Cancellation, Lifetime } from "../sandbox/lifetime.ts";
import type { RunBudget } from "./budget.ts";
import type { LiveSession } from "./session.ts";

/** What a token lets its holder do. */
export interface Authority {
  plugin: PluginInfo;
  session: LiveSession;
  /** The capabilities of `plugin` that it carries; absent for all. */
  needs?: readonly CapabilityName[];
  ceilings: readonly Ceiling[];
  budget: RunBudget;
  context: Context;
}

/** All that `plugin` holds, with no caller above it. */
export function rootAuthority(plugin: PluginInfo, session: LiveSession): Authority {
  return { plugin, session, ceilings: [], budget: session.budget, context: {} };
}

/** The authority for `plugin` to work on behalf of `caller`. Ceilings only pile up. */
export function narrow(caller: Authority, plugin: PluginInfo, narrowing: Narrowing): Authority {
  const { needs, ceiling, budget, context } = narrowing;
  return {
    plugin,
    session: caller.session,
    needs,
    ceilings: ceiling ? [...caller.ceilings, ceiling] : caller.ceilings,
    budget: (budget as RunBudget | undefined) ?? caller.budget,
    context: context ? { ...caller.context, ...context } : caller.context,
  };
}

/** Whether an authority carries a capability, provided that its plugin holds it. */
export const carries = ({ needs, ceilings }: Authority, capability: CapabilityName): boolean =>
  (!needs || needs.includes(capability)) && !ceilings.some(({ without }) => without?.includes(capability));

export interface Token {
  readonly id: string;
  readonly authority: Authority;
  readonly lifetime: Lifetime;
  end(reason?: Error): void;
}

/** The live tokens of one channel. Another channel's are unknown here, so they are worth nothing. */
export class TokenTable {
  private readonly tokens = new Map<string, Token>();
  private readonly ended = new MwkError("cancelled", "The call that this belonged to has ended.");

  issue(authority: Authority, parents: (Cancellation | undefined)[]): Token {
    const [id, lifetime] = [randomUUID(), new Lifetime(parents)];
    const end = (reason: Error = this.ended) => {
      this.tokens.delete(id);
      lifetime.release();
      lifetime.abort(reason);
    };
    const token = { id, authority, lifetime, end };
    this.tokens.set(id, token);
    return token;
  }

  get size(): number {
    return this.tokens.size;
  }

  find(id: string): Token {
    const token = this.tokens.get(id);
    if (!token) throw new MwkError("denied", "That token has expired, or was never issued to this plugin.");
    return token;
  }

  endAll(reason: Error): void {
    for (const token of [...this.tokens.values()]) token.end(reason);
  }
}
