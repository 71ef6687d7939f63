// Brings a sandbox's objects into the real store. Git reads them in one sandbox and checks them in another.
import { createHash } from "node:crypto";
import { closeSync, openSync, readSync } from "node:fs";
import { basename, join } from "node:path";
import type { Folder } from "./folder.ts";
import { looseFile, looseObjects, packLoose } from "./loose.ts";
import { ALTERNATES, absentFrom, storeMounts, storesOf } from "./objects.ts";
import type { Pass } from "./pass.ts";
import { isObjectId, joinLines, linesOf } from "./refs.ts";
import { type GitRun, INSIDE, inPlace, type Mount } from "./run.ts";

/** Git's own limit: fewer objects are stored loose. */
const PACK_FROM = 100;
/** Blemishes of old histories, which a fetch accepts too. */
const TOLERATED = [
  ...["zeroPaddedFilemode", "zeroPaddedDate", "badTimezone", "badDate", "badFilemode", "badEmail", "badName"],
  ...["missingEmail", "missingNameBeforeEmail", "missingSpaceBeforeEmail", "missingSpaceBeforeDate"],
  "missingTaggerEntry",
];
const STRICT = `--strict=${TOLERATED.map((name) => `${name}=ignore`).join()}`;

/** Where a sandbox sees a repository's real objects. */
export const lentAt = (commonDir: string): string =>
  `${INSIDE}/stores/${createHash("sha1").update(commonDir).digest("hex").slice(0, 12)}`;

export const lentObjects = (commonDir: string): Mount[] =>
  storeMounts(join(commonDir, "objects"), `${lentAt(commonDir)}/objects`);

/** An empty git directory of the kernel's own making, so that no repository's config is read. */
function stage({ aside, hash }: Pass, objects: string, mounts: Mount[]): GitRun {
  const folder = aside.child("stage");
  if (!folder.stats("config")) {
    folder.makeFolder("refs");
    folder.write("HEAD", "ref: refs/heads/stage\n");
    folder.write("config", `[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = ${hash}\n`);
  }
  return { mounts: [inPlace(folder.path), ...mounts], env: { GIT_DIR: folder.path, GIT_OBJECT_DIRECTORY: objects } };
}

export function onRealObjects(pass: Pass, writable = false): GitRun {
  const objects = join(pass.real.folder.path, "objects");
  return stage(pass, objects, [...storeMounts(objects), inPlace(objects, writable)]);
}

/** A new boundary may only lie on a commit that the person does not have, or it would cut their history off. */
export function admittedShallow(pass: Pass): string[] {
  const known = new Set(linesOf(pass.real.folder.text("shallow")));
  const claimed = linesOf(pass.mirror.folder.text("shallow")).filter(isObjectId);
  const absent = absentFrom(storesOf(pass.real.folder.path), claimed);
  return claimed.filter((id) => known.has(id) || absent.has(id));
}

async function copy(pass: Pass, revisions: string[], shallow: string[]): Promise<void> {
  const { aside, mirror, real, git } = pass;
  const source = { source: mirror.folder.root, target: "/mirror", writable: false };
  const reading = stage(pass, join("/mirror", mirror.folder.prefix, "objects"), [
    source,
    ...lentObjects(real.folder.path),
  ]);
  if (shallow.length) aside.write("stage/shallow", joinLines(shallow));
  const path = join(aside.path, "incoming.pack");
  const [output, input] = [openSync(path, "w"), openSync(path, "r")];
  try {
    const pack = ["pack-objects", "--revs", "--local", "--stdout", "--quiet", "--no-use-bitmap-index"];
    await git(pack, { ...reading, input: joinLines(revisions), output });
    const header = Buffer.alloc(12);
    readSync(input, header, 0, 12, 0);
    const store = header.readUInt32BE(8) < PACK_FROM ? ["unpack-objects", "-q"] : ["index-pack", "--stdin"];
    await git([...store, STRICT], { ...onRealObjects(pass, true), input });
  } finally {
    closeSync(output);
    closeSync(input);
    for (const name of ["incoming.pack", "stage/shallow"]) aside.remove(name);
  }
}

/** Starts git once instead of three times. False if the objects are too many, too large or not all sound. */
async function copyLoose(pass: Pass, stores: Folder[], tips: string[]): Promise<boolean> {
  const objects = pass.mirror.folder.child("objects");
  const all = looseObjects(objects);
  const ids = all.length < 10 * PACK_FROM ? [...absentFrom(stores, all)] : [];
  if (ids.length >= PACK_FROM || !tips.every((id) => ids.includes(id))) return false;
  try {
    const { pack, commits } = packLoose(objects, ids, pass.hash);
    await pass.git(["unpack-objects", "-q", STRICT], { ...onRealObjects(pass, true), input: pack });
    for (const id of commits) pass.commits.add(id);
  } catch {
    return false;
  }
  // The sandbox now borrows them.
  for (const id of all) objects.remove(looseFile(id));
  return true;
}

/** Imports these objects with all that they refer to, and returns those that the real store still lacks. */
export async function importObjects(pass: Pass, ids: string[]): Promise<Set<string>> {
  if (!ids.length) return new Set();
  const stores = storesOf(pass.real.folder.path);
  const wanted = absentFrom(stores, ids);
  const unknown = absentFrom([pass.mirror.folder.child("objects")], wanted);
  const tips = [...wanted].filter((id) => !unknown.has(id));
  const shallow = admittedShallow(pass);
  const boundary = linesOf(pass.real.folder.text("shallow"));
  const deepened = boundary.filter((id) => !shallow.includes(id));
  if (!tips.length && !deepened.length) return wanted;
  const keepsBoundary = !deepened.length && shallow.length === boundary.length;
  if (keepsBoundary && (await copyLoose(pass, stores, tips))) return unknown;
  const had = deepened.length ? [] : [...new Set(pass.real.values.values())].filter(isObjectId);
  const gone = absentFrom(stores, had);
  try {
    await copy(pass, [...tips, ...deepened, ...had.filter((id) => !gone.has(id)).map((id) => `^${id}`)], shallow);
    if (shallow.length) pass.real.folder.write("shallow", joinLines(shallow));
    else pass.real.folder.remove("shallow");
  } catch (error) {
    pass.notes.push(`Git refused objects made in the sandbox: ${(error as Error).message}`);
  }
  return absentFrom(stores, wanted);
}

/** Git LFS keeps file contents beside the objects, each named by its SHA-256. */
export function importLargeFiles({ mirror, real, watch }: Pass): void {
  for (const name of mirror.folder.walk("lfs/objects", watch)) {
    if (!/^lfs\/objects\/(\w\w)\/(\w\w)\/\1\2[\da-f]{60}$/.test(name) || real.folder.stats(name)) continue;
    const hash = createHash("sha256");
    const isSound = () => hash.digest("hex") === basename(name);
    real.folder.copyFrom(mirror.folder, name, (chunk) => hash.update(chunk), isSound);
  }
}

/**
 * A local clone in the sandbox borrows from a path that exists only there. It gets its own copy of those objects, as
 * it would have outside. `lenders` are the common git directories that sandboxes see.
 */
export function dissociate(clone: Folder, lenders: readonly string[]): void {
  const lines = linesOf(clone.text(ALTERNATES));
  const used = lenders.filter((commonDir) => lines.includes(`${lentAt(commonDir)}/objects`));
  if (!used.length) return;
  const objects = clone.child("objects");
  for (const store of used.flatMap(storesOf)) {
    const names = store.walk(".").filter((name) => /^(\w\w\/\w+|pack\/pack-\w+\.(pack|idx))$/.test(name));
    for (const name of names) if (!objects.stats(name)) objects.copyFrom(store, name);
  }
  clone.remove(ALTERNATES);
}
