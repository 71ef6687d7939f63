export const ERROR_CODES = [
  "failed",
  /** Bad arguments. */
  "invalid",
  /** Bad usage, settings, key or model name: the person has to change something. */
  "config",
  "not_found",
  /** The guard or the person said no. */
  "denied",
  /** The guard asked and nobody was there to answer. */
  "consent",
  "budget",
  "cancelled",
  /** A file is no longer what its caller last saw. */
  "stale",
  /** The same request may work later. */
  "retryable",
  /** The conversation exceeds the model's context window. */
  "overflow",
  /** The provider rejected a replayed thinking block. */
  "signature",
  /** The provider rejected an image. */
  "image",
  /** The provider no longer holds the conversation that a delta refers to. */
  "resync",
] as const;
export type ErrorCode = (typeof ERROR_CODES)[number];

export interface Failure {
  code: ErrorCode;
  message: string;
  retryAfterMs?: number;
}

/** An error whose message names the cause and the remedy, and is shown as it is. */
export class MwkError extends Error implements Failure {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

/** The part of anything thrown that may cross a channel or reach a person. */
export function toFailure(thrown: unknown): Failure {
  const { code, name, message, retryAfterMs } = Object(thrown) as Record<string, unknown>;
  return {
    code: ERROR_CODES.find((known) => known === code) ?? (name === "AbortError" ? "cancelled" : "failed"),
    message: typeof message === "string" ? message : String(thrown),
    ...(typeof retryAfterMs === "number" && { retryAfterMs }),
  };
}

const EXIT_CODES: Partial<Record<ErrorCode, number>> = { config: 2, consent: 3, budget: 4, cancelled: 130 };

export const exitCodeOf = ({ code }: Failure): number => EXIT_CODES[code] ?? 1;

export const systemCode = (thrown: unknown): string | undefined => (thrown as NodeJS.ErrnoException | undefined)?.code;
