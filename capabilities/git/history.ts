// What a repository's history holds.
import { dirname, join, relative, sep } from "node:path";
import { Folder, peek } from "../../sandbox/git/folder.ts";
import { absentFrom, blobIds, storesOf } from "../../sandbox/git/objects.ts";
import { isObjectId, joinLines, Refs } from "../../sandbox/git/refs.ts";
import { type Checkout, hashOf, locate, ownConfig } from "../../sandbox/git/repository.ts";
import { classify, holdsSecret } from "../../sandbox/secrets/classify.ts";
import { learnFile } from "../../sandbox/secrets/values.ts";
import type { Host } from "../host.ts";
import { readRepository } from "./run.ts";

/** How far back secret files are looked for, and how many versions of them are read. */
const RECENT_COMMITS = 300;
const MAX_VERSIONS = 200;
const MAX_SECRET_BYTES = 1 << 20;
const CHANGES = ["--format=", "--raw", "--no-abbrev", "--no-renames", "--root", "-z"];

export function checkoutAround(path: string): Checkout | undefined {
  for (let above = path; above !== dirname(above); above = dirname(above)) {
    if (peek(join(above, ".git"))) return locate(above);
  }
  return undefined;
}

const literal = ({ workTree }: Checkout, path: string): string =>
  `:(literal)${relative(workTree, path).replaceAll(sep, "/")}`;

/** Each blob that `--raw` output names, on either side of a change, with its path. */
function blobsIn(output: Buffer): [id: string, path: string][] {
  const changes = [...output.toString().matchAll(/:\d+ \d+ (\w+) (\w+) \w+\0([^\0]*)\0/g)];
  return changes.flatMap(([, old = "", now = "", path = ""]) =>
    [old, now].filter((id) => /[^0]/.test(id)).map((id): [string, string] => [id, path]),
  );
}

async function committedIn(host: Host, checkout: Checkout, files: { path: string; bytes: Uint8Array }[]) {
  const hash = hashOf(ownConfig(checkout.commonDir));
  const hashed = files.map(({ path, bytes }) => ({ path, ids: blobIds(hash, bytes) }));
  const absent = absentFrom(
    storesOf(checkout.commonDir),
    hashed.flatMap(({ ids }) => ids),
  );
  // A stored blob may only be staged, so git is asked about these.
  const stored = hashed.filter(({ ids }) => ids.some((id) => !absent.has(id)));
  if (!stored.length) return [];
  const names = stored.map(({ path }) => `HEAD:${relative(checkout.workTree, path).replaceAll("\n", "?")}`);
  const inHead = await readRepository(host, checkout, ["cat-file", "--batch-check=%(objectname)"], joinLines(names));
  const known = new Set(inHead.toString().split("\n"));
  const isKnown = ({ ids }: { ids: string[] }) => ids.some((id) => known.has(id));
  const rest = stored.filter((file) => !isKnown(file)).map(({ path }) => literal(checkout, path));
  if (rest.length) {
    const log = ["log", "--branches", "--remotes", "--tags", ...CHANGES, "--", ...rest];
    for (const [id] of blobsIn(await readRepository(host, checkout, log))) known.add(id);
  }
  return stored.filter(isKnown).map(({ path }) => path);
}

export async function committed(
  host: Host,
  files: readonly { path: string; bytes: Uint8Array }[],
): Promise<Set<string>> {
  const groups = new Map<string, { checkout: Checkout; files: { path: string; bytes: Uint8Array }[] }>();
  for (const file of files) {
    const checkout = checkoutAround(dirname(file.path));
    if (!checkout) continue;
    const group = groups.get(checkout.workTree) ?? { checkout, files: [] };
    groups.set(checkout.workTree, group);
    group.files.push(file);
  }
  const found = [...groups.values()].map((group) =>
    committedIn(host, group.checkout, group.files).catch((error) => {
      // A file that cannot be shown to be committed keeps its mask.
      host.debug("Git could not say which files are committed", { error: String(error) });
      return [];
    }),
  );
  return new Set((await Promise.all(found)).flat());
}

/** `path` may hold the wildcards of a pathspec. */
export async function historyHolds(host: Host, path: string): Promise<boolean> {
  const checkout = checkoutAround(dirname(path));
  if (!checkout) return false;
  const specs = [literal(checkout, path), literal(checkout, path).replace(":(literal)", ":(icase)")];
  const args = ["rev-list", "--all", "--reflog", "--full-history", "--max-count=1", "--", ...specs];
  return (await readRepository(host, checkout, args)).length > 0;
}

/** Teaches the redactor the secret files of recent commits and of the index, which a sandbox's git can print. */
export class HistorySecrets {
  private readonly seenTips = new Set<string>();
  private readonly seenBlobs = new Set<string>();

  constructor(private readonly host: Host) {}

  private async read(checkout: Checkout, blobs: Map<string, string>): Promise<void> {
    const output = await readRepository(this.host, checkout, ["cat-file", "--batch"], joinLines([...blobs.keys()]));
    for (let at = 0; at < output.length; ) {
      const start = output.indexOf("\n", at) + 1;
      const [id = "", , size] = output.toString("latin1", at, start - 1).split(" ");
      const bytes = output.subarray(start, start + Number(size ?? 0));
      const path = blobs.get(id);
      if (path && bytes.length <= MAX_SECRET_BYTES && holdsSecret(path, bytes))
        learnFile(this.host.redactor, path, bytes);
      at = size === undefined ? start : start + bytes.length + 1;
    }
  }

  /** `covered`: files whose committed and staged versions count, however old. */
  async learn(checkout: Checkout, covered: readonly string[]): Promise<void> {
    const values = [...new Refs(new Folder(checkout.commonDir)).all().values()];
    const head = new Refs(new Folder(checkout.gitDir)).get("HEAD") ?? "";
    const tips = [...new Set([...values, head])].filter(isObjectId);
    const fresh = tips.filter((tip) => !this.seenTips.has(tip));
    if (!fresh.length) return;
    const revisions = [...fresh, ...[...this.seenTips].map((tip) => `^${tip}`)];
    const log = [
      "log",
      "--ignore-missing",
      "--stdin",
      `--max-count=${RECENT_COMMITS}`,
      "--diff-merges=first-parent",
      ...CHANGES,
    ];
    const changed = blobsIn(await readRepository(this.host, checkout, log, joinLines(revisions)));
    const secret = changed.filter(([id, path]) => !this.seenBlobs.has(id) && classify(join("/", path)) === "secret");
    const blobs = new Map(secret.slice(0, MAX_VERSIONS).map(([id, path]) => [id, join(checkout.workTree, path)]));
    const index = covered.length ? new Folder(checkout.gitDir).read("index")?.bytes : undefined;
    const tracked = covered
      .map((path) => relative(checkout.workTree, path))
      .filter((path) => index?.includes(`${path}\0`));
    if (tracked.length) {
      const paths = tracked.map((path) => `:(literal)${path}`);
      const staged = await readRepository(this.host, checkout, ["ls-files", "--stage", "-z", "--", ...paths]);
      for (const [, id = "", path = ""] of staged.toString().matchAll(/ (\w+) \d\t([^\0]*)\0/g)) {
        if (classify(join("/", path)) === "secret") blobs.set(id, join(checkout.workTree, path));
      }
    }
    if (blobs.size) await this.read(checkout, blobs);
    for (const id of blobs.keys()) this.seenBlobs.add(id);
    for (const tip of fresh) this.seenTips.add(tip);
  }
}
