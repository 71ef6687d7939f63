import * as z from "zod/mini";
import { ERROR_CODES } from "../../sandbox/errors.ts";
import type { SessionEvent } from "../contract.ts";
import { usageSchema } from "../model/schemas.ts";
import { MODES, THINK_LEVELS } from "../names.ts";

const text = z.string().check(z.maxLength(100_000));

const event = <Type extends string, Shape extends z.core.$ZodLooseShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), agent: z.optional(z.string()), ...shape });

const reports = [
  event("notice", { level: z.enum(["info", "warning"]), text }),
  event("retry", { attempt: z.int(), delayMs: z.number(), reason: text }),
  event("todos", {
    items: z.array(z.object({ text, status: z.enum(["pending", "active", "done"]) })).check(z.maxLength(200)),
  }),
] as const;

export const reportSchema = z.discriminatedUnion("type", reports);

/** The source of the published schema. The type checker holds it to the contract. */
export function eventSchema(): z.ZodMiniType<SessionEvent> {
  const [string, number, boolean] = [z.string(), z.number(), z.boolean()];
  return z.discriminatedUnion("type", [
    ...reports,
    event("session", {
      session: z.object({
        id: string,
        project: string,
        cwd: string,
        mode: z.enum(MODES),
        model: z.optional(string),
        think: z.optional(z.enum(THINK_LEVELS)),
        noSandbox: z.optional(string),
        busy: boolean,
      }),
    }),
    event("turn_start", { prompt: string }),
    event("text", { text: string }),
    event("thinking", { text: string }),
    event("usage", {
      usage: z.optional(usageSchema),
      usd: z.optional(number),
      context: z.optional(number),
      contextWindow: z.optional(number),
      total: z.object({ usd: number, unpricedCalls: number, tokens: number, steps: number }),
    }),
    event("tool_start", { id: string, name: string, args: z.record(string, z.unknown()) }),
    event("tool_output", { id: string, text: string }),
    event("tool_end", { id: string, name: string, text: string, isError: boolean, diff: z.optional(string) }),
    event("approval_pending", { hash: string, summary: string, waiting: boolean }),
    event("turn_end", {
      stop: z.enum(["done", "interrupted", "error"]),
      text: string,
      error: z.optional(z.object({ code: z.enum(ERROR_CODES), message: string, retryAfterMs: z.optional(number) })),
      exitCode: number,
    }),
  ]);
}
