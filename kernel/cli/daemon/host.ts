// The process of one hosted session: a whole kernel, which the daemon drives over descriptor 3.

import { Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beginTurn } from "../../../capabilities/checkpoints/turn.ts";
import type { ArgsOf, SessionEvent, TurnResult } from "../../../capabilities/contract.ts";
import { logOf, sessionFile } from "../../../capabilities/conversation/log.ts";
import { flowsFolder } from "../../../capabilities/flow/store.ts";
import { MODES } from "../../../capabilities/names.ts";
import { failedTurn } from "../../../capabilities/session/outcome.ts";
import { turnsOf } from "../../../capabilities/session/turn.ts";
import { untilAborted } from "../../../capabilities/waiting.ts";
import { workspaceOf } from "../../../capabilities/workspace.ts";
import type { Serving } from "../../../sandbox/channel.ts";
import { isLocked } from "../../../sandbox/disk.ts";
import { MwkError, toFailure } from "../../../sandbox/errors.ts";
import { channelOver } from "../../../sandbox/socket.ts";
import type { KernelCall } from "../../call.ts";
import type { Kernel } from "../../kernel.ts";
import { VERSION } from "../flags.ts";
import { runFlow } from "../flow/run.ts";
import { type JournalRecord, recordsOf, spentIn } from "../records.ts";
import { COMMAND_LINE, frontendNamed, startKernel } from "../start.ts";
import type { CallArgs, Job, RunRecord } from "./protocol.ts";

const GO_ON = "mwk was stopped before this task was finished. Check where it stands, and finish it.";
const HANDOVER_MS = 10_000;

class HostedSession {
  private cancellation = new AbortController();
  /** Tool calls that overlap share one checkpoint, as those of a turn do. */
  private toolCalls = { open: 0, checkpoint: undefined as { end(): Promise<void> } | undefined };
  private toFrontend?: (message: unknown) => void;

  constructor(
    private readonly kernel: Kernel,
    private readonly run: Pick<RunRecord, "id" | "atLeast" | "lastMode">,
    private readonly publish: (events: SessionEvent[]) => void,
  ) {}

  /** The run's own session. A front end may have closed it, to open another. */
  private get cli(): KernelCall {
    const { kernel } = this;
    const { id, atLeast = "auto", lastMode = "auto" } = this.run;
    let session = [...kernel.sessions].find((open) => open.id === id);
    if (!session) {
      session = kernel.openSession(id);
      for (const mode of [atLeast, lastMode])
        if (MODES.indexOf(mode) > MODES.indexOf(session.mode)) session.setMode(mode);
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
      this.cancellation.abort(new MwkError("cancelled", "Cancelled."));
      this.cancellation = new AbortController();
      for (const session of this.kernel.sessions) turnsOf(session).interrupt();
    },
    tools: () => this.cli.call("tools.list", {}),
    tool: (args: ArgsOf<"tools.call">, { signal }) => this.callTool(args, signal),
    attach: (args: CallArgs<"attach">, serving) => this.attach(args, serving),
    relay: ({ message }: CallArgs<"relay">) => this.toFrontend?.(message),
    /** Keeps the process while a turn that a front end began goes on without it. */
    settle: () => Promise.all([...this.kernel.sessions].map((session) => turnsOf(session).settled)).then(() => {}),
  };

  private async callTool({ name, args }: ArgsOf<"tools.call">, signal: AbortSignal): Promise<unknown> {
    const { cli, toolCalls } = this;
    if (turnsOf(cli.session).busy) throw new MwkError("invalid", "That session is busy. Wait for it, or cancel it.");
    const lease = cli.lease({ signal: AbortSignal.any([signal, this.cancellation.signal]) });
    if (toolCalls.open++ === 0) toolCalls.checkpoint = beginTurn(cli);
    try {
      return await lease.call("tools.call", { name, args });
    } finally {
      lease.end();
      if (--toolCalls.open === 0) await toolCalls.checkpoint?.end();
    }
  }

  /** It begins before its first `await`, so that a cancellation right behind it is not lost. */
  private async work(job: NonNullable<RunRecord["job"]>): Promise<TurnResult> {
    try {
      const { cli } = this;
      if ("flow" in job) return await this.runFlow(job.flow, job.inputs, job.key);
      if (job.tries > 1) cli.budget.charge(spentIn(this.recordsSoFar()));
      const text = job.tries > 1 ? `${GO_ON}\n\n${job.prompt}` : job.prompt;
      return await turnsOf(cli.session).run(cli, [{ type: "text", text }]);
    } catch (error) {
      return failedTurn(this.kernel.redacted(toFailure(error)));
    }
  }

  private recordsSoFar(): JournalRecord[] {
    const { home, root } = this.kernel.project;
    return [...recordsOf(home, { project: root, containing: `"session":"${this.run.id}"` })];
  }

  private async runFlow(file: string, inputs: Record<string, unknown> | undefined, runId: string): Promise<TurnResult> {
    const { signal } = this.cancellation;
    const lease = this.cli.lease({ signal });
    try {
      const { outputs } = await runFlow(lease, { file, inputs, runId });
      return { stop: "done", text: JSON.stringify(this.kernel.redacted(outputs)), exitCode: 0 };
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      lease.end();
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
      return await kernel.launchFrontend(plugin, this.cli.session, {
        prompted: false,
        json: false,
        hosted: true,
        version: VERSION,
      });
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
  for (const name of ["SIGINT", "SIGHUP", "SIGTERM"]) process.on(name, () => {});
  let kernel: Kernel | undefined;
  let hosted: HostedSession | undefined;
  const publish = (events: SessionEvent[]) =>
    void channel.call({ token: "", name: "publish", args: events }).catch(() => {});
  const channel = channelOver(
    pipe,
    async ({ name, args }, serving) => {
      if (hosted) return hosted.calls[name]?.(args as never, serving);
      const { id, cwd, choices, atLeast, lastMode, key } = args as RunRecord & { key?: string };
      kernel = await startKernel({ cwd, choices, keeper: COMMAND_LINE });
      kernel.broker.unattended = "wait";
      // After a crash, the last daemon's process for this session may still be closing it.
      const held = [sessionFile(kernel.project, id), ...(key ? [join(flowsFolder(kernel.project, "runs"), key)] : [])];
      for (const deadline = Date.now() + HANDOVER_MS; held.some(isLocked) && Date.now() < deadline; ) await sleep(50);
      hosted = new HostedSession(kernel, { id, atLeast, lastMode }, publish);
    },
    "The daemon has stopped.",
  );
  await new Promise((resolve) => pipe.on("close", resolve));
  await kernel?.close();
}
