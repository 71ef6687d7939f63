import * as z from "zod/mini";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { beginTurn } from "../checkpoints/turn.ts";
import type { Part, TurnResult } from "../contract.ts";
import type { Call, Host, Narrowing, PluginInfo, Session } from "../host.ts";
import { validate } from "../validate.ts";
import { workspaceOf } from "../workspace.ts";
import { failedTurn } from "./outcome.ts";

/** The longest delay that a timer takes. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export function agentOf(host: Host): PluginInfo {
  const agent = host.plugins().find(({ manifest, installed }) => manifest.agent && !installed);
  if (!agent) throw new MwkError("config", "This build has no agent plugin. Build mwk again.");
  return agent;
}

/** What the person types enters here, and they may have pasted a key. */
function redactedParts(host: Host, content: Part[]): Part[] {
  workspaceOf(host);
  return content.map((part) =>
    part.type === "text" ? { ...part, text: host.redactor.text(part.text).toWellFormed() } : part,
  );
}

/** Has the agent work on `content` until it answers. */
export async function runAgent(call: Call, content: Part[], narrowing: Narrowing): Promise<string> {
  const conversation = `${call.session.id} ${narrowing.context?.agent ?? ""}`;
  const args = { conversation, content: redactedParts(call.host, content), isSubAgent: !!narrowing.context?.agent };
  return validate(
    z.string(),
    await call.invoke(agentOf(call.host), "turn", args, narrowing),
    "Bad answer from the agent",
  );
}

/** A session's turns: one at a time. */
class Turns {
  private running?: AbortController;
  /** Settles when what is running now has ended. */
  settled: Promise<unknown> = Promise.resolve();
  private steering: Part[] = [];
  private isSteerable = false;
  private changes = 0;

  constructor(private readonly session: Session) {}

  get busy(): boolean {
    return this.running !== undefined;
  }

  /** Grows whenever what a request depends on may have changed. */
  get revision(): number {
    return this.changes + this.session.host.settings.revision;
  }

  noteChange(): void {
    this.changes++;
  }

  steer(content: Part[]): boolean {
    if (!this.isSteerable) return false;
    this.steering.push(...redactedParts(this.session.host, content));
    this.noteChange();
    return true;
  }

  takeSteering(): Part[] {
    return this.steering.splice(0);
  }

  closeSteering(): void {
    this.isSteerable = false;
  }

  interrupt(): void {
    this.running?.abort(new MwkError("cancelled", "Interrupted."));
  }

  /** Runs `work` as the one thing that the session is busy with, within the time budget. */
  async exclusively<T>(call: Call, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.running) throw new MwkError("invalid", "A turn is running. Wait for it, or interrupt it.");
    const running = new AbortController();
    this.running = running;
    const stopClock = keepTime(call, running);
    try {
      const working = work(running.signal);
      this.settled = working.catch(() => {});
      return await working;
    } catch (error) {
      throw running.signal.aborted ? running.signal.reason : error;
    } finally {
      stopClock();
      this.running = undefined;
    }
  }

  async run(call: Call, content: Part[]): Promise<TurnResult> {
    const { session } = this;
    const { host } = session;
    const result = await this.exclusively(call, async (signal): Promise<TurnResult> => {
      const prompt = redactedParts(host, content).find((part) => part.type === "text")?.text ?? "";
      session.publish({ type: "turn_start", prompt });
      this.isSteerable = true;
      const checkpoint = beginTurn(call);
      try {
        const text = await runAgent(call, [...this.takeSteering(), ...content], { signal });
        return { stop: "done", text, exitCode: 0 };
      } catch (thrown) {
        return failedTurn(host.redacted(toFailure(signal.aborted ? signal.reason : thrown)));
      } finally {
        this.closeSteering();
        await checkpoint.end().catch((error) => {
          session.publish({
            type: "notice",
            level: "warning",
            text: `This turn cannot be undone: ${toFailure(error).message}`,
          });
        });
      }
    });
    session.publish({ type: "turn_end", ...result });
    return result;
  }
}

/** Charges the time that passes, and ends the turn when the budget has none left. Returns how to stop. */
function keepTime(call: Call, turn: AbortController): () => void {
  let since = performance.now();
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;
  const charge = () => {
    call.budget.charge({ seconds: (performance.now() - since) / 1000 });
    since = performance.now();
  };
  const wait = () => {
    if (!stopped)
      timer = setTimeout(check, Math.min(Math.max(call.budget.left("seconds"), 0) * 1000 + 5, MAX_TIMER_MS));
  };
  const check = () => {
    charge();
    call.admit({}).then(wait, (error) => turn.abort(error));
  };
  wait();
  return () => {
    stopped = true;
    clearTimeout(timer);
    charge();
  };
}

const createTurns = (session: Session) => new Turns(session);
export const turnsOf = (session: Session): Turns => session.resources.use(createTurns);
