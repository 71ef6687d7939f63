import { join } from "node:path";
import type { Launch, Scope } from "../capabilities/contract.ts";
import { loadFamily } from "../capabilities/families.ts";
import type { Budget, Host, PluginInfo, Project } from "../capabilities/host.ts";
import type { CapabilityName } from "../capabilities/names.ts";
import type { Operation } from "../capabilities/operation.ts";
import { MwkError } from "../sandbox/errors.ts";
import { Lifetime } from "../sandbox/lifetime.ts";
import { builtFile } from "../sandbox/paths.ts";
import type { Runner } from "../sandbox/runner.ts";
import { redactedJson } from "../sandbox/secrets/json.ts";
import { Redactor } from "../sandbox/secrets/redactor.ts";
import { type BlankWorker, startWorker } from "../sandbox/worker.ts";
import { ApprovalStore } from "./approvals.ts";
import { Broker } from "./broker.ts";
import type { RunBudget } from "./budget.ts";
import { KernelCall } from "./call.ts";
import { compiledCodeFolder, type Environment } from "./home.ts";
import { startInstalled } from "./install/index.ts";
import { Journal } from "./journal.ts";
import { allPlugins, declaredSecrets, grantedScopes } from "./registry.ts";
import { ResourceSet } from "./resources.ts";
import { LiveSession, type SessionChoices } from "./session.ts";
import { LiveSettings } from "./settings.ts";
import { Supervisor } from "./supervisor.ts";
import { rootAuthority, TokenTable } from "./token.ts";
import { KeyVault } from "./vault.ts";

export interface KernelOptions {
  project: Project;
  /** The providers' keys are taken out of it. */
  env: Environment;
  choices?: SessionChoices;
  /** Threads that were started early, to run the first bundled plugins. */
  spareWorkers?: BlankWorker[];
  /** Who runs turns, when they are to outlive their front end. */
  keeper?: PluginInfo;
  /** The first request has left, and what the next steps need has been started. */
  onWarm?(): void;
  log?(message: string, data: object): void;
}

const familyOf = (name: string) => name.split(".")[0] ?? "";

/** The kernel of one project: it puts the parts together. */
export class Kernel implements Host {
  readonly project: Project;
  readonly env: Environment;
  readonly resources: ResourceSet<Host> = new ResourceSet<Host>(this);
  readonly redactor = new Redactor();
  readonly settings: LiveSettings;
  readonly vault: KeyVault;
  readonly journal: Journal;
  readonly broker: Broker;
  readonly supervisor: Supervisor;
  readonly sessions = new Set<LiveSession>();
  /** Calls being performed, and leases. */
  readonly running = new Set<KernelCall>();
  readonly operations = new Map<string, Operation>();
  /** Grows with every change of settings or mode. */
  revision = 0;
  private warmPluginsStarted?: Promise<unknown>;
  private readonly warmed = new WeakSet<LiveSession>();
  private readonly registered: PluginInfo[];

  constructor(private readonly options: KernelOptions) {
    const { project, env } = options;
    this.project = project;
    this.env = env;
    this.settings = new LiveSettings(project, {
      change: () => this.rejudge(),
      broken: (text) => {
        for (const session of this.sessions) session.publish({ type: "notice", level: "warning", text });
      },
    });
    this.registered = allPlugins(project.home);
    this.vault = new KeyVault(env, declaredSecrets(this.registered), project, this.settings, this.redactor);
    this.journal = new Journal(project.home, project.root, (text) => this.redactor.text(text));
    this.broker = new Broker(new ApprovalStore(project.home), "refuse");
    this.supervisor = new Supervisor(
      (plugin) => this.launch(plugin),
      async (tokens, { token, name, args }, { lifetime, emit }) => {
        const held = tokens.find(token);
        return new KernelCall(tokens, held, emit, new Lifetime([held.lifetime, lifetime])).run(name, args);
      },
    );
  }

  plugins(): PluginInfo[] {
    return this.registered;
  }

  hasStarted(plugin: PluginInfo): boolean {
    return this.supervisor.hasStarted(plugin);
  }

  scopes(plugin: PluginInfo, capability: CapabilityName): Scope[] | undefined {
    return grantedScopes(plugin, capability, this.settings.decisions);
  }

  openSession(id?: string, shared?: Budget): LiveSession {
    const session = new LiveSession(this, this.options.choices ?? {}, id, shared as RunBudget | undefined);
    if (this.options.keeper) session.keeper = this.actAs(this.options.keeper, session);
    this.sessions.add(session);
    return session;
  }

  /** Lets the kernel's own process make calls as `plugin`, through the same path. No plugin is given this token. */
  actAs(plugin: PluginInfo, session: LiveSession): KernelCall {
    const tokens = new TokenTable();
    session.signal.addEventListener("abort", () => tokens.endAll(session.signal.reason));
    return new KernelCall(tokens, tokens.issue(rootAuthority(plugin, session), []));
  }

  /** Runs a front end until it returns. Its token outlives `session`, which it may close to open another. */
  async launchFrontend(plugin: PluginInfo, session: LiveSession, launch: Launch): Promise<unknown> {
    const instance = await this.supervisor.start(plugin);
    return instance.invoke(rootAuthority(plugin, session), [], "frontend", launch);
  }

  async loadOperation(name: string): Promise<Operation> {
    const family = await loadFamily(familyOf(name));
    for (const entry of Object.entries(family?.default ?? {})) this.operations.set(...entry);
    const operation = this.operations.get(name);
    if (!operation) throw new MwkError("invalid", `There is no operation "${name.slice(0, 100)}".`);
    return operation;
  }

  modelIsThinking(session: LiveSession): void {
    if (this.warmed.has(session)) return;
    this.warmed.add(session);
    this.settings.watch();
    this.warm(session).finally(this.options.onWarm);
  }

  /** One at a time, so that the step that needs the first does not share the cores with the rest. */
  startWarmPlugins(): Promise<unknown> {
    const start = (before: Promise<unknown>, plugin: PluginInfo) =>
      before.then(async () => (await this.supervisor.start(plugin)).ready()).catch(this.warmingFailed);
    this.warmPluginsStarted ??= this.warmPlugins.reduce(start, Promise.resolve());
    return this.warmPluginsStarted;
  }

  private get warmPlugins(): PluginInfo[] {
    return this.registered.filter(({ manifest, installed }) => manifest.warm && !installed);
  }

  private warm(session: LiveSession): Promise<unknown> {
    const preparing = this.warmPlugins.flatMap((plugin) =>
      [...new Set(Object.keys(plugin.manifest.capabilities).map(familyOf))].map((family) =>
        loadFamily(family)
          .then((module) => module?.warm?.(this.actAs(plugin, session)))
          .catch(this.warmingFailed),
      ),
    );
    return Promise.all([this.startWarmPlugins(), ...preparing]);
  }

  private readonly warmingFailed = (error: unknown) => this.debug("could not warm up", { error: String(error) });

  /** Brings a change of policy to bear on what is already running. */
  rejudge(): void {
    this.revision++;
    for (const call of [...this.running]) call.rejudge();
  }

  redacted<T>(data: T): T {
    return JSON.parse(redactedJson(this.redactor, data));
  }

  debug(message: string, data: object = {}): void {
    this.options.log?.(message, this.redacted(data));
  }

  async close(): Promise<void> {
    this.settings.dispose();
    await Promise.all([...[...this.sessions].map((session) => session.close()), this.supervisor.dispose()]);
    await this.resources.dispose((error) => this.debug("could not close a resource", { error: String(error) }));
    for (const part of [this.vault, this.journal]) part.dispose();
  }

  launch(plugin: PluginInfo): Runner | Promise<Runner> {
    const { name, limits } = plugin.manifest;
    this.debug("starting a plugin", { name });
    if (plugin.installed || plugin.manifest.isolated) return startInstalled(this, plugin);
    const spare = limits?.memoryMb ? undefined : this.options.spareWorkers?.shift();
    const worker = spare ?? startWorker(limits?.memoryMb);
    return worker.run(builtFile(join("plugins", `${name}.cjs`)), compiledCodeFolder(this.project.home));
  }
}
