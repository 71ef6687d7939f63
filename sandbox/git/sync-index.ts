// The index. The mirror's copy hides covered files, and comes back entry by entry.
import { join } from "node:path";
import { peek } from "./folder.ts";
import {
  ASSUME_UNCHANGED,
  type Entry,
  formatIndex,
  GITLINK,
  INTENT_TO_ADD,
  isSafeEntry,
  objectOf,
  parseIndex,
  rawPath,
  SKIP_WORKTREE,
  sameContent,
  shownPath,
  withoutSize,
} from "./index-file.ts";
import { type Pass, remember, type Step, type Tree } from "./pass.ts";
import { inPlace } from "./run.ts";
import { onRealObjects } from "./transfer.ts";

interface IndexFile {
  bytes: Buffer;
  version: string;
  /** Git doubts the entries of files that are as new as the index, so a copy keeps its time. */
  modified: Date;
}

/** The paths whose entries differ between two indexes. */
function differences(first: Entry[], second: Entry[]): Set<string> {
  const paths = new Set<string>();
  for (let one = 0, other = 0; ; ) {
    const [a, b] = [first[one], second[other]];
    if (a && b && a.path === b.path) {
      if (!sameContent(a, b)) paths.add(a.path);
      one++;
      other++;
    } else if (a && (!b || a.path < b.path)) {
      paths.add(a.path);
      one++;
    } else if (b) {
      paths.add(b.path);
      other++;
    } else return paths;
  }
}

const byPath = (a: Entry, b: Entry): number => Number(a.path > b.path) - Number(a.path < b.path);

function maskTest({ masks }: Tree): (path: string) => boolean {
  const paths = new Set(Object.keys(masks).map(rawPath));
  const tops = [...new Set([...paths].map((path) => path.split("/", 1)[0] ?? ""))];
  return (path) => {
    if (!tops.some((top) => path.startsWith(top))) return false;
    for (let end = path.length; end > 0; end = path.lastIndexOf("/", end - 1)) {
      if (paths.has(path.slice(0, end))) return true;
    }
    return false;
  };
}

/** The same index, in which git takes every covered file as unchanged. */
function hidingMasks(pass: Pass, tree: Tree, bytes: Buffer): Buffer {
  // Version 4 abbreviates paths, so only there can a path be listed without appearing in the bytes.
  const mayList = (path: string) => bytes[7] === 4 || bytes.includes(`${path}\0`) || bytes.includes(`${path}/`);
  if (!Object.keys(tree.masks).some(mayList)) return bytes;
  const isMasked = maskTest(tree);
  const entries = parseIndex(bytes, pass.hash);
  const exposed = entries.filter(({ path, extended }) => !(extended & SKIP_WORKTREE) && isMasked(path));
  for (const entry of exposed) entry.extended |= SKIP_WORKTREE;
  return exposed.length ? formatIndex(entries, pass.hash) : bytes;
}

/** The person's index as one file, which git is asked for if they keep it split in two. */
async function readOurs(pass: Pass, { prefix }: Tree): Promise<IndexFile | undefined> {
  const { real, aside } = pass;
  const file = real.folder.read(`${prefix}index`);
  const shared = real.folder.list(prefix || ".").filter(({ name }) => name.startsWith("sharedindex."));
  if (!file || !shared.length) return file;
  const { env, mounts } = onRealObjects(pass);
  const stage = aside.child("stage");
  stage.write("index", file.bytes, file.modified);
  for (const { name } of shared) stage.write(name, real.folder.read(prefix + name)?.bytes ?? "");
  const run = { env: { ...env, GIT_WORK_TREE: "/" }, mounts: [...mounts, inPlace(stage.path, true)] };
  await pass.git(["update-index", "--no-split-index"], run);
  return { ...file, bytes: stage.read("index")?.bytes ?? file.bytes };
}

const isFlagged = ({ flags, extended }: Entry): boolean =>
  Boolean(flags & ASSUME_UNCHANGED || extended & SKIP_WORKTREE);

/** The flags that hide a file's changes from the person are theirs alone to set, unless the file is absent. */
function withOurFlags(tree: Tree, entry: Entry, ours: Entry | undefined): Entry {
  if (!ours && !isFlagged(entry)) return entry;
  const maySkip = (ours?.extended ?? 0) & SKIP_WORKTREE || !peek(join(tree.path, shownPath(entry.path)));
  const flags = (entry.flags & ~ASSUME_UNCHANGED) | ((ours?.flags ?? 0) & ASSUME_UNCHANGED);
  // Git did not look at the file while it was flagged, so what it noted of the file cannot be relied on.
  return { ...withoutSize(entry), flags, extended: maySkip ? entry.extended : entry.extended & ~SKIP_WORKTREE };
}

const needsObject = ({ mode, extended }: Entry): boolean => mode !== GITLINK && !(extended & INTENT_TO_ADD);

export async function syncIndex(pass: Pass, tree: Tree): Promise<Step> {
  const { real, mirror, aside, hash } = pass;
  const name = `${tree.prefix}index`;
  const masksName = `${tree.prefix}masks`;
  const masks = JSON.stringify(Object.keys(tree.masks));
  const isOurChange = real.folder.version(name) !== real.marks.get(name);
  const hasNewMasks = masks !== mirror.marks.get(masksName);
  const theirVersion = mirror.folder.version(name);
  const theirFile = theirVersion === mirror.marks.get(name) ? undefined : mirror.folder.read(name);
  if (theirVersion === mirror.marks.get(name) && !isOurChange && !hasNewMasks) return { objects: [], apply() {} };

  const ourFile = await readOurs(pass, tree);
  const settle = (file: IndexFile | undefined, forMirror: Buffer | undefined) => {
    // A background job that has staged more since then is heard at the next exchange, against what it started from.
    const isOvertaken = mirror.folder.version(name) !== theirVersion;
    if (isOvertaken && !theirFile) return;
    const base = isOvertaken ? theirFile : file;
    // Renaming over a file would make some file systems flush it first.
    aside.remove(name);
    if (base) aside.write(name, base.bytes);
    remember(real.marks, name, isOvertaken ? "" : file?.version);
    if (isOvertaken) return;
    if (!file) mirror.folder.remove(name);
    remember(
      mirror.marks,
      name,
      file && (forMirror ? mirror.folder.write(name, forMirror, file.modified) : theirVersion),
    );
    mirror.marks.set(masksName, masks);
  };
  const sendOut = () => settle(ourFile, ourFile && hidingMasks(pass, tree, ourFile.bytes));
  if (!theirFile) return { objects: [], apply: sendOut };

  let theirs: Entry[];
  try {
    theirs = parseIndex(theirFile.bytes, hash);
  } catch (error) {
    pass.notes.push(`${(error as Error).message} It was put back as it had been.`);
    return { objects: [], apply: sendOut };
  }
  const ours = parseIndex(ourFile?.bytes, hash);
  const before = isOurChange ? parseIndex(aside.read(name)?.bytes, hash) : ours;
  const changedPaths = differences(theirs, before);
  const changed = theirs.filter(({ path }) => changedPaths.has(path));

  /** The sandbox's entries, except for paths that the person changed too or that cannot be admitted. */
  function merge(absent: Set<string>): { entries: Entry[]; isTheirs: boolean } {
    const withheld = isOurChange ? differences(ours, before) : new Set<string>();
    for (const entry of changed) {
      const path = shownPath(entry.path);
      const isStandIn = Object.hasOwn(tree.masks, path) && tree.masks[path]?.includes(objectOf(entry));
      if (isStandIn) pass.notes.push(`${path} was unstaged: the sandbox holds only a stand-in for it.`);
      const isIncomplete = needsObject(entry) && absent.has(objectOf(entry));
      if (isStandIn || isIncomplete || !isSafeEntry(entry)) withheld.add(entry.path);
    }
    const flagged = new Map(ours.filter(isFlagged).map((entry) => [entry.path, entry]));
    const entries = theirs.map((entry) =>
      withOurFlags(tree, entry, flagged.size ? flagged.get(entry.path) : undefined),
    );
    if (!withheld.size) return { entries, isTheirs: true };
    const merged = entries
      .filter(({ path }) => !withheld.has(path))
      .concat(ours.filter(({ path }) => withheld.has(path)));
    return { entries: merged.sort(byPath), isTheirs: false };
  }

  const isMasked = maskTest(tree);
  const hidesMasks = !hasNewMasks && theirs.every(({ path, extended }) => extended & SKIP_WORKTREE || !isMasked(path));
  return {
    objects: changed.filter(needsObject).map(objectOf),
    apply(absent) {
      if (!changedPaths.size) {
        if (isOurChange || !hidesMasks) sendOut();
        else mirror.marks.set(name, theirFile.version);
        return;
      }
      const { entries, isTheirs } = merge(absent);
      const bytes = formatIndex(entries, hash);
      const times = isTheirs || !ourFile ? [theirFile.modified] : [theirFile.modified, ourFile.modified];
      const modified = new Date(Math.min(...times.map(Number)));
      const version = real.folder.locked(name, (lock) =>
        real.folder.version(name) === ourFile?.version ? lock.commit(bytes, modified) : undefined,
      );
      if (version)
        settle({ bytes, version, modified }, isTheirs && hidesMasks ? undefined : hidingMasks(pass, tree, bytes));
      else pass.busy = true;
    },
  };
}
