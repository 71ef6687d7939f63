import { exitCodeOf } from "../../sandbox/errors.ts";
import type { Failure, TurnResult } from "../contract.ts";

export function failedTurn(error: Failure): TurnResult {
  const exitCode = exitCodeOf(error);
  return error.code === "cancelled"
    ? { stop: "interrupted", text: "", exitCode }
    : { stop: "error", text: "", error, exitCode };
}
