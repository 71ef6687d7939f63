import * as z from "zod/mini";
import { type Family, type Operation, plain } from "../operation.ts";
import type { CheckpointOperations } from "./contract.ts";
import { sessionDiff } from "./diff.ts";
import { undo } from "./undo.ts";

const flag = z.optional(z.boolean());

const undoOperation: Operation<"checkpoints.undo", { redo: boolean; byPerson: boolean }> = {
  capability: "session",
  args: z.strictObject({ redo: flag, keepEdits: flag, keepGit: flag, askOnce: flag }),
  // Modes bind the agent. A caller that may answer approvals is the person, and could change the mode anyway.
  mutates: ({ byPerson }) => !byPerson,
  describe: ({ redo }) => (redo ? "take back the last undo" : "undo the last turn"),
  resolve: (request, call) => ({
    facts: { redo: request.redo === true, byPerson: call.scopes("approve") !== undefined },
    perform: () => undo(call, request),
  }),
};

export default {
  "checkpoints.undo": undoOperation,
  "checkpoints.diff": plain<"checkpoints.diff">("session", z.strictObject({}), async (_, call) => ({
    diff: call.host.redactor.text(await sessionDiff(call)),
  })),
} satisfies Family<CheckpointOperations>;
