export interface UndoReport {
  restored: string[];
  removed: string[];
  /** What was left as it is or could not be covered, and why. */
  notes: string[];
}

export interface CheckpointOperations {
  /** Goes back to the start of the last turn, or with `redo` takes back the last undo. It asks through approvals. */
  "checkpoints.undo": { args: { redo?: boolean }; result: UndoReport };
  /** A unified diff of what this session has changed. */
  "checkpoints.diff": { result: { diff: string } };
}
