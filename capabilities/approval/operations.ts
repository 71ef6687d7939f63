import * as z from "zod/mini";
import type { ApprovalOperations } from "../contract.ts";
import { type Family, plain } from "../operation.ts";
import { untilAborted } from "../waiting.ts";

const answer = z.union([
  z.object({ allow: z.literal(true), reach: z.enum(["once", "session", "project", "everywhere"]) }),
  z.object({ allow: z.literal(false), reason: z.optional(z.string().check(z.maxLength(10_000))) }),
]);

export default {
  "approval.listen": plain<"approval.listen">("approve", z.object({}), (_, call) => {
    call.host.broker.listen((event) => void call.emit(event), call.signal);
    return untilAborted(call.signal);
  }),
  "approval.answer": plain<"approval.answer">("approve", z.object({ hash: z.string(), answer }), (args, call) =>
    call.host.broker.answer(args.hash, args.answer),
  ),
} satisfies Family<ApprovalOperations>;
