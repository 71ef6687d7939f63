import * as z from "zod/mini";
import type { Message, ModelEvent, ModelReply, Part } from "../contract.ts";

const count = z.number().check(z.nonnegative());
export const usageSchema = z.object({
  input: count,
  output: count,
  cacheRead: count,
  cacheWrite: count,
  searches: z.optional(count),
});
const text = { type: z.literal("text"), text: z.string() };
const signed = z.optional(z.unknown());

export const imageSchema = z.object({ type: z.literal("image"), mediaType: z.string(), data: z.string() });

export const partsSchema: z.ZodMiniType<Part[]> = z.array(z.discriminatedUnion("type", [z.object(text), imageSchema]));

const assistantParts = z.array(
  z.discriminatedUnion("type", [
    z.object({ ...text, signed }),
    z.object({ type: z.literal("thinking"), text: z.string(), signed }),
    z.object({
      type: z.literal("tool_call"),
      id: z.string(),
      name: z.string(),
      args: z.record(z.string(), z.unknown()),
      malformed: z.optional(z.string()),
      signed,
    }),
  ]),
);

export const messageSchema: z.ZodMiniType<Message> = z.discriminatedUnion("role", [
  z.object({ role: z.literal("user"), content: partsSchema }),
  z.object({ role: z.literal("assistant"), content: assistantParts }),
  z.object({ role: z.literal("tool"), id: z.string(), name: z.string(), content: partsSchema, isError: z.boolean() }),
]);

export const replySchema: z.ZodMiniType<ModelReply> = z.object({
  content: assistantParts,
  stop: z.enum(["end", "tool_use", "length", "refusal"]),
  usage: z.optional(usageSchema),
});

export const modelEventSchema: z.ZodMiniType<ModelEvent> = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "thinking"]), text: z.string() }),
  z.object({ type: z.literal("usage"), usage: usageSchema }),
]);
