// A2A's tasks are the daemon's jobs, and its contexts are sessions. So nothing is kept here, and both outlive a restart.
import { randomUUID } from "node:crypto";
import { Artifact, Message, type Task, TaskState } from "@a2a-js/sdk";
import type { TurnResult } from "../../../capabilities/contract.ts";
import type { RunView } from "../daemon/protocol.ts";
import { describeApproval } from "./backend.ts";

const ENDINGS: Record<TurnResult["stop"], TaskState> = {
  done: TaskState.TASK_STATE_COMPLETED,
  interrupted: TaskState.TASK_STATE_CANCELED,
  error: TaskState.TASK_STATE_FAILED,
};

export const sessionOf = (taskId: string): string => taskId.split(".")[0] ?? "";

export const hasEnded = ({ status }: Task): boolean => Object.values(ENDINGS).some((state) => state === status?.state);

export const answerOf = (text: string): Artifact =>
  Artifact.fromJSON({ artifactId: "answer", name: "answer", parts: [{ text, mediaType: "text/plain" }] });

function taskOf(run: RunView, key: string, result?: TurnResult, endedAt?: string): Task {
  const [id, contextId] = [`${run.id}.${key}`, run.id];
  const approvals = result ? [] : run.approvals;
  // The state for an authorization that is given out of band, after which the task goes on by itself.
  const open = approvals.length > 0 ? TaskState.TASK_STATE_AUTH_REQUIRED : TaskState.TASK_STATE_WORKING;
  const text = result?.error?.message ?? approvals.map(describeApproval).join("\n");
  const parts = [{ text }, ...(approvals.length > 0 ? [{ data: { approvals } }] : [])];
  const message = Message.fromJSON({ messageId: randomUUID(), taskId: id, contextId, role: "ROLE_AGENT", parts });
  return {
    id,
    contextId,
    status: {
      state: result ? ENDINGS[result.stop] : open,
      message: text ? message : undefined,
      timestamp: endedAt ?? new Date().toISOString(),
    },
    artifacts: result?.text ? [answerOf(result.text)] : [],
    history: [],
    metadata: undefined,
  };
}

/** Newest first. */
export function tasksOf(run: RunView): Task[] {
  const jobs = [...(run.earlier ?? []), ...(run.job ? [{ ...run.job, result: run.result, endedAt: run.endedAt }] : [])];
  return jobs.reverse().map(({ key, result, endedAt }) => taskOf(run, key, result, endedAt));
}
