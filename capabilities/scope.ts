import * as z from "zod/mini";
import { CAPABILITIES, type CapabilityName } from "./names.ts";

export const text = (max: number) => z.string().check(z.maxLength(max));
export const list = <Item extends z.ZodMiniType>(item: Item, max = 200) =>
  z.optional(z.array(item).check(z.maxLength(max)));

export const capabilitySchema = z.enum(Object.keys(CAPABILITIES) as CapabilityName[]);

export const scopeSchema = z.strictObject({
  paths: list(text(500)),
  origins: list(text(300)),
  prefixes: list(text(300)),
  tools: list(text(100)),
  budgetUsd: z.optional(z.number().check(z.nonnegative())),
});
