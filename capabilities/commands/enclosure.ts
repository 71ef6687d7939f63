// A session's warm sandbox, rebuilt whenever what it must protect has changed.
import { join } from "node:path";
import { findProgram } from "../../sandbox/bubblewrap/programs.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { ownedName } from "../../sandbox/shell/scratch.ts";
import { Supervisor } from "../../sandbox/shell/supervisor.ts";
import { type GitView, gitOf } from "../git/mirror.ts";
import type { Call, Session } from "../host.ts";
import type { SandboxNetwork } from "../network/sandboxed.ts";
import { sandboxOf } from "../sandbox.ts";
import { type Covers, masksOf } from "./masks.ts";
import { buildProfile } from "./profile.ts";
import { scratchOf } from "./scratch.ts";

/** `secrets` is like `write`, with the real secret files. */
export type Access = "write" | "read" | "secrets";

const REBUILT =
  "It was stopped because a secret, forbidden or protected path changed, and the sandbox had to be rebuilt around it. Start it again.";

export class Enclosure {
  /** Called with the reason before a sandbox is ended under the commands in it. */
  onEnding?: (note: string) => void;
  readonly #tmp: string;
  #built?: { supervisor: Supervisor; covers: Covers; git: GitView; settings: string };
  #queue: Promise<unknown> = Promise.resolve();
  #isDisposed = false;

  constructor(
    private readonly session: Session,
    readonly access: Access,
    readonly network?: SandboxNetwork,
  ) {
    this.#tmp = join(scratchOf(session), `tmp-${ownedName()}`);
  }

  get covers(): Covers | undefined {
    return this.#built?.covers;
  }

  /** A sandbox whose masks match the workspace as of its last `sync`. */
  ready(call: Call): Promise<Supervisor> {
    return this.#inTurn(async () => {
      const covers = await this.#covers();
      // Real secrets are kept out of commits just as their stand-ins are.
      const git = await gitOf(call.host).view(call, (await masksOf(this.session).current()).masked);
      const built = this.#built;
      const settings = JSON.stringify([
        call.host.settings.user.sandbox,
        this.session.policy().bans.filter(({ kind }) => kind === "path"),
      ]);
      if (built?.supervisor.isOpen && built.git === git && built.settings === settings) {
        const isSame = covers.signature === built.covers.signature;
        if (covers === built.covers || (isSame && built.supervisor.sandbox.holds(covers.mounts))) {
          built.covers = covers;
          return built.supervisor;
        }
      }
      await this.close(REBUILT);
      const supervisor = await this.#start(covers, git);
      this.#built = { supervisor, covers, git, settings };
      masksOf(this.session).ownPids.add(supervisor.sandbox.pid);
      if (this.#isDisposed) await this.close();
      return supervisor;
    });
  }

  /**
   * Ends the sandbox if something in it is exposed. A command that is being waited for may itself have made a new
   * secret file, so it is stopped only when a mask that it had is gone.
   */
  review(isAwaited: boolean): Promise<void> {
    return this.#inTurn(async () => {
      const built = this.#built;
      if (!built?.supervisor.isOpen) return;
      const covers = await this.#covers();
      if (covers === built.covers) return;
      const had = new Set(built.covers.mounts.map(({ path }) => path));
      const needed = isAwaited ? covers.mounts.filter(({ path }) => had.has(path)) : covers.mounts;
      if (!built.supervisor.sandbox.holds(needed)) await this.close(REBUILT);
    });
  }

  /** Starts the next command's shell. */
  prepare(): void {
    this.#built?.supervisor.prepare();
  }

  async close(note?: string): Promise<void> {
    const supervisor = this.#built?.supervisor;
    if (!supervisor) return;
    if (note && supervisor.isOpen) this.onEnding?.(note);
    masksOf(this.session).ownPids.delete(supervisor.sandbox.pid);
    await supervisor.close();
  }

  dispose(): Promise<void> {
    this.#isDisposed = true;
    return this.close();
  }

  #covers(): Promise<Covers> {
    return masksOf(this.session).current(this.access === "secrets");
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  async #start(covers: Covers, git: GitView): Promise<Supervisor> {
    const { host } = this.session;
    const [status, entrance] = await Promise.all([sandboxOf(host).status(), this.network?.entrance()]);
    if ("problem" in status) throw new MwkError("failed", status.problem);
    this.session.signal.throwIfAborted();
    const program = (name: string) => {
      const path = systemProgram(name) ?? sandboxOf(host).program(name);
      if (path) return path;
      throw new MwkError("failed", `The shell needs \`${name}\`, which is not on PATH. Install it.`);
    };
    const writes = this.access !== "read";
    const profile = buildProfile(this.session, {
      project: writes ? "write" : "read",
      home: writes ? join(host.project.state, "shell", "home") : undefined,
      tmp: this.#tmp,
      protection: { covers, git },
      entrance,
      isShell: true,
    });
    const programs = { ...status, bash: program("bash"), install: program("install"), mkfifo: program("mkfifo") };
    return Supervisor.start(programs, profile, covers.mounts).catch((error) => {
      sandboxOf(host).doubt();
      throw error;
    });
  }
}

const systemProgram = (name: string) => findProgram(name, { path: "/usr/bin:/bin", writable: [] });
