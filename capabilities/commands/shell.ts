// A session's commands: where each one runs, and what happens before and after it.
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import type { Running } from "../../sandbox/shell/running.ts";
import { gitOf } from "../git/mirror.ts";
import type { Call, Session } from "../host.ts";
import { SandboxNetwork, shellNetworkOf } from "../network/sandboxed.ts";
import { sandboxOf } from "../sandbox.ts";
import { type Workspace, workspaceOf } from "../workspace.ts";
import type { CommandResult, JobInfo } from "./contract.ts";
import { type Access, Enclosure } from "./enclosure.ts";
import { Job } from "./job.ts";
import { masksOf } from "./masks.ts";
import { Meter } from "./meter.ts";
import { quarantineOf } from "./quarantine.ts";
import { scratchOf } from "./scratch.ts";
import { hostEnvironment, hostProcessesOf } from "./unsandboxed.ts";
import { within } from "./wait.ts";

/** How long a background job is watched for an early failure. */
const FIRST_LOOK_MS = 400;
const REVIEW_MS = 250;
const KEPT_JOBS = 100;
const KEPT_SPILLS = 8;

export interface Order {
  command: string;
  /** `host` is outside any sandbox. */
  access: Access | "host";
  /** Nothing that it starts may live on after it. */
  isOneOff: boolean;
  background: boolean;
  timeoutSeconds?: number;
}

const isOwner = (call: Call, job: Job) => job.lease.plugin.manifest.name === call.plugin.manifest.name;
/** A plugin sees only the jobs that it started, and the person's front end all of them. */
const maySee = (call: Call, job: Job) => isOwner(call, job) || call.scopes("approve") !== undefined;

export class Shell {
  readonly #workspace: Workspace;
  readonly #meter: Meter;
  readonly #jobs = new Map<string, Job>();
  /** Those that may have a process, each with the way to end its hold on the quarantine. */
  readonly #live = new Map<Job, (() => void) | undefined>();
  readonly #enclosures = new Map<Access, Enclosure>();
  /** For the next result, from jobs that nobody is looking at. */
  readonly #news: string[] = [];
  #count = 0;
  #reviews?: NodeJS.Timeout;
  #isReviewing = false;
  #isDisposed = false;
  readonly #unsubscribe: () => void;

  constructor(private readonly session: Session) {
    this.#workspace = workspaceOf(session.host);
    this.#meter = new Meter(session.host);
    this.#unsubscribe = this.#workspace.onChange(() => {
      if ([...this.#live.keys()].some((job) => !job.isAwaited)) void this.#review();
    });
  }

  async warm(call: Call, access: "read" | "write"): Promise<void> {
    const enclosure = this.#enclosure(access);
    void enclosure.network?.entrance().catch(() => {});
    const [status] = await Promise.all([sandboxOf(call.host).status(), this.#workspace.sync()]);
    this.#news.push(...(await quarantineOf(call.host).recover(call)));
    if ("problem" in status) return;
    await this.#workspace.sync();
    await enclosure.ready(call);
  }

  async run(call: Call<string>, order: Order): Promise<CommandResult> {
    const job = new Job(String(++this.#count), order.command, call.lease());
    const { lease } = job;
    const interrupt = () => {
      if (!this.#live.has(job)) return;
      const { code, message } = toFailure(lease.signal.reason ?? call.signal.reason);
      void job.stop("stopped", code === "cancelled" ? undefined : message);
    };
    this.#remember(job);
    const stopRelay = job.relay(call);
    try {
      const running = await this.#start(job, order, call.signal);
      job.running = running;
      job.done = job.exited(running).then(() => this.#afterExit(job, order));
      job.done.catch(() => {});
      for (const { signal } of [call, lease]) signal.addEventListener("abort", interrupt);
      if (call.signal.aborted || lease.signal.aborted) interrupt();
      if (order.timeoutSeconds) job.limit(order.timeoutSeconds);
      await (order.background ? within(job.done, FIRST_LOOK_MS) : job.done);
    } catch (error) {
      await job.stop("stopped");
      await this.#retire(job);
      throw error;
    } finally {
      job.isAwaited = false;
      stopRelay();
      call.signal.removeEventListener("abort", interrupt);
    }
    if (job.status === "exited" && this.#live.has(job))
      job.notes.push(`Processes that it started are still running, as job ${job.id}.`);
    return this.result(call, job);
  }

  /** What the job's owner has not seen yet stays there for it when someone else looks. */
  result(call: Call, job: Job, offset?: number): CommandResult {
    if (offset !== undefined || !isOwner(call, job)) return job.look(offset);
    const result = job.take();
    result.notes.push(...this.#news.splice(0));
    return result;
  }

  find(call: Call, id: string): Job {
    const job = this.#jobs.get(id);
    if (job && maySee(call, job)) return job;
    throw new MwkError("not_found", `There is no job ${JSON.stringify(id)}. List the jobs to see which there are.`);
  }

  list(call: Call): JobInfo[] {
    return [...this.#live.keys()]
      .filter((job) => maySee(call, job))
      .map(({ id, command }) => ({ job: id, command: call.host.redactor.text(command), status: "running" }));
  }

  async stop(job: Job, note?: string): Promise<void> {
    if (!job.running) return;
    await job.stop("stopped", note);
    await job.done;
    if (!this.#live.has(job)) return;
    await this.#settle(job, true);
    await this.#retire(job);
  }

  async dispose(): Promise<void> {
    this.#isDisposed = true;
    this.#unsubscribe();
    const closed = [...this.#enclosures.values()].map((enclosure) => enclosure.dispose());
    // Taking a sandbox down takes the kernel a while, which matters only if something runs in it.
    if (this.#live.size > 0)
      await Promise.allSettled([...closed, ...[...this.#live.keys()].map((job) => this.stop(job))]);
    clearInterval(this.#reviews);
    for (const job of this.#jobs.values()) job.output.dropSpill();
  }

  #remember(job: Job): void {
    this.#jobs.set(job.id, job);
    if (this.#jobs.size <= KEPT_JOBS) return;
    for (const old of this.#jobs.values()) {
      if (this.#live.has(old)) continue;
      old.output.dropSpill();
      this.#jobs.delete(old.id);
      return;
    }
  }

  #enclosure(access: Access): Enclosure {
    let enclosure = this.#enclosures.get(access);
    if (enclosure) return enclosure;
    const { session } = this;
    const network =
      access === "write"
        ? shellNetworkOf(session)
        : access === "secrets"
          ? new SandboxNetwork(session.host)
          : undefined;
    enclosure = new Enclosure(session, access, network);
    enclosure.onEnding = (note) => {
      for (const job of this.#live.keys()) {
        if (job.enclosure !== enclosure || !job.running) continue;
        if (!job.isAwaited) this.#news.push(`Job ${job.id} has ended. ${note}`);
        void job.stop("stopped", job.isAwaited ? note : undefined);
      }
    };
    if (access !== "secrets") this.#enclosures.set(access, enclosure);
    return enclosure;
  }

  async #start(job: Job, { command, access, background }: Order, signal: AbortSignal): Promise<Running> {
    const { lease } = job;
    const { host } = lease;
    const onOutput = (bytes: Buffer) => job.output.push(bytes);
    const quarantine = quarantineOf(host);
    const enclosure = access === "host" ? undefined : this.#enclosure(access);
    job.enclosure = enclosure;
    job.visit = await enclosure?.network?.begin(lease, command);
    if (enclosure) job.notes.push(...(await quarantine.recover(lease)));
    // What a running job has just planted must not get a mount, which would keep it there.
    if (this.#live.size > 0) job.notes.push(...(await quarantine.sweep(lease)));
    await this.#workspace.sync();
    this.#live.set(job, enclosure && access !== "read" ? quarantine.hold() : undefined);
    if (access !== "read") this.#meter.start();
    this.#reviews ??= setInterval(() => this.#review(), REVIEW_MS).unref();
    if (!enclosure) {
      const place = { cwd: host.project.cwd, env: hostEnvironment(this.session) };
      return hostProcessesOf(this.session).run(command, place, onOutput);
    }
    for (let attempt = 1; ; attempt++) {
      try {
        const supervisor = await enclosure.ready(lease);
        await gitOf(host).beforeCommand(lease, command, background);
        for (const one of [signal, lease.signal]) one.throwIfAborted();
        return supervisor.run(command, onOutput);
      } catch (error) {
        if (toFailure(error).code !== "stale" || attempt === 3) throw error;
        await enclosure.close("It was stopped because a command had damaged the sandbox. Start it again.");
        await this.#workspace.sync();
      }
    }
  }

  async #afterExit(job: Job, { isOneOff }: Order): Promise<void> {
    if (isOneOff && job.running?.isAlive())
      await job.stop("stopped", "The approval covered one command, so the processes that it left were stopped.");
    const isOver = !job.running?.isAlive();
    // Once the result is on its way.
    if (isOver) setTimeout(() => job.enclosure?.prepare(), 1).unref();
    job.output.flush();
    await this.#settle(job, isOver);
    if (isOver) await this.#retire(job);
  }

  /** Takes in what the job has done to the project so far. */
  async #settle(job: Job, isOver: boolean): Promise<void> {
    const { lease, enclosure } = job;
    const notes = job.isAwaited ? job.notes : this.#news;
    await this.#account(job);
    if (!enclosure) return;
    const othersLive = [...this.#live.keys()].some((other) => other !== job && other.enclosure);
    const imported = gitOf(lease.host).afterCommand(lease, othersLive || !isOver);
    // The command has run, so its output is returned whatever became of the import.
    notes.push(...(await imported.catch((error) => [toFailure(error).message])));
  }

  async #account(job: Job): Promise<void> {
    const { lease } = job;
    const notes = await quarantineOf(lease.host).sweep(lease);
    (job.isAwaited ? job.notes : this.#news).push(...notes);
    this.#meter.charge(lease);
  }

  async #retire(job: Job): Promise<void> {
    const release = this.#live.get(job);
    this.#live.delete(job);
    release?.();
    job.output.flush();
    job.visit?.end();
    job.lease.end();
    if (this.#live.size === 0) this.#meter.stop();
    if (job.output.hasSpill) {
      const spills = [...this.#jobs.values()].filter((other) => other.output.hasSpill && !this.#live.has(other));
      for (const old of spills.slice(0, -KEPT_SPILLS)) old.output.dropSpill();
    }
    if (job.enclosure?.access !== "secrets") return;
    await job.enclosure.dispose();
    await job.enclosure.network?.dispose();
  }

  /** Holds running jobs to the budget and to the masks, and notices those that have ended. */
  async #review(): Promise<void> {
    if (this.#isReviewing || this.#isDisposed || this.#live.size === 0) return;
    this.#isReviewing = true;
    try {
      await this.#workspace.sync();
      const jobs = [...this.#live.keys()].filter((job) => job.running);
      const writer = jobs.findLast((job) => job.enclosure?.access !== "read");
      if (writer) await this.#enforceBudget(writer, jobs);
      for (const enclosure of new Set(jobs.map((job) => job.enclosure)))
        await enclosure?.review(jobs.some((job) => job.isAwaited && job.enclosure === enclosure));
      for (const job of jobs.filter((one) => !one.isAwaited && one.status !== "running")) {
        await job.done;
        if (!this.#live.has(job) || job.running?.isAlive()) continue;
        await this.#settle(job, true);
        await this.#retire(job);
      }
    } catch (error) {
      // Without a true picture of the project, nothing may go on running in it.
      for (const job of this.#live.keys()) void this.stop(job, toFailure(error).message);
    } finally {
      this.#isReviewing = false;
    }
  }

  async #enforceBudget(writer: Job, jobs: Job[]): Promise<void> {
    const { budget } = writer.lease;
    // A command that is being waited for keeps its new files until it ends, or its own next step would fail.
    if (jobs.some((job) => job.isAwaited)) this.#meter.charge(writer.lease);
    else await this.#account(writer);
    if (budget.left("bytes_written") >= 0 && budget.left("files_changed") >= 0) return;
    for (const job of jobs) void job.stop("stopped", "It was stopped because the budget for writing is spent.");
  }
}

function create(session: Session): Shell {
  // Resources end newest first, and the shell needs these until it has.
  scratchOf(session);
  masksOf(session);
  shellNetworkOf(session);
  return new Shell(session);
}

export const shellOf = (session: Session): Shell => session.resources.use(create);
