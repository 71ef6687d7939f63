// Every `.git` in the writable folders: the person's get a mirror, and those that a sandbox made are vetted.
import type { Stats } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isInside } from "../paths.ts";
import { adopt } from "./adopt.ts";
import { Folder, peek, Watch } from "./folder.ts";
import { GITLINK, parseIndex, shownPath } from "./index-file.ts";
import { Mirror, type Surroundings } from "./mirror.ts";
import { blobIds } from "./objects.ts";
import type { Tree } from "./pass.ts";
import { type Checkout, hashOf, locate, ownConfig, pointerTarget, pointsBack, real } from "./repository.ts";
import type { Mount } from "./run.ts";
import type { Shelf } from "./shelf.ts";
import { lentAt, lentObjects } from "./transfer.ts";
import { isPersonalised, QUARANTINE, quarantineLinks, vetGitDir } from "./vet.ts";

/** A path that the sandbox sees covered. A file comes with the bytes shown in its place. */
export interface Masked {
  path: string;
  standIn?: Uint8Array;
}

interface Entry {
  identity: string;
  /** Set once it has a mirror. */
  checkout?: Checkout;
  /** Set while sandboxes may write it: they made it, and may want to remove it again. */
  vetted?: Watch;
  /** A new repository of the project itself gets a mirror as soon as no process can still write it. */
  awaitsMirror?: boolean;
  /** The read-only copy that covers one of the person's pointer files. */
  cover?: string;
}

const identityOf = (stats: Stats): string =>
  `${stats.ino}:${stats.isDirectory() ? stats.birthtimeMs : `${stats.ctimeMs}:${stats.size}`}`;

export class Repositories {
  /** By common git directory. */
  readonly mirrors = new Map<string, Mirror>();
  /** Grows when the mounts or the work trees may have changed. */
  revision = 0;
  private readonly entries = new Map<string, Entry>();
  private notes: string[] = [];
  private made = 0;

  constructor(
    private readonly roots: readonly string[],
    private readonly shelf: Shelf,
    private readonly around: Surroundings,
  ) {}

  private holder(path: string): Mirror | undefined {
    for (let above = path; above !== dirname(above); above = dirname(above)) {
      const mirror = this.mirrors.get(above);
      if (mirror) return mirror;
    }
    return undefined;
  }

  /** A folder of the project, reached without following a link. */
  private inProject(path: string): Folder | undefined {
    const root = this.roots.find((root) => isInside(root, path));
    return root === undefined ? undefined : new Folder(root, true, relative(root, path));
  }

  private give(entry: Entry, checkout: Checkout, start: "fill" | "adopt" = "fill"): void {
    const { commonDir, gitDir } = checkout;
    if ([...this.entries.values()].some((other) => other.checkout?.gitDir === gitDir)) return;
    entry.checkout = checkout;
    if (this.mirrors.has(commonDir)) return;
    const shelf = this.shelf.folder;
    const parent = this.holder(commonDir);
    const name = `mirror-${++this.made}`;
    if (!parent) shelf.makeFolder(name);
    const folder =
      parent?.mirror.folder.child(relative(parent.checkout.commonDir, commonDir)) ??
      new Folder(join(shelf.path, name), true);
    folder.isUnseen = !parent;
    const mirror = new Mirror(checkout, folder, shelf.child(`aside-${this.made}`), this.around, start);
    this.mirrors.set(commonDir, mirror);
    if (!mirror.isReadOnly) return;
    this.notes.push(
      `${commonDir} keeps its refs as a reftable, so git in the sandbox can only read it. To commit, ask to run outside ` +
        "the sandbox, or ask the person to run `git refs migrate --ref-format=files`.",
    );
  }

  private takeAsPersons(workTree: string, entry: Entry, stats: Stats): void {
    const checkout = locate(workTree);
    // A git directory that lies open in the project is better covered, whatever led to it.
    if (checkout && (pointsBack(checkout) || this.around.isWritable(checkout.commonDir))) this.give(entry, checkout);
    else if (stats.isDirectory()) entry.vetted = this.watching(join(workTree, ".git"));
    else if (checkout && this.roots.includes(workTree)) {
      this.notes.push(
        `Git does not work in the sandbox, because ${checkout.gitDir} does not name ${workTree} as its work tree. ` +
          "The person can mend that with `git worktree repair` or by setting core.worktree.",
      );
    }
    if (stats.isFile()) {
      const name = `pointer-${++this.made}`;
      this.shelf.folder.write(name, this.inProject(workTree)?.text(".git") ?? "");
      entry.cover = join(this.shelf.folder.path, name);
    }
  }

  private watching(path: string): Watch {
    const watch = new Watch();
    watch.add(path);
    return watch;
  }

  private vet(gitDir: string, watch: Watch): void {
    const folder = this.inProject(gitDir);
    const found = folder ? vetGitDir(folder, watch, [...this.mirrors.keys()]) : [];
    if (!found.length) return;
    const names = found.slice(0, 8).join(", ");
    this.notes.push(`In ${gitDir}, what could run code outside the sandbox was moved to ${QUARANTINE}/: ${names}.`);
  }

  private acceptsPointer(workTree: string, entry: Entry): boolean {
    const target = pointerTarget(this.inProject(workTree)?.text(".git", "utf8"));
    // After a name, `..` would lead elsewhere if that name were a link.
    if (!target || /[^./][^/]*\/\.\.(\/|$)/.test(target)) return false;
    const gitDir = resolve(workTree, target);
    const holder = this.holder(gitDir);
    if (!holder && this.around.isWritable(gitDir)) {
      if (!gitDir.includes("/.git/") || real(gitDir) !== gitDir) return false;
      entry.vetted = this.watching(dirname(gitDir));
      this.vet(gitDir, entry.vetted);
      if (peek(join(gitDir, "commondir"))) this.vet(dirname(dirname(gitDir)), entry.vetted);
      for (let above = gitDir; above.includes("/.git/"); above = dirname(above)) entry.vetted.add(dirname(above));
      return true;
    }
    const isNew =
      holder !== undefined && !holder.isReadOnly && adopt(holder, gitDir, workTree, [...this.mirrors.keys()]);
    const checkout = locate(workTree);
    if (checkout?.gitDir !== gitDir || !pointsBack(checkout)) return false;
    this.give(entry, checkout, isNew ? "adopt" : "fill");
    return true;
  }

  /** Gives a mirror to a repository that sandboxes could write until now. */
  private promote(workTree: string, entry: Entry): void {
    const folder = this.inProject(join(workTree, ".git"));
    if (folder) quarantineLinks(folder);
    const checkout = locate(workTree);
    entry.awaitsMirror = false;
    entry.vetted = checkout ? undefined : this.watching(join(workTree, ".git"));
    if (checkout) this.give(entry, checkout);
  }

  private takeAsSandboxes(workTree: string, entry: Entry, stats: Stats): void {
    const path = join(workTree, ".git");
    if (stats.isDirectory()) {
      entry.vetted = new Watch();
      this.vet(path, entry.vetted);
      entry.awaitsMirror = this.roots.includes(workTree);
    } else if (!stats.isFile() || !this.acceptsPointer(workTree, entry)) {
      this.disarm(workTree, "led to a git directory that is not its own");
    }
  }

  private disarm(workTree: string, why: string): void {
    const name = `git-${QUARANTINE}-${Date.now()}`;
    this.inProject(workTree)?.move(".git", name);
    this.notes.push(`${join(workTree, ".git")} ${why}, so it was renamed to ${name}.`);
  }

  private forget(workTree: string, { checkout, cover }: Entry): void {
    this.entries.delete(workTree);
    const mirror = checkout && this.mirrors.get(checkout.commonDir);
    if (!mirror) return;
    const name = relative(checkout.commonDir, checkout.gitDir);
    // The sandbox removed a worktree that it had added.
    if (name && !cover && !mirror.mirror.folder.stats(name)) {
      mirror.real.folder.remove(name);
      mirror.real.folder.removeIfEmpty("worktrees");
    }
    for (const commonDir of this.mirrors.keys()) {
      if (isInside(join(workTree, ".git"), commonDir) || !peek(commonDir)) this.mirrors.delete(commonDir);
    }
  }

  /** Looks at these work trees and the known ones. `sandboxRan` since the last look, and `sandboxRuns` still. */
  survey(found: readonly string[], sandboxRan: boolean, sandboxRuns: boolean): string[] {
    const changed: [string, Stats, Entry | undefined][] = [];
    const before = this.revision;
    for (const workTree of new Set([...this.entries.keys(), ...found])) {
      const stats = peek(join(workTree, ".git"));
      const known = this.entries.get(workTree);
      const isSame = stats && known?.identity === identityOf(stats);
      const isDue = known?.vetted?.changed() || (known?.awaitsMirror && !sandboxRuns);
      if (isSame ? !isDue : !stats && !known) continue;
      this.revision++;
      if (known) this.forget(workTree, known);
      if (stats && real(workTree) === workTree) changed.push([workTree, stats, isSame ? known : undefined]);
    }
    // A pointer leads into a git directory, and a submodule's into that of a shorter path.
    changed.sort(([a, first], [b, second]) => Number(first.isFile()) - Number(second.isFile()) || a.length - b.length);
    for (const [workTree, stats, known] of changed) {
      const entry: Entry = { identity: identityOf(stats) };
      const isSuspect = sandboxRan || this.shelf.suspects(entry.identity, stats.birthtimeMs);
      const folder = stats.isDirectory() && this.inProject(join(workTree, ".git"));
      if (!isSuspect && !known) this.takeAsPersons(workTree, entry, stats);
      else if (!isSuspect && folder && isPersonalised(folder, [...this.mirrors.keys()])) this.promote(workTree, entry);
      else {
        try {
          this.takeAsSandboxes(workTree, entry, stats);
        } catch (error) {
          this.disarm(workTree, `could not be checked (${(error as Error).message})`);
          continue;
        }
      }
      if (entry.awaitsMirror && !sandboxRuns) this.promote(workTree, entry);
      this.entries.set(workTree, entry);
    }
    if (this.revision !== before || !before) {
      this.shelf.trust([...this.entries.values()].flatMap(({ identity, vetted }) => (vetted ? [] : identity)));
      this.revision ||= 1;
    }
    return this.notes.splice(0);
  }

  checkouts(): Checkout[] {
    return [...this.entries.values()].flatMap(({ checkout }) => checkout ?? []);
  }

  /** The submodules that the indexes list in these folders. Git would enter them, although no scan can find them. */
  submodulesIn(unlistable: readonly string[]): string[] {
    return this.checkouts().flatMap(({ workTree, gitDir, commonDir }) => {
      const entries = parseIndex(new Folder(gitDir).read("index")?.bytes, hashOf(ownConfig(commonDir)));
      const paths = entries.filter(({ mode }) => mode === GITLINK).map(({ path }) => join(workTree, shownPath(path)));
      return paths.filter((path) => unlistable.some((folder) => isInside(folder, path)));
    });
  }

  /** Tells each mirror its work trees and what is covered in them. */
  cover(masked: readonly Masked[]): void {
    const checkouts = this.checkouts().sort((a, b) => b.workTree.length - a.workTree.length);
    const owners = masked.map(({ path }) =>
      checkouts.find(({ workTree }) => path !== workTree && isInside(workTree, path)),
    );
    for (const [commonDir, mirror] of this.mirrors) {
      const treeOf = (checkout: Checkout): Tree => {
        const own = masked.filter((_, at) => owners[at] === checkout);
        const masks = own.map(({ path, standIn }) => [
          relative(checkout.workTree, path),
          standIn ? blobIds(mirror.hash, standIn) : [],
        ]);
        const prefix = checkout.gitDir === commonDir ? "" : `${relative(commonDir, checkout.gitDir)}/`;
        return { path: checkout.workTree, prefix, masks: Object.fromEntries(masks) };
      };
      mirror.setTrees(checkouts.filter((checkout) => checkout.commonDir === commonDir).map(treeOf));
    }
  }

  layout(): { mounts: Mount[]; pinned: string[] } {
    const mounts: Mount[] = [];
    const pinned: string[] = [];
    for (const [commonDir, { mirror, isReadOnly }] of this.mirrors) {
      // What it borrows from inside the project, the sandbox sees already.
      mounts.push(
        ...lentObjects(commonDir).filter(
          ({ target }) => !this.around.isWritable(resolve(target)) && !this.holder(resolve(target)),
        ),
      );
      const largeFiles = join(commonDir, "lfs/objects");
      if (peek(largeFiles)?.isDirectory())
        mounts.push({ source: largeFiles, target: `${lentAt(commonDir)}/lfs/objects`, writable: false });
      if (mirror.folder.prefix) continue;
      mounts.push({ source: mirror.folder.root, target: commonDir, writable: !isReadOnly });
      const holder = dirname(commonDir);
      if (this.around.isWritable(holder) && !this.roots.includes(holder)) pinned.push(holder);
    }
    for (const [workTree, { cover }] of this.entries) {
      if (cover) mounts.push({ source: cover, target: join(workTree, ".git"), writable: false });
    }
    return { mounts, pinned };
  }
}
