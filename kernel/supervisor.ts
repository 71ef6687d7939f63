import type { PluginInfo } from "../capabilities/host.ts";
import { type CallOptions, Channel, type Request, type Serving } from "../sandbox/channel.ts";
import { MwkError } from "../sandbox/errors.ts";
import type { Cancellation } from "../sandbox/lifetime.ts";
import type { Runner } from "../sandbox/runner.ts";
import { type Authority, TokenTable } from "./token.ts";

const STALL_SECONDS = 60;
const CANCEL_GRACE_MS = 3000;

type Serve = (tokens: TokenTable, request: Request, serving: Serving) => Promise<unknown>;

/** One running plugin. Whatever goes wrong with it becomes an error for its callers. */
class Instance {
  private readonly tokens = new TokenTable();
  private readonly channel: Channel;
  private stall?: NodeJS.Timeout;
  private activeAt = 0;
  private invocations = 0;
  stopped = false;

  constructor(
    private readonly plugin: PluginInfo,
    private readonly runner: Runner,
    serve: Serve,
  ) {
    this.channel = new Channel(
      runner.port,
      (request, serving) => serve(this.tokens, request, serving).finally(this.noteActivity),
      (problem) => this.stop(problem),
    );
    runner.ended.then((how) => this.stop(how));
  }

  async invoke(
    authority: Authority,
    signals: (Cancellation | undefined)[],
    name: string,
    args: unknown,
    on?: CallOptions["onEvent"],
  ) {
    const token = this.tokens.issue(authority, signals);
    const signal = token.lifetime;
    let grace: NodeJS.Timeout | undefined;
    // One that still waits for another plugin gets a second period, in which that one is stopped.
    const allow = (periods: number) => {
      const expire = () =>
        periods > 1 && this.channel.serving ? allow(periods - 1) : this.stop("ignored a cancellation");
      grace = setTimeout(expire, CANCEL_GRACE_MS);
    };
    const onCancel = () => allow(2);
    const onEvent = (event: unknown) => {
      this.noteActivity();
      return on?.(event);
    };
    signal.addEventListener("abort", onCancel);
    this.invocations++;
    this.noteActivity();
    try {
      return await this.channel.call({ token: token.id, name, args }, { signal, onEvent });
    } finally {
      this.invocations--;
      signal.removeEventListener("abort", onCancel);
      clearTimeout(grace);
      token.end();
    }
  }

  /** It costs a call nothing but the time: the timer is set again only when it has run out. */
  private readonly noteActivity = (): void => {
    this.activeAt = performance.now();
    this.stall ??= setTimeout(this.checkStall, this.stallMs).unref();
  };

  private readonly checkStall = (): void => {
    const left = this.activeAt + this.stallMs - performance.now();
    this.stall = left > 0 ? setTimeout(this.checkStall, left).unref() : undefined;
    if (left <= 0 && this.invocations > 0 && this.channel.serving === 0)
      this.stop(`did not answer for ${this.stallMs / 1000} s`);
  };

  private get stallMs(): number {
    return 1000 * (this.plugin.manifest.limits?.stallSeconds ?? STALL_SECONDS);
  }

  /** Resolves once it has started, or failed to. */
  async ready(): Promise<void> {
    await this.channel.call({ token: "", name: "", args: {} }).catch(() => {});
  }

  stop(how: string): void {
    if (this.stopped) return;
    this.stopped = true;
    const error = new MwkError(
      "failed",
      `The ${this.plugin.manifest.name} plugin ${how}. It restarts on its next use.`,
    );
    clearTimeout(this.stall);
    this.channel.close(error);
    this.tokens.endAll(error);
    this.runner.kill();
  }
}

/** Starts each plugin on first use, and again after it has stopped. */
export class Supervisor {
  private readonly instances = new Map<string, Promise<Instance>>();
  private closed = false;

  constructor(
    private readonly launch: (plugin: PluginInfo) => Runner | Promise<Runner>,
    private readonly serve: Serve,
  ) {}

  async start(plugin: PluginInfo): Promise<Instance> {
    if (this.closed) throw new MwkError("cancelled", "mwk is closing.");
    const key = plugin.manifest.name;
    const known = this.instances.get(key);
    const running = known && (await known.catch(() => undefined));
    if (running && !running.stopped) return running;
    if (this.instances.get(key) !== known) return this.start(plugin);
    const starting = (async () => new Instance(plugin, await this.launch(plugin), this.serve))();
    this.instances.set(key, starting);
    return starting;
  }

  /** Takes on a plugin that runs elsewhere. Returns how to let it go. */
  adopt(plugin: PluginInfo, runner: Runner): () => void {
    const instance = new Instance(plugin, runner, this.serve);
    this.instances.set(plugin.manifest.name, Promise.resolve(instance));
    return () => instance.stop("has detached");
  }

  hasStarted(plugin: PluginInfo): boolean {
    return this.instances.has(plugin.manifest.name);
  }

  async dispose(): Promise<void> {
    this.closed = true;
    for (const starting of this.instances.values()) (await starting.catch(() => undefined))?.stop("was stopped");
  }
}
