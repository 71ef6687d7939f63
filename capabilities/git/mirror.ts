// The project's repositories, as the rest of the kernel uses them.
import { sep } from "node:path";
import { MwkError } from "../../sandbox/errors.ts";
import { loadSettings, obeyedPaths, type Settings } from "../../sandbox/git/person.ts";
import type { Masked } from "../../sandbox/git/repositories.ts";
import { type Checkout, locate } from "../../sandbox/git/repository.ts";
import { isInside } from "../../sandbox/paths.ts";
import type { Call, Host } from "../host.ts";
import { committed, historyHolds } from "./history.ts";
import { isWritable, personOf, readRepository } from "./run.ts";
import { type GitView, SandboxedGit } from "./sandboxed.ts";
import { branchOf, type GitState, readState, restoreState } from "./state.ts";

export type { GitState, GitView, Masked };

export class Git {
  private started: SandboxedGit | undefined;
  private atStart: Checkout[] | undefined;
  private readonly obeyed = new Map<string, { settings: Settings; paths: string[] }>();

  constructor(private readonly host: Host) {}

  private get sandboxed(): SandboxedGit {
    this.started ??= new SandboxedGit(this.host);
    return this.started;
  }

  private get checkout(): Checkout | undefined {
    return locate(this.host.project.root);
  }

  /** Brings the person's work in. The result is the same object until a sandbox has to be rebuilt. */
  view(call: Call, masked: readonly Masked[]): Promise<GitView> {
    return this.sandboxed.view(call, masked);
  }

  /** Marks a command as running. Pushes and signatures are asked for under its call. */
  beforeCommand(call: Call, command: string, isBackground = false): Promise<void> {
    return this.sandboxed.beforeCommand(call, command, isBackground);
  }

  /** Teaches the redactor the secrets that git could print. Call it after `view`. */
  learnHistory(): Promise<void> {
    return this.sandboxed.learnHistory();
  }

  /**
   * Imports what the command did, and returns notes for the model. Call it after the workspace's `sync`.
   * `jobs`: some process of the session's sandboxes lives on.
   */
  afterCommand(call: Call, jobs: boolean): Promise<string[]> {
    return this.sandboxed.afterCommand(call, jobs);
  }

  /** Paths in the writable folders that the person's git runs or obeys. They may not exist yet. */
  async hostRun(): Promise<string[]> {
    const { host } = this;
    const person = personOf(host);
    this.atStart ??= host.project.writable.flatMap((folder) => locate(folder) ?? []);
    const current = this.started?.repositories.checkouts() ?? [];
    for (const checkout of current.length ? current : this.atStart) {
      if (this.obeyed.get(checkout.workTree)?.settings.watch.changed() === false) continue;
      // With a config that is not valid, git runs nothing.
      const settings = await loadSettings(person, checkout).catch(() => undefined);
      if (!settings) continue;
      const isOpen = (path: string) =>
        isWritable(host, path) && !path.includes(`${sep}.git${sep}`) && !isInside(checkout.commonDir, path);
      this.obeyed.set(checkout.workTree, { settings, paths: obeyedPaths(person, settings, checkout).filter(isOpen) });
    }
    return [...new Set([...this.obeyed.values()].flatMap(({ paths }) => paths))];
  }

  /** The paths among `files` whose bytes equal a committed blob. */
  committed(files: readonly { path: string; bytes: Uint8Array }[]): Promise<Set<string>> {
    return committed(this.host, files);
  }

  historyHolds(path: string): Promise<boolean> {
    return historyHolds(this.host, path);
  }

  /** The current branch, or the start of a detached commit. */
  branch(): string | undefined {
    const { checkout } = this;
    return checkout && branchOf(checkout);
  }

  state(): GitState | undefined {
    const { checkout } = this;
    return checkout && readState(checkout);
  }

  /** Goes back to `wanted` wherever the repository still equals `expected`. Returns notes on the rest. */
  async restore(wanted: GitState, expected: GitState): Promise<string[]> {
    await this.started?.catchUp();
    const { checkout } = this;
    return checkout ? restoreState(checkout, wanted, expected) : [];
  }

  /** Read-only git in the project's repository, which runs no program that the repository chose. */
  async run(args: string[], input?: string | Uint8Array): Promise<Buffer> {
    const { checkout } = this;
    if (!checkout) throw new MwkError("not_found", `${this.host.project.root} is not a git repository.`);
    return readRepository(this.host, checkout, args, input);
  }

  async dispose(): Promise<void> {
    await this.started?.dispose();
  }
}

const createGit = (host: Host): Git => new Git(host);

export const gitOf = (host: Host): Git => host.resources.use(createGit);
