import type { Context, OperatorCalls, OperatorOutput } from "../sdk/index.ts";

/** Its token carries its own node's capabilities, ceiling and budget, and ends with the step. */
export type Operator<Use extends keyof OperatorCalls> = (
  args: OperatorCalls[Use],
  kernel: Context,
) => Promise<OperatorOutput>;

export const json = (value: unknown): OperatorOutput => ({ text: JSON.stringify(value), format: "json" });
