// What the kernel lends to the code that performs an operation.
import type { Redactor } from "../sandbox/secrets/redactor.ts";
import type { Limits, ProjectConfig, UserConfig } from "./config.ts";
import type {
  ApprovalAnswer,
  ArgsOf,
  Ban,
  Ceiling,
  Detail,
  EventOf,
  OperationName,
  ResultOf,
  Scope,
  SessionEvent,
  Spend,
} from "./contract.ts";
import type { Manifest } from "./manifest.ts";
import type { CapabilityName, Mode, ThinkLevel } from "./names.ts";
import type { Action, Policy } from "./operation.ts";

/** Real, absolute paths. */
export interface Project {
  /** The repository's top folder, or `cwd` outside one. */
  root: string;
  /** Where mwk was started: commands run here, and relative paths start here. */
  cwd: string;
  /** `root` and each `--add-dir`, less any that is or holds the user's home folder. */
  writable: string[];
  userHome: string;
  /** mwk's home folder. No tool or sandbox may reach it. */
  home: string;
  /** This project's folder inside `home`. */
  state: string;
}

/** Long-lived things, made on first use and disposed of with their owner. */
export interface Resources<Owner> {
  /** `create` is also the key, so pass the same function every time. */
  use<T extends object>(create: (owner: Owner) => T & { dispose?(): unknown }): T;
}

export interface PluginInfo {
  manifest: Manifest;
  /** The pinned copy of an installed plugin. Absent for a bundled one. */
  installed?: { folder: string; hash: string };
}

/** Where a secret may go, and how. */
export interface Credential {
  name: string;
  origin: string;
  header: string;
  prefix?: string;
}

export interface Vault {
  source(name: string): "shell" | "home" | "project" | undefined;
  /** The header to add to a request for `url`: none unless that is the credential's origin and the secret exists. */
  header(credential: Credential, url: URL): Record<string, string>;
  /** A secret of the home folder's own file, for the one sandboxed program that it belongs to. */
  reveal(name: string): string | undefined;
  /** Saves in the home folder. No value removes it. */
  save(name: string, value: string | undefined): void;
}

/** What the person has decided for this project. It lives in the home folder. */
export interface Decisions {
  format: 1;
  bans: Ban[];
  /** By plugin, what differs from its manifest: revoked, narrowed, or granted though off by default. */
  grants: Record<string, Partial<Record<CapabilityName, Scope | false>>>;
  /** Plugins revoked as a whole: nothing of theirs runs, whatever an update asks for. */
  off?: string[];
  /** Keys of standing rules and pins. */
  rules: string[];
  model?: string;
}

/** Reading any of these picks up what other processes have saved. */
export interface Settings {
  readonly user: UserConfig;
  readonly project: ProjectConfig;
  readonly decisions: Decisions;
  /** Keys of the standing rules that cover every project. */
  readonly everywhere: string[];
  /** Grows with every change. */
  readonly revision: number;
  /** From all three sources. */
  readonly bans: Ban[];
  decide(change: (decisions: Decisions) => void): void;
  decideEverywhere(change: (rules: string[]) => string[]): void;
  /** Sets one value in the user's config, keeping its comments. */
  configure(path: string[], value: unknown): Promise<void>;
}

export interface Cost {
  usd?: number;
  tokens?: number;
  steps?: number;
  seconds?: number;
  bytes_written?: number;
  /** Paths: one that was changed before is not counted again. */
  files?: string[];
  unpricedCalls?: number;
}

export interface Budget {
  readonly spend: Spend;
  /** What is left here and in every budget above; Infinity without a limit. */
  left(kind: keyof Limits): number;
  /** Records what has happened, whether or not it fits. Negative amounts return a reservation. */
  charge(cost: Cost): void;
  /** A share of this budget: what it spends counts here too. */
  child(limits: Limits): Budget;
}

export interface Session {
  readonly id: string;
  readonly host: Host;
  readonly resources: Resources<Session>;
  readonly budget: Budget;
  /** Aborts when the session closes. */
  readonly signal: AbortSignal;
  readonly mode: Mode;
  model?: string;
  think?: ThinkLevel;
  /** Standing rules that end with the session. */
  readonly rules: Set<string>;
  readonly suspendedBans: Ban[];
  /** In a hosted session, the call that turns run under, so that they outlive the front end that began them. */
  readonly keeper?: Call;
  /** When a turn or a tool call last began or ended, by `performance.now()`. */
  readonly steppedAt: number;
  /** Every mutation waits for this first. */
  beforeMutation?: () => Promise<void>;
  /** Takes effect at once: what the new mode would not allow is cancelled. */
  setMode(mode: Mode): void;
  policy(): Policy;
  publish(event: SessionEvent): void;
  /** Hands over the events that no listener has had, then each new one, until `signal` aborts. */
  subscribe(listener: (event: SessionEvent) => void, signal: AbortSignal): void;
  close(): Promise<void>;
}

/** The kernel of one project. */
export interface Host {
  readonly project: Project;
  /** The launch environment, less the providers' keys. */
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly resources: Resources<Host>;
  readonly settings: Settings;
  readonly vault: Vault;
  readonly redactor: Redactor;
  readonly broker: {
    listen(listener: (event: EventOf<"approval.listen">) => void, signal: AbortSignal): void;
    answer(hash: string, answer: ApprovalAnswer): void;
  };
  plugins(): PluginInfo[];
  hasStarted(plugin: PluginInfo): boolean;
  /** The scopes under which a plugin holds a capability in this project; undefined if it does not. */
  scopes(plugin: PluginInfo, capability: CapabilityName): Scope[] | undefined;
  /** It has a budget of its own, unless it is to spend from `shared`. */
  openSession(id?: string, shared?: Budget): Session;
  /** Says that a request has gone to the model: the time to start what the next steps will need. */
  modelIsThinking(session: Session): void;
  /** A copy of plain data with every string redacted. */
  redacted<T>(data: T): T;
  /** The diagnostic log. */
  debug(message: string, data?: object): void;
}

/** What a token carries down to everything that runs on its behalf. */
export interface Context {
  toolCall?: string;
  agent?: string;
  /** Used instead of the session's model. */
  model?: string;
  /** The provider and the conversation that a provider plugin is serving. */
  provider?: string;
  conversation?: string;
  /** The step of a flow, as `RUN/NODE`, that this work belongs to. It can use no model but `model`. */
  step?: string;
  /** Whether the approved plan stands in for the standing rule with this key. */
  covers?(key: string): boolean;
  /** Sees each HTTP answer before it is redacted. */
  onAnswer?(body: Uint8Array): void;
}

export interface Narrowing {
  /** The capabilities of its plugin that the new token carries; by default, all of them. */
  needs?: readonly CapabilityName[];
  ceiling?: Ceiling;
  budget?: Budget;
  context?: Context;
  /** Ends the new token early. */
  signal?: AbortSignal;
}

export interface Call<Event = unknown> {
  readonly host: Host;
  readonly session: Session;
  readonly plugin: PluginInfo;
  readonly ceilings: readonly Ceiling[];
  readonly context: Context;
  readonly budget: Budget;
  /** Aborts on cancellation, on revocation, and when the guard would no longer allow this call. */
  readonly signal: AbortSignal;
  /** Sends the caller an event, and resolves when it has room for more. */
  emit(event: Event): Promise<void>;
  /** The scopes that bound this call's use of a capability, ceilings included; undefined if it lacks it. */
  scopes(capability: CapabilityName): Scope[] | undefined;
  /** Takes an effect that shows up while performing, such as a connection, through guard, broker and journal. */
  authorize<Facts>(name: string, action: Action<Facts>, facts: Facts, detail?: Detail): Promise<void>;
  /** Charges a cost if it fits or the person raises the budget. Otherwise it throws. */
  admit(cost: Cost): Promise<void>;
  /** Another operation, through the whole call path, under this call's token. */
  call<Name extends OperationName>(
    name: Name,
    args: ArgsOf<Name>,
    onEvent?: (event: EventOf<Name>) => unknown,
  ): Promise<ResultOf<Name>>;
  /** Calls a plugin, which gets a token for this one call. Its answer is untrusted: validate it. */
  invoke(
    plugin: PluginInfo,
    method: string,
    args: unknown,
    options?: Narrowing & { onEvent?(event: unknown): unknown },
  ): Promise<unknown>;
  /**
   * This call's authority, kept after it returns. The lease ends with the session or the plugin, and as soon as
   * the guard would no longer allow what this call was allowed.
   */
  lease(options?: Narrowing & { session?: Session; plugin?: PluginInfo }): Lease;
  /** Runs the kernel's own work with other capabilities, under this call's ceilings and through the same guard. */
  borrow<T>(capability: CapabilityName, work: (call: Call) => Promise<T>): Promise<T>;
  /** Adds a record to the journal. */
  record(type: string, data: object): void;
}

export interface Lease extends Call<never> {
  /** For the plugin to make calls with. */
  readonly token: string;
  end(): void;
}
