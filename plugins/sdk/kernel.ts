import type { ArgsOf, ErrorCode, EventOf, Link, OperationName, ResultOf } from "../../capabilities/contract.ts";

/** The kernel, as one token reaches it. A failed call throws an error with a `code`. */
export interface Kernel {
  call<Name extends OperationName>(
    name: Name,
    args: ArgsOf<Name>,
    options?: { signal?: AbortSignal; onEvent?(event: EventOf<Name>): unknown },
  ): Promise<ResultOf<Name>>;
  /** The same under another token: a lease's, or another session's. */
  withToken(token: string): Kernel;
}

/** One call from the kernel. Its token ends when the handler returns. */
export interface Context<Event = never> extends Kernel {
  /** Aborts when the call is cancelled. The handler then has three seconds to return. */
  signal: AbortSignal;
  emit(event: Event): Promise<void>;
}

export function contextOf(link: Link): Context {
  const { call, withToken } = kernelOf(link);
  return {
    call,
    withToken,
    emit: link.emit,
    // Made only if it is asked for.
    get signal() {
      return link.signal;
    },
  };
}

function kernelOf(link: Link, token = link.token): Kernel {
  return {
    call: (name, args, options) => link.call(token, name, args, options) as Promise<never>,
    withToken: (other) => kernelOf(link, other),
  };
}

/** Ends a call with an error whose message names the cause and the remedy. */
export function fail(code: ErrorCode, message: string, retryAfterMs?: number): never {
  throw Object.assign(new Error(message), { code, retryAfterMs });
}
