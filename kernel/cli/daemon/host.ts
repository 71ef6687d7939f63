// The process of one hosted session: a whole kernel, which the daemon drives over descriptor 3.
import { Socket } from "node:net";
import type { ArgsOf, SessionEvent, TurnResult } from "../../../capabilities/contract.ts";
import { logOf } from "../../../capabilities/conversation/log.ts";
import { failedTurn } from "../../../capabilities/session/outcome.ts";
import { turnsOf } from "../../../capabilities/session/turn.ts";
import { untilAborted } from "../../../capabilities/waiting.ts";
import { workspaceOf } from "../../../capabilities/workspace.ts";
import type { Serving } from "../../../sandbox/channel.ts";
import { MwkError, toFailure } from "../../../sandbox/errors.ts";
import type { KernelCall } from "../../call.ts";
import type { Kernel } from "../../kernel.ts";
import { VERSION } from "../flags.ts";
import { COMMAND_LINE, frontendNamed, startKernel } from "../start.ts";
import { channelOver } from "./client.ts";
import type { CallArgs, Job, RunRecord } from "./protocol.ts";

const GO_ON = "mwk was stopped before this task was finished. Check where it stands, and finish it.";

class HostedSession {
  private job?: AbortController;
  private toFrontend?: (message: unknown) => void;

  constructor(
    private readonly kernel: Kernel,
    private readonly id: string,
    private readonly publish: (events: SessionEvent[]) => void,
  ) {}

  /** The run's own session. A front end may have closed it, to open another. */
  private get cli(): KernelCall {
    const { kernel, id } = this;
    let session = [...kernel.sessions].find((open) => open.id === id);
    if (!session) {
      session = kernel.openSession(id);
      logOf(session).load();
      const batch: SessionEvent[] = [];
      session.subscribe(
        (event) => batch.push(event) === 1 && queueMicrotask(() => this.publish(batch.splice(0))),
        session.signal,
      );
    }
    return session.keeper as KernelCall;
  }

  readonly calls: Record<string, (args: never, serving: Serving) => unknown> = {
    redact: (job: Job) => {
      workspaceOf(this.kernel);
      return this.kernel.redacted(job);
    },
    job: (job: NonNullable<RunRecord["job"]>) => this.work(job),
    cancel: () => {
      this.job?.abort(new MwkError("cancelled", "Cancelled."));
      for (const session of this.kernel.sessions) turnsOf(session).interrupt();
    },
    tools: () => this.cli.call("tools.list", {}),
    tool: ({ name, args }: ArgsOf<"tools.call">, { signal }) =>
      this.until(signal, (call) => call.call("tools.call", { name, args })),
    attach: (args: CallArgs<"attach">, serving) => this.attach(args, serving),
    relay: ({ message }: CallArgs<"relay">) => this.toFrontend?.(message),
    /** Keeps the process while a turn that a front end began goes on without it. */
    settle: () => Promise.all([...this.kernel.sessions].map((session) => turnsOf(session).settled)).then(() => {}),
  };

  private until<T>(signal: AbortSignal, work: (call: KernelCall) => Promise<T>): Promise<T> {
    const lease = this.cli.lease({ signal });
    return work(lease).finally(() => lease.end());
  }

  private async work(job: NonNullable<RunRecord["job"]>): Promise<TurnResult> {
    try {
      this.job = new AbortController();
      if ("flow" in job) throw new MwkError("config", "FLOW");
      const text = job.tries > 1 ? `${GO_ON}\n\n${job.prompt}` : job.prompt;
      return await this.cli.call("session.prompt", { content: [{ type: "text", text }] });
    } catch (error) {
      return failedTurn(this.kernel.redacted(toFailure(error)));
    }
  }

  /** Runs a front end that lives in another process, as if it were one of this kernel's own. */
  private async attach({ ui }: CallArgs<"attach">, { signal, emit }: Serving): Promise<unknown> {
    if (this.toFrontend) throw new MwkError("config", "A front end is already attached to that session.");
    const { kernel } = this;
    const plugin = frontendNamed(kernel, ui);
    this.toFrontend = () => {};
    const detach = kernel.supervisor.adopt(plugin, {
      port: {
        send: (message) => void emit(message),
        listen: (receive) => {
          this.toFrontend = receive;
        },
      },
      ended: untilAborted(signal).then(() => "has detached"),
      kill() {},
    });
    try {
      return await kernel.launchFrontend(plugin, this.cli.session, { prompted: false, json: false, version: VERSION });
    } finally {
      detach();
      this.toFrontend = undefined;
    }
  }
}

/** Returns when the daemon has closed the pipe, or died. */
export async function hostSession(): Promise<void> {
  const pipe = new Socket({ fd: 3 });
  // The daemon alone decides what a signal to its group means.
  for (const name of ["SIGINT", "SIGHUP"]) process.on(name, () => {});
  let kernel: Kernel | undefined;
  let hosted: HostedSession | undefined;
  const publish = (events: SessionEvent[]) =>
    void channel.call({ token: "", name: "publish", args: events }).catch(() => {});
  const channel = channelOver(
    pipe,
    async ({ name, args }, serving) => {
      if (hosted) return hosted.calls[name]?.(args as never, serving);
      const { id, cwd, choices } = args as RunRecord;
      kernel = await startKernel({ cwd, choices, keeper: COMMAND_LINE });
      kernel.broker.unattended = "wait";
      hosted = new HostedSession(kernel, id, publish);
    },
    "The daemon has stopped.",
  );
  await new Promise((resolve) => pipe.on("close", resolve));
  await kernel?.close();
}
