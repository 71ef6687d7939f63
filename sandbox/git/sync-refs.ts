// Refs, HEADs and the files of an operation under way. Each goes to the side that did not change it.
import { basename, dirname } from "node:path";
import { objectIdsIn } from "./objects.ts";
import { type Pass, remember, type Side, type Step, short } from "./pass.ts";
import { asData, PROGRESS_FILE, PROGRESS_FOLDERS } from "./progress.ts";
import { isObjectId, isRefName, isRefValue, joinLines, linesOf, logLine } from "./refs.ts";
import { committedStandIn } from "./stand-ins.ts";
import { onRealObjects } from "./transfer.ts";

interface Change {
  name: string;
  /** What the mirror holds, what the repository holds, and what it is to be given. */
  theirs: string | undefined;
  ours: string | undefined;
  data: string | undefined;
}

const withoutPrefix = (name: string): string => name.replace(/^worktrees\/[^/]+\//, "");

const isRef = (name: string): boolean => /^(refs\/|HEAD$)/.test(withoutPrefix(name));

/** The sandbox reads these, but its changes to them stay with it. A replacement ref would falsify `git log`. */
const OUTWARD_ONLY = /^(refs\/replace\/|reftable\/|info\/|(shallow|gitdir|commondir|locked)$)/;

function read({ folder, refs }: Side, pass: Pass): Map<string, string> {
  const { trees, watch } = pass;
  const others = folder.list("worktrees", watch).map(({ name }) => `worktrees/${name}/`);
  for (const prefix of others) watch.add(`${folder.path}/${prefix}`);
  const names = ["HEAD", "shallow", "info/attributes", ...folder.walk("reftable", watch)];
  for (const prefix of others) names.push(...["HEAD", "gitdir", "commondir", "locked"].map((name) => prefix + name));
  for (const { prefix } of trees) {
    names.push(`${prefix}info/sparse-checkout`);
    if (prefix) names.push(...folder.walk(`${prefix}refs`, watch), ...folder.walk(`${prefix}reftable`, watch));
    for (const { name } of folder.list(prefix || ".", watch)) {
      if (PROGRESS_FILE.test(name)) names.push(prefix + name);
      if (PROGRESS_FOLDERS.includes(name)) names.push(...folder.walk(prefix + name, watch));
    }
  }
  const values = refs.all(watch);
  // The stash is a log, and is merged entry by entry.
  values.delete("refs/stash");
  for (const name of names) {
    if (name.endsWith(".lock")) continue;
    const value = refs.get(name);
    // Git rewrites some of these in place, which leaves no trace on their folder.
    if (value !== undefined) watch.add(`${folder.path}/${name}`);
    remember(values, name, value);
  }
  return values;
}

/** The value as the repository may have it. Null: this change stays in the mirror. */
function admit(pass: Pass, name: string, value: string | undefined): string | undefined | null {
  const own = withoutPrefix(name);
  const isShared = name.startsWith("refs/");
  if (OUTWARD_ONLY.test(own) || !(isShared || pass.trees.some(({ prefix }) => prefix + own === name))) return null;
  if (value === undefined) return own === "HEAD" ? null : undefined;
  if (!isRef(name)) return own.split("/").length > 2 ? null : (asData(basename(name), value) ?? null);
  return (own === "HEAD" || isRefName(own)) && isRefValue(value) ? value : null;
}

function settle(pass: Pass, name: string, theirs: string | undefined, ours: string | undefined): void {
  remember(pass.mirror.values, name, theirs);
  remember(pass.real.values, name, ours);
}

function sendOut(pass: Pass, name: string, theirs: string | undefined, ours: string | undefined): void {
  if (theirs !== ours && pass.mirror.refs.swap(name, theirs, ours) !== "done") return;
  settle(pass, name, ours, ours);
  const folder = dirname(name);
  const hasEnded = PROGRESS_FOLDERS.includes(basename(folder)) && !isRef(name) && !pass.real.folder.stats(folder);
  if (hasEnded) pass.mirror.folder.remove(folder);
}

/** The person moved the ref too. Theirs stands, and the sandbox's commit gets a branch of its own. */
function rescue(pass: Pass, { name, data }: Change): void {
  if (!data || !isObjectId(data) || !/^(refs\/(heads|tags)\/|HEAD$)/.test(withoutPrefix(name))) return;
  if (name.startsWith("refs/tags/")) {
    pass.real.refs.keep(data, `${name}, as set in the sandbox`);
    pass.notes.push(`The person changed ${name} at the same time, and their value stands. Yours was ${short(data)}.`);
    return;
  }
  const own = withoutPrefix(name).replace("refs/heads/", "");
  const branch = `mwk-${own}-${short(data)}`;
  for (const { refs } of [pass.real, pass.mirror]) refs.swap(`refs/heads/${branch}`, undefined, data);
  pass.real.refs.keep(data, `${own}, as set in the sandbox`);
  pass.notes.push(
    `The person moved ${own} while the command ran, and their commit stands. Yours is on the branch ${branch}, and ` +
      "the work tree is untouched: check `git status`, then commit again, merge or cherry-pick.",
  );
}

/** The branches and HEADs among the changes that point at something other than a commit. */
async function nonCommits(pass: Pass, changes: Change[]): Promise<Set<string>> {
  const needsCommit = (name: string) => /^(refs\/heads\/|HEAD$)/.test(withoutPrefix(name));
  const ids = new Set(changes.flatMap(({ name, data }) => (needsCommit(name) && data && isObjectId(data) ? data : [])));
  for (const id of pass.commits) ids.delete(id);
  if (ids.size) for (const [name, value] of pass.real.values) if (needsCommit(name)) ids.delete(value);
  if (!ids.size) return ids;
  const run = { ...onRealObjects(pass), input: joinLines([...ids]) };
  const kinds = await pass.git(["cat-file", "--batch-check=%(objecttype) %(objectname)"], run);
  for (const line of linesOf(kinds.toString())) if (line.startsWith("commit ")) ids.delete(line.slice(7));
  return new Set(changes.filter(({ name, data }) => needsCommit(name) && ids.has(data ?? "")).map(({ name }) => name));
}

/** Why each change that cannot be imported is refused. */
async function refusals(pass: Pass, changes: Change[]): Promise<Map<string, string>> {
  const reasons = new Map([...(await nonCommits(pass, changes))].map((name) => [name, "it is not a commit"]));
  for (const { name, data } of changes) {
    if (!data || !isRef(name) || !isObjectId(data) || name.startsWith("refs/remotes/") || reasons.has(name)) continue;
    const path = await committedStandIn(pass, data);
    if (path) reasons.set(name, `${short(data)} holds the stand-in for ${path}. Commit again without that file`);
  }
  return reasons;
}

function bringIn(pass: Pass, change: Change, stillNamed: Set<string | undefined>): void {
  const { name, theirs, ours, data } = change;
  const hasMoved = ours !== pass.real.values.get(name);
  const outcome = ours === data ? "done" : hasMoved ? "moved" : pass.real.refs.swap(name, ours, data);
  if (outcome === "busy") pass.busy = true;
  else if (outcome === "moved") {
    rescue(pass, change);
    pass.undone.add(name);
    sendOut(pass, name, theirs, pass.real.refs.get(name));
  } else {
    settle(pass, name, theirs, data);
    if (data !== theirs && name.endsWith("todo")) pass.notes.push(`The exec lines of ${name} run only in the sandbox.`);
    if (ours && isObjectId(ours) && /^refs\/(heads|tags)\//.test(name) && !stillNamed.has(ours)) {
      if (data === undefined || name.startsWith("refs/tags/"))
        pass.real.refs.keep(ours, `${name}, before mwk changed it`);
      else pass.moved.set(name, logLine(ours, data, "mwk: moved in the sandbox"));
    }
  }
}

/** One packed file is far cheaper to write than a file for each ref. */
function fill(pass: Pass, ours: Map<string, string>, theirs: Map<string, string>): void {
  const packed = [...ours].filter(([name, value]) => name.startsWith("refs/") && isObjectId(value));
  pass.mirror.folder.write("packed-refs", Buffer.from(joinLines(packed.map(([name, id]) => `${id} ${name}`))));
  for (const [name, id] of packed) {
    theirs.set(name, id);
    settle(pass, name, id, id);
  }
}

export function syncRefs(pass: Pass, isNew: boolean): Step {
  const [theirValues, ourValues] = [read(pass.mirror, pass), read(pass.real, pass)];
  if (isNew) fill(pass, ourValues, theirValues);
  const incoming: Change[] = [];
  const outgoing: Change[] = [];
  const names = [theirValues, ourValues, pass.mirror.values, pass.real.values].flatMap((values) => [...values.keys()]);
  for (const name of new Set(names)) {
    const [theirs, ours] = [theirValues.get(name), ourValues.get(name)];
    const isTheirChange = theirs !== pass.mirror.values.get(name);
    if (!isTheirChange && ours === pass.real.values.get(name)) continue;
    const data = isTheirChange ? admit(pass, name, theirs) : null;
    if (data !== null) incoming.push({ name, theirs, ours, data });
    else if (ours !== pass.real.values.get(name)) outgoing.push({ name, theirs, ours, data: ours });
    else remember(pass.mirror.values, name, theirs);
  }
  // A new ref may need the name of a folder that a removed one frees.
  const removalsFirst = (a: Change, b: Change) => Number(a.data !== undefined) - Number(b.data !== undefined);
  return {
    objects: incoming.flatMap(({ data }) => objectIdsIn(data)),
    async apply(absent) {
      const isReady = ({ name, data }: Change) => !(isRef(name) && absent.has(data ?? ""));
      const ready = incoming.filter(isReady).sort(removalsFirst);
      for (const { name } of incoming.filter((change) => !isReady(change))) {
        pass.unsaved = true;
        pass.notes.push(`${name} was not saved to the repository, because its objects are missing or damaged.`);
      }
      const refused = await refusals(pass, ready);
      const stillNamed = new Set(ready.filter(({ name }) => name.startsWith("refs/")).map(({ data }) => data));
      for (const change of ready) {
        const reason = refused.get(change.name);
        if (!reason) bringIn(pass, change, stillNamed);
        else {
          pass.notes.push(`${change.name} was put back, because ${reason}.`);
          pass.undone.add(change.name);
          sendOut(pass, change.name, change.theirs, change.ours);
        }
      }
      for (const { name, theirs, ours } of outgoing.sort(removalsFirst)) sendOut(pass, name, theirs, ours);
    },
  };
}
