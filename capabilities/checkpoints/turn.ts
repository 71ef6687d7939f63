// The checkpoint of one turn. This file is on the start-up path; the work is loaded when it is needed.
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import type { Call } from "../host.ts";
import { workspaceOf } from "../workspace.ts";
import type { Turn } from "./recorder.ts";

/** A turn that changes nothing stores nothing, and waits for nothing. */
export function beginTurn({ host, session }: Pick<Call, "host" | "session">): { end(): Promise<void> } {
  const recorder = async () => (await import("./recorder.ts")).recorderOf(host);
  let mayPrepare = session.mode !== "architect";
  const prepare = async (): Promise<void> => {
    if (!mayPrepare) return;
    mayPrepare = false;
    // If this fails, so does the first mutation, which says why.
    await (await recorder()).prepare().catch(() => {});
  };
  // The project is first scanned while the model thinks.
  void workspaceOf(host).inUse.then(prepare);

  let turn: Promise<Turn> | undefined;
  const open = async (): Promise<Turn> => {
    mayPrepare = false;
    try {
      return await (await recorder()).open(session.id);
    } catch (error) {
      turn = undefined;
      const cause = toFailure(error).message;
      throw new MwkError(
        "failed",
        `Nothing was changed, because no checkpoint could be saved in ${host.project.state}: ${cause}`,
      );
    }
  };
  session.beforeMutation = async () => {
    turn ??= open();
    await turn;
  };

  return {
    async end() {
      mayPrepare = false;
      session.beforeMutation = undefined;
      const opened = await turn?.catch(() => undefined);
      try {
        if (opened) await (await recorder()).close(opened);
      } catch (error) {
        const text = `This turn's checkpoint could not be finished: ${toFailure(error).message}`;
        session.publish({ type: "notice", level: "warning", text });
      }
    },
  };
}
