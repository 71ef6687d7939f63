import { type Endpoint, expose, wrap } from "comlink";
import { type Failure, MwkError, toFailure } from "./errors.ts";
import { type Cancellation, Lifetime } from "./lifetime.ts";

export const MAX_MESSAGE_BYTES = 96 * 2 ** 20;
const MAX_DEPTH = 100;
const MAX_OPEN_CALLS = 1000;
/** Events sent and not yet handled, past which `emit` makes its caller wait. */
const EVENT_WINDOW = 16;

/** A MessagePort or a framed pipe. */
export interface Port {
  send(message: unknown): void;
  listen(receive: (message: unknown) => void): void;
}

export interface Request {
  token: string;
  name: string;
  args: unknown;
}

export interface CallOptions {
  /** Asks the peer to stop. The call still ends with the peer's answer. */
  signal?: Cancellation;
  /** A returned promise holds the sender back. */
  onEvent?(event: unknown): unknown;
}

export interface Serving {
  readonly lifetime: Lifetime;
  readonly signal: AbortSignal;
  emit(event: unknown): Promise<void>;
}

class Served implements Serving {
  constructor(
    readonly lifetime: Lifetime,
    readonly emit: Serving["emit"],
  ) {}

  get signal(): AbortSignal {
    return this.lifetime.signal;
  }
}

type Outcome = { value: unknown } | { error: Failure };

/** All that either end can ask of the other. */
interface Peer {
  call(id: number, token: string, name: string, args: unknown): Promise<Outcome>;
  event(id: number, event: unknown): Promise<void>;
  cancel(id: number): Promise<void>;
}
const ARITY = new Map<unknown, number>(Object.entries({ call: 4, event: 2, cancel: 1 }));

/** Calls in both directions over comlink, with events, cancellation and no trust in the peer. */
export class Channel {
  private readonly peer: Peer;
  private readonly outgoing = new Map<number, { onEvent: CallOptions["onEvent"]; fail(error: Error): void }>();
  private readonly incoming = new Map<number, Lifetime>();
  private nextId = 0;
  private closed?: Error;

  constructor(
    port: Port,
    private readonly handle: (request: Request, serving: Serving) => Promise<unknown>,
    private readonly onViolation: (problem: string) => void = () => {},
  ) {
    const endpoint = () => ({
      receive: (_: { data: unknown }) => {},
      postMessage: (message: unknown) => this.closed || port.send(message),
      addEventListener(_: string, listener: (event: { data: unknown }) => void) {
        this.receive = listener;
      },
    });
    const [served, called] = [endpoint(), endpoint()];
    expose(this.local(), served as unknown as Endpoint);
    // Taken once: every property access on a comlink proxy builds a new one.
    const { call, event, cancel } = wrap<Peer>(called as unknown as Endpoint);
    this.peer = { call, event, cancel };
    port.listen((message) => {
      if (this.closed) return;
      const kind = admit(message);
      if (kind === "apply") served.receive({ data: message });
      else if (kind === "answer") called.receive({ data: message });
      else this.onViolation(kind.problem);
    });
  }

  /** How many of the peer's calls this end is working on. */
  get serving(): number {
    return this.incoming.size;
  }

  call({ token, name, args }: Request, { signal, onEvent }: CallOptions = {}): Promise<unknown> {
    if (this.closed) return Promise.reject(this.closed);
    if (signal?.aborted) return Promise.reject(signal.reason);
    const id = this.nextId++;
    const cancel = () => void this.peer.cancel(id).catch(() => {});
    signal?.addEventListener("abort", cancel);
    return new Promise((resolve, reject) => {
      const forget = () => {
        this.outgoing.delete(id);
        signal?.removeEventListener("abort", cancel);
      };
      const fail = (error: Error) => {
        forget();
        reject(error);
      };
      this.outgoing.set(id, { onEvent, fail });
      this.peer.call(id, token, name, args).then((outcome) => {
        const { value, error } = Object(outcome) as { value?: unknown; error?: unknown };
        forget();
        if (error === undefined) return resolve(value);
        const { code, message, retryAfterMs } = toFailure(error);
        fail(new MwkError(code, message, retryAfterMs));
      }, fail);
    });
  }

  /** Rejects this end's calls and cancels the peer's. */
  close(reason: Error): void {
    this.closed ??= reason;
    for (const { fail } of this.outgoing.values()) fail(reason);
    for (const lifetime of this.incoming.values()) lifetime.abort(reason);
  }

  private local(): Peer {
    return {
      call: async (id, token, name, args) => {
        if (typeof token !== "string" || typeof name !== "string" || this.incoming.has(id))
          return { error: { code: "invalid", message: "Malformed call." } };
        if (this.incoming.size >= MAX_OPEN_CALLS)
          return { error: { code: "invalid", message: `At most ${MAX_OPEN_CALLS} calls can be open at once.` } };
        const lifetime = new Lifetime();
        this.incoming.set(id, lifetime);
        try {
          return { value: await this.handle({ token, name, args }, new Served(lifetime, this.emitter(id, lifetime))) };
        } catch (error) {
          return { error: toFailure(error) };
        } finally {
          this.incoming.delete(id);
        }
      },
      event: async (id, event) => {
        const call = this.outgoing.get(id);
        try {
          await call?.onEvent?.(event);
        } catch (error) {
          call?.fail(error as Error);
          void this.peer.cancel(id);
        }
      },
      cancel: async (id) => this.incoming.get(id)?.abort(new MwkError("cancelled", "Interrupted.")),
    };
  }

  private emitter(id: number, signal: Lifetime): Serving["emit"] {
    let unhandled = 0;
    return async (event) => {
      unhandled++;
      const handled = this.peer.event(id, event).then(() => void unhandled--);
      if (unhandled < EVENT_WINDOW || signal.aborted) return void handled.catch(() => {});
      await new Promise<void>((resume) => {
        const done = () => resume(signal.removeEventListener("abort", done));
        signal.addEventListener("abort", done);
        handled.then(done, done);
      });
    };
  }
}

/** comlink follows any path and honours SET and CONSTRUCT, so it is shown only these two shapes. */
function admit(message: unknown): "apply" | "answer" | { problem: string } {
  const { id, type, path, argumentList, value } = Object(message) as Record<string, unknown>;
  if (typeof id !== "string" || id.length > 100) return { problem: "sent a message without an id" };
  const isApply =
    type === "APPLY" &&
    Array.isArray(path) &&
    path.length === 1 &&
    Array.isArray(argumentList) &&
    argumentList.length === ARITY.get(path[0]) &&
    argumentList.every((argument) => argument?.type === "RAW");
  if (!isApply && type !== "RAW") return { problem: "sent a message that is neither a call nor an answer" };
  if (roomLeft(isApply ? argumentList : value, MAX_MESSAGE_BYTES, MAX_DEPTH) < 0)
    return {
      problem: `sent a message over ${MAX_MESSAGE_BYTES >> 20} MiB, ${MAX_DEPTH} levels deep, or not plain data`,
    };
  return isApply ? "apply" : "answer";
}

/** Negative once `value` is too large, too deep, or anything but JSON and bytes. */
function roomLeft(value: unknown, room: number, depth: number): number {
  if (typeof value === "string") return room - value.length - 2;
  if (typeof value !== "object" || value === null) return room - 8;
  if (value instanceof Uint8Array) return room - value.length;
  if (depth === 0 || !(Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype)) return -1;
  let left = room - 8;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length && left >= 0; i++) left = roomLeft(value[i], left, depth - 1);
    return left;
  }
  for (const key in value) {
    left = roomLeft((value as Record<string, unknown>)[key], left - key.length, depth - 1);
    if (left < 0) break;
  }
  return left;
}
