import type { ApprovalAnswer, ApprovalRequest, EventOf } from "../capabilities/contract.ts";
import { MwkError } from "../sandbox/errors.ts";
import { ANSWER_LIFETIME_MS, type ApprovalStore } from "./approvals.ts";

const POLL_MS = 200;

type Listener = (event: EventOf<"approval.listen">) => void;

/** No `answer` means that nobody was there. */
export interface Outcome {
  answer?: ApprovalAnswer;
  by: "front end" | "command line" | "nobody";
}

/** Puts the guard's questions to the person. Anything but a clear yes is a no. */
export class Broker {
  private surface?: Listener;
  private readonly open = new Map<string, { request: ApprovalRequest; settle(outcome: Outcome): void }>();
  private readonly queues = new Map<string, Promise<unknown>>();

  /** `unattended` is what happens while no trust surface listens: refuse at once, or wait for one or for `mwk approve`. */
  constructor(
    private readonly store: ApprovalStore,
    public unattended: "refuse" | "wait",
  ) {}

  get reachesPerson(): boolean {
    return this.surface !== undefined || this.unattended === "wait";
  }

  listen(listener: Listener, signal: AbortSignal): void {
    if (this.surface) throw new MwkError("denied", "A trust surface is already listening.");
    signal.throwIfAborted();
    this.surface = listener;
    signal.addEventListener("abort", () => {
      this.surface = undefined;
      if (this.unattended === "refuse") for (const { settle } of [...this.open.values()]) settle({ by: "nobody" });
    });
    for (const { request } of this.open.values()) listener({ type: "request", request });
  }

  answer(hash: string, answer: ApprovalAnswer): void {
    const open = this.open.get(hash);
    if (!open) throw new MwkError("not_found", "That request is no longer open.");
    if (answer.allow && !open.request.reaches.includes(answer.reach))
      throw new MwkError("invalid", `"${answer.reach}" is not on offer for that request.`);
    open.settle({ answer, by: "front end" });
  }

  /** Calls with the same facts take turns, because one yes lets one of them through. */
  inTurn<T>(hash: string, work: () => Promise<T>): Promise<T> {
    const turn = (this.queues.get(hash) ?? Promise.resolve()).then(work, work);
    const leave = () => this.queues.get(hash) === turn && this.queues.delete(hash);
    this.queues.set(hash, turn);
    turn.then(leave, leave);
    return turn;
  }

  /** `onPending` is told when the request is left for `mwk approve`. */
  async ask(request: ApprovalRequest, signal: AbortSignal, onPending: (waiting: boolean) => void): Promise<Outcome> {
    const { hash } = request;
    const once: Outcome = { answer: { allow: true, reach: "once" }, by: "command line" };
    signal.throwIfAborted();
    if (this.store.take(hash, "yes")) return once;
    this.store.take(hash, "no");
    this.store.raise(request, this.reachesPerson ? process.pid : undefined);
    if (!this.surface) onPending(this.reachesPerson);
    if (!this.reachesPerson) return { by: "nobody" };

    return new Promise((resolve) => {
      const expires = Date.now() + 24 * ANSWER_LIFETIME_MS;
      const abandon = () => settle({ by: "nobody" });
      const poll = setInterval(() => {
        if (this.store.take(hash, "yes")) settle(once);
        else if (this.store.take(hash, "no")) settle({ answer: { allow: false }, by: "command line" });
        else if (Date.now() > expires) abandon();
        // Another process was waiting on the same facts, and has used the answer.
        else if (!this.store.isRaised(hash)) this.store.raise(request, process.pid);
      }, POLL_MS);
      const settle = (outcome: Outcome) => {
        clearInterval(poll);
        signal.removeEventListener("abort", abandon);
        this.open.delete(hash);
        this.store.withdraw(hash);
        this.surface?.({ type: "closed", hash });
        resolve(outcome);
      };
      signal.addEventListener("abort", abandon);
      this.open.set(hash, { request, settle });
      this.surface?.({ type: "request", request });
    });
  }
}
