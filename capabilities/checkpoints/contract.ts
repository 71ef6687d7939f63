/** Paths are relative to the project's top folder, or absolute outside it. */
export interface UndoReport {
  restored: string[];
  removed: string[];
  /** What was left as it is or could not be covered, and why. */
  notes: string[];
}

export interface UndoRequest {
  redo?: boolean;
  /** Leaves these as they are without asking: files changed since the turn; branches and the index. */
  keepEdits?: boolean;
  keepGit?: boolean;
  /** Asks about both in one approval, for a caller that can carry only one. */
  askOnce?: boolean;
}

export interface CheckpointOperations {
  /** Goes back to the start of the last turn, or with `redo` takes back the last undo. It asks through approvals. */
  "checkpoints.undo": { args: UndoRequest; result: UndoReport };
  /** A unified diff of what this session has changed. */
  "checkpoints.diff": { result: { diff: string } };
}
