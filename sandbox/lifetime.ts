import { setMaxListeners } from "node:events";

/** What an AbortSignal and a Lifetime have in common. */
export interface Cancellation {
  readonly aborted: boolean;
  readonly reason: unknown;
  addEventListener(type: "abort", listener: () => void): void;
  removeEventListener(type: "abort", listener: () => void): void;
}

/**
 * Cancellation that follows its parents until released. A step makes a dozen of these, and a real AbortSignal
 * costs many times as much, so one is made only when it is asked for.
 */
export class Lifetime implements Cancellation {
  aborted = false;
  reason: unknown;
  private listeners?: Set<() => void>;
  private controller?: AbortController;
  private readonly follow = () => this.abort(this.parents.find((parent) => parent?.aborted)?.reason);

  constructor(private readonly parents: (Cancellation | undefined)[] = []) {
    for (const parent of parents) {
      if (parent?.aborted) this.follow();
      else parent?.addEventListener("abort", this.follow);
    }
  }

  get signal(): AbortSignal {
    if (!this.controller) {
      this.controller = new AbortController();
      setMaxListeners(0, this.controller.signal);
      if (this.aborted) this.controller.abort(this.reason);
    }
    return this.controller.signal;
  }

  abort(reason: unknown): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    if (this.listeners) for (const listener of this.listeners) listener();
    this.controller?.abort(reason);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  addEventListener(_: "abort", listener: () => void): void {
    this.listeners ??= new Set();
    this.listeners.add(listener);
  }

  removeEventListener(_: "abort", listener: () => void): void {
    this.listeners?.delete(listener);
  }

  release(): void {
    for (const parent of this.parents) parent?.removeEventListener("abort", this.follow);
  }
}
