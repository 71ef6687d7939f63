// Reading and putting back a repository's branches and index, without starting git.
import { Folder } from "../../sandbox/git/folder.ts";
import { parseIndex, sameContent } from "../../sandbox/git/index-file.ts";
import { PROGRESS_FOLDERS } from "../../sandbox/git/progress.ts";
import { isObjectId, logLine, logOf, Refs } from "../../sandbox/git/refs.ts";
import { type Checkout, hashOf, ownConfig } from "../../sandbox/git/repository.ts";

export interface GitState {
  /** `ref: refs/heads/NAME`, or a commit. */
  head: string;
  /** Branches and tags, by full name. */
  refs: Record<string, string>;
  index?: Uint8Array;
}

const headOf = ({ gitDir }: Checkout): string => new Refs(new Folder(gitDir)).get("HEAD") ?? "";

export function branchOf(checkout: Checkout): string | undefined {
  const head = headOf(checkout);
  // The file names `.invalid` where the real HEAD is kept in a table.
  return isObjectId(head) ? head.slice(0, 7) : /^ref: refs\/heads\/([^.].*)/.exec(head)?.[1];
}

export function readState(checkout: Checkout): GitState {
  const refs = [...new Refs(new Folder(checkout.commonDir)).all()].filter(([name]) =>
    /^refs\/(heads|tags)\//.test(name),
  );
  return {
    head: headOf(checkout),
    refs: Object.fromEntries(refs),
    index: new Folder(checkout.gitDir).read("index")?.bytes,
  };
}

function restoreIndex(checkout: Checkout, wanted?: Uint8Array, expected?: Uint8Array): boolean {
  const hash = hashOf(ownConfig(checkout.commonDir));
  // `git status` rewrites the index without changing what is staged.
  const stagesSame = (a?: Uint8Array, b?: Uint8Array) => {
    if (a && b && Buffer.compare(a, b) === 0) return true;
    const [first = [], second = []] = [a, b].map((bytes) => parseIndex(bytes && Buffer.from(bytes), hash));
    return (
      first.length === second.length &&
      first.every((entry, at) => entry.path === second[at]?.path && sameContent(entry, second[at]))
    );
  };
  const folder = new Folder(checkout.gitDir);
  try {
    if (stagesSame(wanted, expected)) return true;
    const restore = () =>
      folder.locked("index", (lock) => {
        if (!stagesSame(folder.read("index")?.bytes, expected)) return false;
        // Dated long ago, it makes git compare each file's content once.
        if (wanted) lock.commit(wanted, new Date(1000));
        else folder.remove("index");
        return true;
      });
    return restore() ?? false;
  } catch {
    return false;
  }
}

export function restoreState(checkout: Checkout, wanted: GitState, expected: GitState): string[] {
  const notes: string[] = [];
  const refs = new Refs(new Folder(checkout.commonDir));
  const names = [...new Set([...Object.keys(expected.refs), ...Object.keys(wanted.refs)])];
  const isOn = (name: string) => headOf(checkout) === `ref: ${name}`;
  const headMoves = wanted.head !== expected.head;
  if (headMoves && new Refs(new Folder(checkout.gitDir)).swap("HEAD", expected.head, wanted.head) !== "done") {
    notes.push("HEAD was left as it is: it has changed since.");
  }
  for (const name of names.sort((a, b) => Number(a in wanted.refs) - Number(b in wanted.refs))) {
    const [from, to] = [expected.refs[name], wanted.refs[name]];
    if (from === to) continue;
    const log = () => to && isObjectId(to) && refs.folder.append(logOf(name), logLine(from, to, "mwk: undo"));
    const staysCheckedOut = to === undefined && isOn(name) && wanted.head !== `ref: ${name}`;
    if (staysCheckedOut || refs.swap(name, from, to, log) !== "done")
      notes.push(`${name} was left as it is: it has changed since.`);
    else if (from && isObjectId(from)) refs.keep(from, `${name}, before an undo`);
  }
  if (!restoreIndex(checkout, wanted.index, expected.index))
    notes.push("The index was left as it is: it has changed since.");
  const gitDir = new Folder(checkout.gitDir);
  if ([...PROGRESS_FOLDERS, "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"].some((name) => gitDir.stats(name))) {
    notes.push("A merge, rebase or cherry-pick is still under way. `git status` says which; end it with `--quit`.");
  }
  return notes;
}
