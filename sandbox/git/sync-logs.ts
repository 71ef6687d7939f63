// Reflogs, and the stash, which is one.
import { objectIdsIn } from "./objects.ts";
import { type Pass, remember, type Step, short } from "./pass.ts";
import { joinLines, linesOf, logOf } from "./refs.ts";
import { committedStandIn } from "./stand-ins.ts";

const STASH = "refs/stash";
const LOG_LINE = /^([\da-f]{40}|[\da-f]{64}) ([\da-f]{40}|[\da-f]{64}) [^\0]*$/;

const entriesOf = (text?: string): string[] => linesOf(text).filter((line) => LOG_LINE.test(line));
const withoutStart = (line: string): string => line.slice(line.indexOf(" ") + 1);
const idOf = (line: string): string => line.slice(0, line.indexOf(" "));
const idsOf = (line: string): string[] => objectIdsIn(line.split(" ", 2).join(" "));

/** Git reads the logs of HEADs and branches, and for `git pull --rebase` those of the branches that they follow. */
function loggedRefs({ mirror, real, trees }: Pass): string[] {
  const names = new Set([...real.refs.names(), ...mirror.refs.names()]);
  const isRead = (name: string) =>
    /^refs\/(heads|remotes)\//.test(name) && names.has(name.replace(/^refs\/remotes\/[^/]+/, "refs/heads"));
  return [...trees.map(({ prefix }) => `${prefix}HEAD`), ...[...names].filter(isRead)];
}

function addedLines(theirs: string[], ours: string[]): string[] {
  // Two entries of one second can be equal, so position counts where it can.
  if (ours.every((line, at) => line === theirs[at])) return theirs.slice(ours.length);
  const known = new Set(ours);
  return theirs.filter((line) => !known.has(line));
}

function syncLog(pass: Pass, name: string): Step {
  const { mirror, real } = pass;
  const log = logOf(name);
  const isTheirChange = mirror.folder.version(log) !== mirror.marks.get(log);
  const theirs = isTheirChange ? entriesOf(mirror.folder.text(log)) : [];
  const added = theirs.length ? addedLines(theirs, entriesOf(real.folder.text(log))) : [];
  return {
    objects: added.flatMap(idsOf),
    apply(absent) {
      const isSame = !isTheirChange && !pass.moved.has(name) && real.folder.version(log) === real.marks.get(log);
      // While a ref waits to be imported, so does its log.
      if (isSame || mirror.values.get(name) !== mirror.refs.get(name)) return;
      const isTaken = real.values.has(name) && !pass.undone.has(name);
      const lines = isTaken ? added.filter((line) => !idsOf(line).some((id) => absent.has(id))) : [];
      const move = pass.moved.get(name);
      const isLogged = !move || lines.some((line) => line.startsWith(idOf(move)));
      if (lines.length || !isLogged) real.folder.append(log, joinLines(lines) + (isLogged ? "" : move));
      const ours = real.folder.read(log);
      remember(real.marks, log, ours?.version);
      if (!ours) mirror.folder.remove(log);
      remember(mirror.marks, log, ours && mirror.folder.write(log, ours.bytes));
    },
  };
}

export const syncLogs = (pass: Pass): Step[] => loggedRefs(pass).map((name) => syncLog(pass, name));

/** Gives a side these entries, oldest first, unless its stash has changed since it was read. */
function writeStash({ refs, folder }: Pass["real"], read: string[], entries: string[]): boolean {
  if (read.join() === entries.join()) return true;
  const ids = entries.map(idOf);
  const text = joinLines(entries.map((entry, at) => `${ids[at - 1] ?? "0".repeat(ids[0]?.length ?? 0)} ${entry}`));
  const top = refs.get(STASH);
  if (stashOf(folder.text(logOf(STASH))).join() !== read.join()) return false;
  return refs.swap(STASH, top, ids.at(-1), () => folder.write(logOf(STASH), text)) === "done";
}

const stashOf = (text?: string): string[] => entriesOf(text).map(withoutStart);

export function syncStash(pass: Pass): Step {
  const { mirror, real, watch } = pass;
  for (const { folder } of [mirror, real]) watch.add(`${folder.path}/${logOf(STASH)}`);
  const theirs = stashOf(mirror.folder.text(logOf(STASH)));
  const before = linesOf(mirror.marks.get(STASH));
  const added = theirs.filter((entry) => !before.includes(entry));
  const dropped = before.filter((entry) => !theirs.includes(entry));
  return {
    objects: added.map(idOf),
    async apply(absent) {
      if (added.some((entry) => absent.has(idOf(entry)))) {
        pass.unsaved = true;
        pass.notes.push("The stash was not saved to the repository, because its objects are missing or damaged.");
        return;
      }
      const admitted: string[] = [];
      for (const entry of added) {
        const path = await committedStandIn(pass, idOf(entry));
        if (!path) admitted.push(entry);
        else {
          real.refs.keep(idOf(entry), "a stash that holds a stand-in");
          const cause = `A stash was left out of the list, because it holds the stand-in for ${path}.`;
          pass.notes.push(`${cause} Get its work back with \`git stash apply ${short(idOf(entry))}\`.`);
        }
      }
      const ours = stashOf(real.folder.text(logOf(STASH)));
      const kept = ours.filter((entry) => !dropped.includes(entry) && !admitted.includes(entry));
      // Unless the person changed it too, the sandbox's own order stands.
      const isOnlyTheirs = ours.join() === before.join() && admitted.length === added.length;
      const merged = isOnlyTheirs ? theirs : [...kept, ...admitted];
      if (!writeStash(real, ours, merged)) {
        pass.busy = true;
        return;
      }
      for (const entry of dropped) if (ours.includes(entry)) real.refs.keep(idOf(entry), "a stash that mwk dropped");
      mirror.marks.set(STASH, joinLines(writeStash(mirror, theirs, merged) ? merged : theirs));
    },
  };
}
