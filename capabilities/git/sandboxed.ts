// Keeps the sandboxes' git directories and the person's in step, around each command.
import { chmodSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { MwkError } from "../../sandbox/errors.ts";
import { type Config, formatConfig, pickSettings } from "../../sandbox/git/config.ts";
import { asPatternsFromAnyTop } from "../../sandbox/git/excludes.ts";
import { peek } from "../../sandbox/git/folder.ts";
import { HELPERS, REQUESTS, TOOLS } from "../../sandbox/git/helpers.ts";
import type { Mirror, Surroundings } from "../../sandbox/git/mirror.ts";
import { excludesFile, loadSettings, readFile } from "../../sandbox/git/person.ts";
import { type Masked, Repositories } from "../../sandbox/git/repositories.ts";
import type { Mount } from "../../sandbox/git/run.ts";
import { outward } from "../../sandbox/git/settings.ts";
import { Shelf } from "../../sandbox/git/shelf.ts";
import { isInside } from "../../sandbox/paths.ts";
import { staysOffline } from "../../sandbox/syntax/offline.ts";
import type { Call, Host, Session } from "../host.ts";
import { workspaceOf } from "../workspace.ts";
import { HistorySecrets } from "./history.ts";
import { Requests } from "./requests.ts";
import { isWritable, personOf, runGit } from "./run.ts";

/** How often the work of background jobs is imported. */
const POLL_MS = 500;
const IDENTITY = /^(GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)|EMAIL)$/;
const VERBOSE_STATUS = /\bstatus\b.* -+\w*v/;

/** What a sandbox needs in order to have git directories of its own. */
export interface GitView {
  /** In order, after the project's own mounts. A read-only profile makes them all read-only. */
  mounts: Mount[];
  /** Folders to mount onto themselves, with their ancestors, so that they cannot be renamed. */
  pinned: string[];
  env: Record<string, string>;
  /** A folder to append to the sandbox's PATH. */
  bin: string;
}

interface SessionGit {
  requests: Requests;
  hasJobs: boolean;
  view?: { revision: number; text: string; value: GitView };
}

export class SandboxedGit {
  readonly repositories: Repositories;
  private readonly shelf: Shelf;
  private readonly around: Surroundings;
  private readonly history: HistorySecrets;
  private readonly sessions = new Map<Session, SessionGit>();
  private readonly foreground = new Set<Call>();
  private queue: Promise<unknown> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;
  private notes = new Set<string>();
  private found = { revision: -1, workTrees: [] as string[], unlistable: [] as string[] };
  private covered = { revision: -1, masked: [] as readonly Masked[] };
  /** Whether a sandbox may have been at work since the last exchange. */
  private sandboxRan = false;
  private readonly excludes = { ofPerson: "", written: "\n" };
  private isReady = false;
  private isClosed = false;

  constructor(private readonly host: Host) {
    this.around = {
      person: personOf(host),
      git: (args, run) => runGit(host, args, run),
      isWritable: (path) => isWritable(host, path),
    };
    this.shelf = new Shelf(host.project.state);
    this.repositories = new Repositories(host.project.writable, this.shelf, this.around);
    this.history = new HistorySecrets(host);
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.queue.then(work);
    this.queue = result.catch(() => {});
    return result;
  }

  private note(notes: string[]): void {
    for (const note of notes) this.notes.add(note);
  }

  private scanned(): { workTrees: string[]; unlistable: string[] } {
    const workspace = workspaceOf(this.host);
    if (this.found.revision === workspace.revision) return this.found;
    const special = [...workspace.special()];
    const workTrees = special.flatMap(([path]) => (basename(path) === ".git" ? dirname(path) : []));
    const isUnlistable = (path: string) => ((peek(path)?.mode ?? 0) & 0o500) === 0o100;
    this.found = {
      revision: workspace.revision,
      workTrees: [...this.host.project.writable, ...workTrees],
      unlistable: special.flatMap(([path, { isDirectory }]) => (isDirectory && isUnlistable(path) ? path : [])),
    };
    return this.found;
  }

  /** Repositories that a command makes for itself get the person's identity too. */
  private async installTools(): Promise<void> {
    const { folder } = this.shelf;
    // Each mirror reports a config that is not valid. Commands that need no git still run.
    const config: Config = (await loadSettings(this.around.person).catch(() => undefined))?.config ?? new Map();
    const general = pickSettings(outward(config), (key) => !/gpgsign$|^core\.hookspath$/.test(key));
    general.set("core.excludesfile", [`${TOOLS}/excludes`]);
    const excludes = excludesFile(this.around.person, config, this.host.project.userHome);
    this.excludes.ofPerson = this.around.isWritable(excludes) ? "" : (readFile(excludes) ?? "");
    folder.write("tools/config", formatConfig(general));
    for (const [name, script] of Object.entries(HELPERS)) {
      folder.write(`tools/${name}`, script);
      chmodSync(join(folder.path, "tools", name), 0o755);
    }
  }

  /** `git init && git add -A` runs before the new repository has a mirror. */
  private excludeFromNewRepositories(masked: readonly Masked[]): void {
    const checkouts = this.repositories.checkouts();
    const loose = masked.filter(({ path }) => !checkouts.some(({ workTree }) => isInside(workTree, path)));
    const text = `${this.excludes.ofPerson}\n${loose.map(({ path }) => asPatternsFromAnyTop(path.slice(1))).join("")}`;
    if (text !== this.excludes.written) this.shelf.folder.write("tools/excludes", Buffer.from(text));
    this.excludes.written = text;
  }

  private isBusy(): boolean {
    return [...this.sessions.values()].some(({ requests, hasJobs }) => hasJobs || requests.running.size > 0);
  }

  private async exchange(masked = this.covered.masked): Promise<void> {
    const { repositories } = this;
    if (this.isClosed) return;
    const { workTrees, unlistable } = this.scanned();
    const { sandboxRan } = this;
    this.note(repositories.survey(workTrees, sandboxRan, this.isBusy()));
    this.sandboxRan = this.isBusy();
    if (!this.isReady) {
      this.note(await this.shelf.recover(this.around, (commonDir) => repositories.mirrors.has(commonDir)));
      await this.installTools();
      this.isReady = true;
    }
    if (masked !== this.covered.masked || repositories.revision !== this.covered.revision) {
      // What is still in the mirror is judged by the stand-ins that it was made with.
      if (masked !== this.covered.masked) await this.syncMirrors((mirror) => mirror.trees.length > 0);
      repositories.cover(masked);
      this.excludeFromNewRepositories(masked);
      this.covered = { revision: repositories.revision, masked };
    }
    await this.syncMirrors(() => true);
    if (!sandboxRan || !unlistable.length) return;
    this.note(repositories.survey(repositories.submodulesIn(unlistable), true, this.isBusy()));
  }

  private async syncMirrors(isWanted: (mirror: Mirror) => boolean): Promise<void> {
    for (const [commonDir, mirror] of this.repositories.mirrors) {
      try {
        if (isWanted(mirror)) this.note(await mirror.sync());
      } catch (error) {
        this.note([`Git in the sandbox is out of step with ${commonDir}: ${(error as Error).message}`]);
      }
    }
  }

  private sessionOf(session: Session): SessionGit {
    const known = this.sessions.get(session);
    if (known) return known;
    const name = `requests-${Math.random().toString(36).slice(2, 10)}`;
    this.shelf.folder.makeFolder(name);
    const requests = new Requests(this.host, join(this.shelf.folder.path, name), {
      mirrorAt: (commonDir) => this.repositories.mirrors.get(commonDir),
      save: (mirror, commits) => this.inTurn(() => this.saveForPush(mirror, commits)),
    });
    const state = { requests, hasJobs: false };
    this.sessions.set(session, state);
    session.signal.addEventListener("abort", () => {
      requests.close();
      this.sessions.delete(session);
    });
    return state;
  }

  private async saveForPush(mirror: Mirror, commits: string[]): Promise<void> {
    this.note(await mirror.sync(commits));
    for (const commit of commits) {
      const path = await mirror.standInBehind(commit);
      if (path)
        throw new MwkError("denied", `${commit} holds the stand-in for ${path}. Commit again without that file.`);
    }
  }

  async view(call: Call, masked: readonly Masked[]): Promise<GitView> {
    await this.inTurn(() => this.exchange(masked));
    const state = this.sessionOf(call.session);
    const { revision } = this.repositories;
    if (state.view?.revision === revision) return state.view.value;
    const { mounts, pinned } = this.repositories.layout();
    mounts.push({ source: join(this.shelf.folder.path, "tools"), target: TOOLS, writable: false });
    mounts.push({ source: state.requests.path, target: REQUESTS, writable: true });
    const identity = Object.entries(this.host.env).flatMap(([name, value]) =>
      value && IDENTITY.test(name) ? [[name, value]] : [],
    );
    const value = {
      mounts,
      pinned,
      env: { ...Object.fromEntries(identity), GIT_CONFIG_SYSTEM: `${TOOLS}/config` },
      bin: TOOLS,
    };
    const text = JSON.stringify(value);
    state.view = { revision, text, value: state.view?.text === text ? state.view.value : value };
    return state.view.value;
  }

  async beforeCommand(call: Call, command: string, isBackground: boolean): Promise<void> {
    if (!isBackground) this.foreground.add(call);
    const state = this.sessionOf(call.session);
    state.requests.running.set(call, new Map());
    call.signal.addEventListener("abort", () => {
      // A command that never started is not reported back. One that did may not have died yet.
      if (state.requests.running.has(call)) state.hasJobs = true;
      this.forget(call);
    });
    this.sandboxRan = true;
    this.shelf.showLife();
    this.timer ??= setInterval(() => this.poll(), POLL_MS).unref();
    // Any script or program may run git. Only the plainest commands are spared the wait.
    if (!staysOffline(command) || VERBOSE_STATUS.test(command)) await this.learnHistory();
  }

  async learnHistory(): Promise<void> {
    const learning = this.repositories.checkouts().map((checkout) => {
      const covered = this.covered.masked.map(({ path }) => path).filter((path) => isInside(checkout.workTree, path));
      return this.history.learn(checkout, covered);
    });
    for (const result of await Promise.allSettled(learning)) {
      if (result.status === "rejected")
        this.host.debug("History could not be read for secrets", { error: String(result.reason) });
    }
  }

  private forget(call: Call): void {
    this.foreground.delete(call);
    this.sessions.get(call.session)?.requests.running.delete(call);
  }

  async afterCommand(call: Call, jobs: boolean): Promise<string[]> {
    const state = this.sessions.get(call.session);
    this.forget(call);
    if (state) state.hasJobs = jobs;
    await this.inTurn(() => this.exchange());
    const notes = [...this.notes];
    this.notes.clear();
    return notes;
  }

  /** Imports whatever the sandboxes have done so far. */
  async catchUp(): Promise<void> {
    // A failed scan is reported to the command that needs it. Commits are imported all the same.
    await workspaceOf(this.host)
      .sync()
      .catch(() => {});
    await this.inTurn(() => this.exchange());
  }

  private poll(): void {
    if (!this.isBusy()) {
      clearInterval(this.timer);
      this.timer = undefined;
      return;
    }
    for (const { requests } of this.sessions.values()) requests.look();
    const work = async () => {
      this.shelf.showLife();
      // A command in the foreground may be halfway through something.
      if (!this.foreground.size) await this.catchUp();
    };
    work().catch((error) => this.host.debug("A background job's git work was not imported", { error: String(error) }));
  }

  async dispose(): Promise<void> {
    clearInterval(this.timer);
    for (const { requests } of this.sessions.values()) requests.close();
    if (this.sandboxRan) await this.catchUp();
    await this.queue;
    this.isClosed = true;
    this.shelf.close([...this.repositories.mirrors.values()].some(({ unsaved }) => unsaved));
  }
}
