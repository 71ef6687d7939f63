import { randomBytes } from "node:crypto";
import type { Limits } from "../capabilities/config.ts";
import type { Ban, SessionEvent } from "../capabilities/contract.ts";
import type { Call, Session } from "../capabilities/host.ts";
import { MODES, type Mode, type ThinkLevel } from "../capabilities/names.ts";
import type { Policy } from "../capabilities/operation.ts";
import { MwkError } from "../sandbox/errors.ts";
import { Lifetime } from "../sandbox/lifetime.ts";
import { DEFAULT_LIMITS, RunBudget, tighter } from "./budget.ts";
import type { Kernel } from "./kernel.ts";
import { ResourceSet } from "./resources.ts";

const MAX_BACKLOG = 20_000;

export const newSessionId = (): string =>
  `${new Date().toISOString().slice(0, 10).replaceAll("-", "")}-${randomBytes(4).toString("hex")}`;

/** What the person chose at launch. It beats the config. */
export interface SessionChoices {
  mode?: Mode;
  model?: string;
  limits?: Limits;
}

export class LiveSession implements Session {
  readonly id: string;
  readonly resources: ResourceSet<Session> = new ResourceSet<Session>(this);
  readonly budget: RunBudget;
  readonly rules = new Set<string>();
  readonly suspendedBans: Ban[] = [];
  model?: string;
  think?: ThinkLevel;
  keeper?: Call;
  beforeMutation?: () => Promise<void>;
  private chosenMode: Mode;
  readonly lifetime = new Lifetime();
  steppedAt = 0;
  private readonly listeners = new Set<(event: SessionEvent) => void>();
  private backlog: SessionEvent[] = [];
  private closing?: Promise<void>;

  constructor(
    readonly host: Kernel,
    choices: SessionChoices,
    id?: string,
    shared?: RunBudget,
  ) {
    const { user, project, decisions } = host.settings;
    this.id = id ?? newSessionId();
    // A project can make the mode and the budget stricter, never looser.
    const strictest = Math.max(...[user.mode, project.mode].map((mode) => MODES.indexOf(mode ?? "auto")));
    this.chosenMode = choices.mode ?? (MODES[strictest] as Mode);
    this.budget =
      shared ??
      new RunBudget({
        ...tighter({ ...DEFAULT_LIMITS, ...user.budget }, project.budget),
        ...choices.limits,
      });
    this.model = choices.model ?? decisions.model ?? user.model;
    this.think = user.think;
  }

  get signal(): AbortSignal {
    return this.lifetime.signal;
  }

  get mode(): Mode {
    return this.chosenMode;
  }

  setMode(mode: Mode): void {
    this.host.journal.append("mode", { session: this.id, mode });
    this.chosenMode = mode;
    this.host.rejudge();
  }

  policy(): Policy {
    const { project, settings } = this.host;
    const inForce = (ban: Ban) =>
      !this.suspendedBans.some(({ kind, value }) => kind === ban.kind && value === ban.value);
    return {
      project,
      mode: this.mode,
      bans: this.suspendedBans.length ? settings.bans.filter(inForce) : settings.bans,
    };
  }

  publish(event: SessionEvent): void {
    if (event.type.endsWith("_start") || event.type.endsWith("_end")) this.steppedAt = performance.now();
    for (const listener of this.listeners) listener(event);
    if (this.listeners.size === 0 && this.backlog.push(event) > MAX_BACKLOG) this.backlog.splice(0, MAX_BACKLOG / 2);
  }

  subscribe(listener: (event: SessionEvent) => void, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.listeners.add(listener);
    signal.addEventListener("abort", () => this.listeners.delete(listener));
    const missed = this.backlog;
    this.backlog = [];
    for (const event of missed) listener(event);
  }

  close(): Promise<void> {
    this.lifetime.abort(new MwkError("cancelled", "The session has closed."));
    this.closing ??= this.resources
      .dispose((error) => this.host.debug("could not close a session's resource", { error }))
      .then(() => void this.host.sessions.delete(this));
    return this.closing;
  }
}
