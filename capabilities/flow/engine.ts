import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import type { Call, Narrowing } from "../host.ts";
import { validate } from "../validate.ts";
import type { JsonSchema } from "./contract.ts";

export function engineOf({ host }: Call) {
  const engine = host.plugins().find(({ manifest, installed }) => manifest.capabilities.flow && !installed);
  if (engine && host.scopes(engine, "flow")) return engine;
  throw new MwkError("denied", 'The flow plugin is revoked in this project. Allow it with "mwk grant flow".');
}

/** Only `run` gets a token that is good for anything. */
export async function askEngine<T>(
  call: Call,
  method: string,
  args: unknown,
  answer: z.ZodMiniType<T>,
  narrowing?: Narrowing,
) {
  const given = await call.invoke(engineOf(call), method, args, { needs: [], ...narrowing });
  return validate(answer, given, "The flow plugin gave a bad answer", "failed");
}

/** What is wrong with `value`, or an empty text. */
export const schemaProblem = (call: Call, schema: JsonSchema, value: unknown): Promise<string> =>
  askEngine(call, "check", { schema, value }, z.string());
