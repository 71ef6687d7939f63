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

/** One path's entries in the sandbox's index, the one that it started from, and the person's. */
type Row = [theirs: Entry[], before: Entry[], ours: Entry[]];

function* rows(...lists: Row): Generator<Row> {
  const cursors = lists.map((list) => ({ list, at: 0 }));
  for (;;) {
    let path: string | undefined;
    for (const { list, at } of cursors) {
      const next = list[at]?.path;
      if (next !== undefined && (path === undefined || next < path)) path = next;
    }
    if (path === undefined) return;
    yield cursors.map((cursor) => {
      const start = cursor.at;
      while (cursor.list[cursor.at]?.path === path) cursor.at++;
      return cursor.list.slice(start, cursor.at);
    }) as Row;
  }
}

const same = (a: Entry[], b: Entry[]): boolean =>
  a.length === b.length && a.every((entry, at) => sameContent(entry, b[at] ?? entry));

function maskTest({ masks }: Tree): (path: string) => boolean {
  const paths = new Set(Object.keys(masks).map(rawPath));
  return (path) => {
    for (let end = paths.size && path.length; end > 0; end = path.lastIndexOf("/", end - 1)) {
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

/** The flags that hide a file's changes from the person are theirs alone to set, unless the file is absent. */
function withOurFlags(tree: Tree, entry: Entry, ours: Entry | undefined): Entry {
  const skips = entry.extended & SKIP_WORKTREE;
  if (!skips && !((entry.flags | (ours?.flags ?? 0)) & ASSUME_UNCHANGED)) return entry;
  const maySkip = (ours?.extended ?? 0) & SKIP_WORKTREE || !peek(join(tree.path, shownPath(entry.path)));
  const flags = (entry.flags & ~ASSUME_UNCHANGED) | ((ours?.flags ?? 0) & ASSUME_UNCHANGED);
  return { ...entry, flags, extended: maySkip ? entry.extended : entry.extended & ~SKIP_WORKTREE };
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
    if (file) aside.write(name, file.bytes);
    else aside.remove(name);
    remember(real.marks, name, file?.version);
    // A background job that has staged more since then is heard at the next exchange.
    if (mirror.folder.version(name) !== theirVersion) return;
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
  const changed = new Set<Entry>();
  let removals = 0;
  for (const [now, then] of rows(theirs, before, [])) {
    if (same(now, then)) continue;
    for (const entry of now) changed.add(entry);
    if (!now.length) removals++;
  }

  function merge(absent: Set<string>): { entries: Entry[]; isTheirs: boolean } {
    const isAdmitted = (entry: Entry) => {
      if (!changed.has(entry)) return true;
      const path = shownPath(entry.path);
      const isStandIn = Object.hasOwn(tree.masks, path) && tree.masks[path]?.includes(objectOf(entry));
      if (isStandIn) pass.notes.push(`${path} was unstaged: the sandbox holds only a stand-in for it.`);
      return !isStandIn && isSafeEntry(entry) && !(needsObject(entry) && absent.has(objectOf(entry)));
    };
    const entries: Entry[] = [];
    let isTheirs = true;
    for (const [now, then, mine] of rows(theirs, before, ours)) {
      const takes = (same(mine, then) || same(mine, now)) && now.every(isAdmitted);
      isTheirs &&= takes;
      entries.push(...(takes ? now.map((entry) => withOurFlags(tree, entry, mine[0])) : mine));
    }
    return { entries, isTheirs };
  }

  const isMasked = maskTest(tree);
  const hidesMasks = !hasNewMasks && theirs.every(({ path, extended }) => extended & SKIP_WORKTREE || !isMasked(path));
  return {
    objects: [...changed].filter(needsObject).map(objectOf),
    apply(absent) {
      if (!changed.size && !removals) {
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
