import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import type { Call } from "../host.ts";
import { type Family, plain } from "../operation.ts";
import type { FlowOperations } from "./contract.ts";
import { type Run, runsOf } from "./run.ts";

/** Only the kernel can put a run into a token. */
function runOf({ host, context }: Call): Run {
  const run = runsOf(host).get(context.step ?? "");
  if (run) return run;
  throw new MwkError("denied", 'This call belongs to no run. Start one with "mwk flow run".');
}

const node = z.string().check(z.maxLength(64));

export default {
  "flow.enter": plain<"flow.enter">("flow", z.strictObject({ node }), (args, call) => runOf(call).enter(args.node)),
  "flow.step": plain<"flow.step">(
    "flow",
    z.strictObject({ node, item: z.optional(z.int().check(z.nonnegative())) }),
    (args, call) => runOf(call).step(args.node, args.item),
  ),
  "flow.gather": plain<"flow.gather">("flow", z.strictObject({ node }), (args, call) => runOf(call).gather(args.node)),
} satisfies Family<FlowOperations>;
