// One repository and the git directory that sandboxes see in its place.
import { dirname, join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { MwkError } from "../errors.ts";
import { isInside } from "../paths.ts";
import { type Config, setting } from "./config.ts";
import { asPattern } from "./excludes.ts";
import { Folder, Watch } from "./folder.ts";
import { routes } from "./helpers.ts";
import { ALTERNATES } from "./objects.ts";
import { type Pass, remember, type Side, type Step, type Tree } from "./pass.ts";
import { excludesFile, hooksFolder, hooksIn, loadSettings, type Person, readFile, type Settings } from "./person.ts";
import { isRefValue, Refs } from "./refs.ts";
import { type Checkout, type HashName, hashOf, ownConfig } from "./repository.ts";
import type { RunGit } from "./run.ts";
import { outward } from "./settings.ts";
import { committedStandIn } from "./stand-ins.ts";
import { exportConfig, importConfig } from "./sync-config.ts";
import { syncIndex } from "./sync-index.ts";
import { syncLogs, syncStash } from "./sync-logs.ts";
import { syncRefs } from "./sync-refs.ts";
import { importLargeFiles, importObjects, lentAt } from "./transfer.ts";

const RECORD = "record.json";
const LOCK_TRIES = 6;
const RENAME_MS = 50;

export interface Surroundings {
  person: Person;
  git: RunGit;
  isWritable(path: string): boolean;
}

/** All that another process needs in order to finish the import, should this one be killed. */
interface Saved {
  format: 1;
  checkout: Checkout;
  /** The mirror's place: its root relative to the record's parent folder, and the path below that. */
  root: string;
  prefix: string;
  trees: Tree[];
  maps: [string, string][][];
}

const side = (folder: Folder): Side => ({ folder, refs: new Refs(folder), values: new Map(), marks: new Map() });

export class Mirror {
  readonly real: Side;
  readonly mirror: Side;
  readonly hash: HashName;
  /** Refs kept in tables cannot be exchanged file by file, so the sandbox may only read such a repository. */
  readonly isReadOnly: boolean;
  trees: Tree[] = [];
  /** Whether the mirror holds work that the repository lacks. */
  unsaved = false;
  private watch: Watch | undefined;
  private loaded: Settings | undefined;
  private recorded = "";

  constructor(
    readonly checkout: Checkout,
    folder: Folder,
    private readonly aside: Folder,
    private readonly around: Surroundings,
    /** `fill` makes the mirror from the repository. `adopt` does the reverse, for one that a sandbox made. */
    private start: "fill" | "adopt" | undefined,
  ) {
    this.real = side(new Folder(checkout.commonDir));
    this.mirror = side(folder);
    const config = ownConfig(checkout.commonDir);
    this.hash = hashOf(config);
    this.isReadOnly = setting(config, "extensions.refstorage") === "reftable";
  }

  static left(aside: Folder, around: Surroundings): Mirror | undefined {
    const text = aside.text(RECORD, "utf8");
    if (!text) return undefined;
    const saved = JSON.parse(text) as Saved;
    if (saved.format !== 1) throw new MwkError("config", `${aside.path} was left by a newer mwk. Upgrade mwk.`);
    const folder = new Folder(join(dirname(aside.path), saved.root), true, saved.prefix);
    const mirror = new Mirror(saved.checkout, folder, aside, around, undefined);
    mirror.trees = saved.trees;
    mirror.maps().forEach((map, at) => {
      for (const [name, value] of saved.maps[at] ?? []) map.set(name, value);
    });
    return mirror;
  }

  private maps(): Map<string, string>[] {
    return [this.real.values, this.real.marks, this.mirror.values, this.mirror.marks];
  }

  private record(): void {
    const { checkout, trees, aside, mirror } = this;
    const place = { root: relative(dirname(aside.path), mirror.folder.root), prefix: mirror.folder.prefix };
    const text = JSON.stringify({
      format: 1,
      checkout,
      ...place,
      trees,
      maps: this.maps().map((map) => [...map]),
    } satisfies Saved);
    if (text !== this.recorded) aside.write(RECORD, Buffer.from(text));
    this.recorded = text;
  }

  setTrees(trees: Tree[]): void {
    if (JSON.stringify(trees) !== JSON.stringify(this.trees)) this.watch = undefined;
    this.trees = trees;
  }

  async settings(): Promise<Settings> {
    if (!this.loaded || this.loaded.watch.changed())
      this.loaded = await loadSettings(this.around.person, this.checkout);
    return this.loaded;
  }

  /** A command that wrecks its git directory has not asked for every branch to be deleted. */
  private isWrecked(): boolean {
    const { folder, refs, values } = this.mirror;
    const head = refs.get("HEAD") ?? "";
    const branch = head.slice("ref: ".length);
    if (!folder.stats(ALTERNATES)?.isFile() || !folder.stats("refs")?.isDirectory()) return true;
    return !this.isReadOnly && (!isRefValue(head) || (values.has(branch) && refs.get(branch) === undefined));
  }

  private prepare(hooks: string): void {
    const { folder } = this.mirror;
    if (this.start === "adopt") {
      remember(this.real.values, "HEAD", this.real.refs.get("HEAD"));
    } else {
      for (const map of this.maps()) map.clear();
      for (const { name } of folder.list(".")) if (name !== "modules") folder.remove(name);
    }
    for (const name of ["refs/heads", "refs/tags", "objects/pack", "hooks"]) folder.makeFolder(name);
    folder.write(ALTERNATES, `${lentAt(this.checkout.commonDir)}/objects\n`);
    const source = new Folder(hooks);
    for (const { name, target } of hooksIn(hooks)) {
      if (target && this.isShared(target)) folder.link(`hooks/${name}`, target);
      else if (source.open(name, (_, stats) => stats.mode & 0o100))
        folder.write(`hooks/${name}`, source.text(name) ?? "");
    }
  }

  /** Whether the sandbox sees this path as it is. */
  private isShared(path: string): boolean {
    return this.around.isWritable(path) && !isInside(this.checkout.commonDir, path);
  }

  private exportSettings(pass: Pass, config: Config): void {
    const { person } = this.around;
    const carried = outward(config);
    if (!this.isShared(hooksFolder(person, config, this.checkout))) carried.delete("core.hookspath");
    const excludes = excludesFile(person, config, this.checkout.workTree);
    carried.set("core.excludesfile", [this.isShared(excludes) ? excludes : "/dev/null"]);
    const isOutside = (url: string) =>
      !this.around.isWritable(join(url.startsWith(".") ? this.checkout.workTree : "", url));
    exportConfig(pass, new Map([...carried, ...routes(carried, isOutside)]));

    const sources = [...(this.isShared(excludes) ? [] : [excludes]), join(this.checkout.commonDir, "info/exclude")];
    for (const path of sources) pass.watch.add(path);
    const masked = this.trees.flatMap(({ masks }) => Object.keys(masks).map(asPattern));
    const text = [...sources.map(readFile), masked.join("")].join("\n");
    if (text !== this.mirror.marks.get("info/exclude")) this.mirror.folder.write("info/exclude", Buffer.from(text));
    this.mirror.marks.set("info/exclude", text);
  }

  private newPass(): Pass {
    const { real, mirror, aside, hash, trees } = this;
    const progress = {
      notes: [],
      moved: new Map(),
      undone: new Set<string>(),
      commits: new Set<string>(),
      unsaved: false,
      busy: false,
    };
    return { real, mirror, aside, hash, trees, watch: new Watch(), git: this.around.git, ...progress };
  }

  /** The covered path whose stand-in this imported commit or its unsaved ancestors hold, if there is one. */
  standInBehind(commit: string): Promise<string | undefined> {
    return committedStandIn(this.newPass(), commit);
  }

  private async exchange(wanted: string[]): Promise<Pass> {
    const { real, mirror, trees } = this;
    const pass = this.newPass();
    for (const path of [real.folder.path, mirror.folder.path, join(mirror.folder.path, ALTERNATES)])
      pass.watch.add(path);
    // A running `git branch -m` looks the same for a moment.
    if (!this.start && this.isWrecked() && (await sleep(RENAME_MS, true)) && this.isWrecked()) {
      pass.notes.push(
        "The command damaged the sandbox's git directory, so it was made anew. The repository is unharmed.",
      );
      this.start = "fill";
    }
    if (this.start) this.prepare(hooksFolder(this.around.person, (await this.settings()).config, this.checkout));
    else await importConfig(pass);
    const steps: Step[] = [syncRefs(pass, this.start === "fill"), ...syncLogs(pass), syncStash(pass)];
    for (const tree of trees) steps.push(await syncIndex(pass, tree));
    const absent = await importObjects(pass, [...wanted, ...steps.flatMap(({ objects }) => objects)]);
    importLargeFiles(pass);
    for (const step of steps) await step.apply(absent);
    const { config, files } = await this.settings();
    for (const file of files) pass.watch.add(file);
    this.exportSettings(pass, config);
    this.start = undefined;
    this.record();
    return pass;
  }

  /** Exchanges what either side has changed, and imports the `wanted` objects too. Returns notes for the model. */
  async sync(wanted: string[] = []): Promise<string[]> {
    if (this.watch && !wanted.length && !this.watch.changed()) return [];
    this.watch = undefined;
    const notes = new Set<string>();
    this.unsaved = true;
    for (let tries = 1; ; tries++) {
      const pass = await this.exchange(wanted).finally(() => {
        this.mirror.folder.isUnseen = false;
      });
      for (const note of pass.notes) notes.add(note);
      this.unsaved = pass.unsaved || pass.busy;
      if (!pass.busy) this.watch = pass.watch;
      else if (tries === LOCK_TRIES) notes.add("The person's git holds a lock, so some of this is saved later.");
      if (!pass.busy || tries === LOCK_TRIES) return [...notes];
      await sleep(5 * 2 ** tries);
    }
  }
}
