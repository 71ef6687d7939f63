import { type Context, type Failure, fail } from "../sdk/index.ts";

const MAX_ATTEMPTS = 5;
const FIRST_DELAY_MS = 500;
const MAX_DELAY_MS = 300_000;

/** Tries again after a passing failure: as late as the provider asks, or else twice as late each time. */
export async function withRetries<T>(kernel: Context, request: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await request();
    } catch (error) {
      const { code, message: reason, retryAfterMs } = error as Failure;
      if (code !== "retryable" || kernel.signal.aborted) throw error;
      const delayMs = retryAfterMs ?? Math.round(FIRST_DELAY_MS * 2 ** (attempt - 1) * (0.75 + Math.random() / 4));
      const resume = "The session is saved: go on with --continue.";
      if (attempt === MAX_ATTEMPTS) fail("failed", `${reason} Gave up after ${attempt} tries. ${resume}`);
      if (delayMs > MAX_DELAY_MS)
        fail("failed", `${reason} It asks to wait ${Math.ceil(delayMs / 60_000)} minutes. ${resume}`);
      await kernel.call("session.report", { type: "retry", attempt, delayMs, reason });
      await sleep(delayMs, kernel.signal);
    }
  }
}

function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", wake);
  });
}
