// Reverses the newest step of one stack, and pushes the reversal onto the other.
import type { Stats } from "node:fs";
import { dirname, join, relative } from "node:path";
import { tryLock } from "../../sandbox/disk.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import { isInside } from "../../sandbox/paths.ts";
import { look, stampOf } from "../../sandbox/workspace/entries.ts";
import { gitOf } from "../git/mirror.ts";
import type { Call, Host } from "../host.ts";
import { type Action, ask } from "../operation.ts";
import { workspaceOf } from "../workspace.ts";
import { capturer, forbiddenTest } from "./capture.ts";
import type { UndoReport, UndoRequest } from "./contract.ts";
import { describeGitChange, gitChange, gitStateAt } from "./git-state.ts";
import { recorderOf } from "./recorder.ts";
import { type Move, restore } from "./restore.ts";
import type { Step, Store } from "./store.ts";
import { ABSENT, contentOf, identityOf, isFolder, isSame, UNCOVERED } from "./version.ts";

const MAX_LISTED = 40;

export const shownPath = ({ project }: Host, path: string): string =>
  isInside(project.root, path) ? relative(project.root, path) : path;

interface Planned extends Move {
  /** It was changed after the step, or would be lost for good. */
  isConflict: boolean;
  /** To tell whether it changes while the person is asked. */
  stamp: string;
}

const stampAt = (path: string): string => {
  const stats = look(path);
  return !stats ? "" : stats.isDirectory() ? "folder" : stampOf(stats);
};

/** Stores what the step's paths hold now, so that the reversal can be reversed. */
async function plan(host: Host, { blocks }: Store, step: Step): Promise<{ moves: Planned[]; notes: string[] }> {
  const capture = capturer(host, blocks, step.roots);
  const isForbidden = forbiddenTest(host);
  const moves: Planned[] = [];
  const notes: string[] = [];
  /** Where a folder has given way to a link, what the link leads to is not the folder's content. */
  const lookInside = (path: string): Stats | undefined => {
    const parent = dirname(path);
    return step.roots.includes(parent) || parent === path || lookInside(parent)?.isDirectory() ? look(path) : undefined;
  };
  for (const [path, to, after] of step.changes) {
    if (blocks.isBackedUp) await blocks.flush();
    const stats = lookInside(path);
    const captured = capture(path, stats, { previous: after });
    // Whether a folder counts as generated may be one of the things that the step changed.
    const from = stats?.isDirectory() && isFolder(after) && !isFolder(captured) ? after : captured;
    const [wanted, now] = [contentOf(to), contentOf(from)];
    const name = shownPath(host, path);
    if (isSame(from, to)) continue;
    if (wanted.kind === "uncovered") {
      notes.push(
        `${name} was ${after === ABSENT ? "deleted" : "changed"} and is not restored: ${UNCOVERED[wanted.why]}.`,
      );
    } else if (isForbidden(path)) notes.push(`${name} is left as it is: it is forbidden.`);
    else if (now.kind === "uncovered" && (now.why !== "large" || wanted.kind !== "file")) {
      notes.push(`${name} is left as it is: ${UNCOVERED[now.why]}.`);
    } else {
      const isTouched = !isSame(from, after) && !(isFolder(from) && isFolder(after));
      const isConflict = isTouched || now.kind === "uncovered" || step.interrupted === true;
      moves.push({ path, from, to, isConflict, stamp: stampAt(path) });
    }
  }
  await blocks.flush();
  return { moves, notes };
}

interface Offer {
  step: string;
  /** A hash of every path and content that would be overwritten. */
  overwrite?: { files: number; hash: string };
  git?: string[];
}

const offerAction = (verb: string, interrupted: boolean): Action<Offer> => ({
  capability: "session",
  mutates: () => false,
  describe: ({ overwrite, git }) => {
    const files = overwrite && `overwrite ${overwrite.files} ${overwrite.files === 1 ? "file" : "files"}`;
    const which = interrupted ? "changed in or after an unfinished turn" : "changed since";
    return `${verb}: ${[files && `${files} ${which}`, git && "put back branches and the index"].filter(Boolean).join(", and ")}`;
  },
  rules: ({ overwrite, git }) => [
    ...(overwrite
      ? [ask("undo-overwrite", "These changes may be yours. With a no they stay, and the rest is restored.")]
      : []),
    ...(git ? [ask("undo-git", "Branches or the index moved too. With a no, only files are restored.")] : []),
  ],
});

/** Asks about what goes beyond the step's own files. Without an answer it throws, and nothing is changed. */
async function offer(call: Call, request: UndoRequest, id: string, step: Step, conflicts: Planned[]) {
  const files = conflicts.map(({ path, from }) => {
    const isLost = contentOf(from).kind === "uncovered";
    return `${shownPath(call.host, path)}${isLost ? " (too large to keep: this cannot be taken back)" : ""}`;
  });
  const hash = sha256(JSON.stringify(conflicts.map(({ path, from }) => [path, identityOf(from)])));
  const overwrite = files.length > 0 && !request.keepEdits ? { files: files.length, hash } : undefined;
  const git = step.git && !request.keepGit ? describeGitChange(step.git) : undefined;
  const isAllowed = async (facts: Omit<Offer, "step">): Promise<boolean> => {
    if (!facts.overwrite && !facts.git) return false;
    const more = files.length > MAX_LISTED ? [`and ${files.length - MAX_LISTED} more`] : [];
    const lines = [...(facts.overwrite ? [...files.slice(0, MAX_LISTED), ...more] : []), ...(facts.git ?? [])];
    const action = offerAction(request.redo ? "redo" : "undo", step.interrupted === true);
    try {
      await call.authorize(
        "checkpoints.restore",
        action,
        { step: id, ...facts },
        { kind: "text", text: lines.join("\n") },
      );
      return true;
    } catch (error) {
      if (error instanceof MwkError && error.code === "denied") return false;
      throw error;
    }
  };
  if (!request.askOnce) return { overwrite: await isAllowed({ overwrite }), git: await isAllowed({ git }) };
  const both = await isAllowed({ overwrite, git });
  return { overwrite: both && !!overwrite, git: both && !!git };
}

async function restoreGit(host: Host, { blocks }: Store, change: NonNullable<Step["git"]>, notes: string[]) {
  const git = gitOf(host);
  const now = git.state();
  if (!now) return void notes.push("Branches and the index are not restored: the repository is gone.");
  notes.push(
    ...(await git.restore(await gitStateAt(blocks, change, 0, now), await gitStateAt(blocks, change, 1, now))),
  );
  const reversal = await gitChange(blocks, now, git.state());
  if (reversal) notes.push(`In git: ${describeGitChange([reversal[1], reversal[0]]).join("; ")}.`);
  await blocks.flush();
  return reversal;
}

async function reverse(call: Call, store: Store, request: UndoRequest): Promise<UndoReport> {
  const { host } = call;
  const [source, target] = request.redo ? (["redo", "undo"] as const) : (["undo", "redo"] as const);
  const id = store.ids(source).at(-1);
  if (!id) throw new MwkError("not_found", `There is nothing to ${source}.`);
  const step = store.step(source, id);
  await workspaceOf(host).sync();
  const { moves: planned, notes } = await plan(host, store, step);
  const allowed = await offer(
    call,
    request,
    id,
    step,
    planned.filter(({ isConflict }) => isConflict),
  );

  const moves = planned.filter(({ path, isConflict, stamp }) => {
    const stays = (isConflict && !allowed.overwrite) || stampAt(path) !== stamp;
    if (stays) notes.push(`${shownPath(host, path)} is left as it is: it has changed since.`);
    return !stays;
  });
  const reversalId = store.newId();
  const changes: Step["changes"] = moves.map(({ path, from, to }) => [path, from, to]);
  const reversal: Step = { format: 1, session: step.session, roots: step.roots, changes };
  // Saved first: if this process dies half way, what it overwrote can still be had.
  store.push(target, reversal, reversalId);
  const failures = await restore(store.blocks, moves);
  for (const [path, { why }] of failures) notes.push(`${shownPath(host, path)} is left as it is. ${why}`);
  if (step.git && allowed.git) reversal.git = await restoreGit(host, store, step.git, notes);
  else if (step.git) notes.push("Branches and the index are left as they are.");
  reversal.changes = changes.filter(([path]) => !failures.has(path));
  if (reversal.changes.length > 0 || reversal.git) store.push(target, reversal, reversalId);
  else store.remove(target, reversalId);
  const owed = step.changes.filter(([path]) => failures.get(path)?.canRetry);
  if (owed.length > 0) {
    store.push(source, { ...step, changes: owed, git: undefined }, id);
    notes.push(`Remove the cause and ${source} again to get the rest.`);
  } else store.remove(source, id);

  const files = moves.filter(({ path, from, to }) => !failures.has(path) && !isFolder(to || from));
  const names = (list: Move[]) => list.map(({ path }) => shownPath(host, path)).sort();
  return { restored: names(files.filter(({ to }) => to)), removed: names(files.filter(({ to }) => !to)), notes };
}

export function undo(call: Call, request: UndoRequest): Promise<UndoReport> {
  const recorder = recorderOf(call.host);
  const { store, turns } = recorder;
  return recorder.inOrder(async () => {
    const isBusy = turns.size > 0 || store.othersOpen([], true).length > 0;
    if (isBusy)
      throw new MwkError("retryable", "A turn is changing this project. Interrupt it, or wait until it ends.");
    const release = tryLock(join(store.folder, "undo"));
    if (!release)
      throw new MwkError("retryable", "Another mwk process is undoing in this project. Finish there first.");
    try {
      await recorder.recover();
      return await reverse(call, store, request);
    } finally {
      release();
    }
  });
}
