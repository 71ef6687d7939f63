// Empty sandboxes, each used once and started ahead of need: their mounts take longer than a small script does.
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Mount, Profile } from "../../sandbox/bubblewrap/argv.ts";
import { foldMounts } from "../../sandbox/bubblewrap/fold.ts";
import { type Launched, launch } from "../../sandbox/bubblewrap/launch.ts";
import { makeFolder } from "../../sandbox/disk.ts";
import { quote } from "../../sandbox/syntax/quote.ts";
import { buildProfile } from "../commands/profile.ts";
import { scratchOf } from "../commands/scratch.ts";
import type { Session } from "../host.ts";

const SPARES = 2;
/** Copying /etc pays only when many sandboxes follow. */
const FOLD_AFTER = 16;
/** The first line of its input is the command, and the rest is that command's input. */
const WAITER = ["/bin/sh", "-c", 'IFS= read -r line && eval "exec $line"'];

interface Spare {
  sandbox: Promise<Launched>;
  /** Its /code, which is filled when it is taken. */
  folder: string;
  /** Of the settings that it was built under. */
  revision: number;
}

class Spares {
  private readonly waiting: Spare[] = [];
  private count = 0;
  private folded?: { revision: number; profile: Profile };

  constructor(private readonly session: Session) {}

  /** Runs `argv`, which holds no line break, with a copy of `code` and with no project or network. */
  async start(bwrap: string, argv: string[], code: string): Promise<Launched> {
    const { revision } = this.session.host.settings;
    while (this.waiting[0] && this.waiting[0].revision !== revision) void discard(this.waiting.shift() as Spare);
    const spare = this.waiting.shift() ?? this.prepare(bwrap);
    const sandbox = await spare.sandbox;
    void sandbox.ended.then(() => discard(spare));
    try {
      cpSync(code, spare.folder, { recursive: true });
      sandbox.child.stdin?.write(`${quote(argv)}\n`);
    } catch (error) {
      await sandbox.kill();
      throw error;
    }
    // After the caller has sent its input.
    setImmediate(() => {
      while (this.waiting.length < SPARES && !this.session.signal.aborted) this.waiting.push(this.prepare(bwrap));
    });
    return sandbox;
  }

  dispose(): Promise<unknown> {
    return Promise.all(this.waiting.splice(0).map(discard));
  }

  private profile(): Profile {
    const { session } = this;
    const { revision } = session.host.settings;
    if (this.folded?.revision === revision) return this.folded.profile;
    const profile = buildProfile(session, { project: "none", isShell: false });
    if (this.count <= FOLD_AFTER) return profile;
    try {
      profile.mounts = foldMounts(profile.mounts, "/etc", join(scratchOf(session), `etc-${revision}`));
    } catch (error) {
      session.host.debug("could not copy the sandbox's /etc", { error: String(error) });
    }
    this.folded = { revision, profile };
    return profile;
  }

  private prepare(bwrap: string): Spare {
    const { session } = this;
    const folder = join(scratchOf(session), `spare-${this.count++}`);
    const open = async () => {
      makeFolder(folder);
      const profile = this.profile();
      const mounts: Mount[] = [...profile.mounts, { kind: "read", path: "/code", source: folder }];
      const sandbox = await launch(bwrap, { ...profile, mounts }, WAITER, []);
      void sandbox.ended.then(
        () => this.waiting.includes(spare) && this.waiting.splice(this.waiting.indexOf(spare), 1),
      );
      return sandbox;
    };
    const spare: Spare = { sandbox: open(), folder, revision: session.host.settings.revision };
    // Whoever takes it reports the failure.
    spare.sandbox.catch(() => {});
    return spare;
  }
}

const discard = ({ sandbox, folder }: Spare): Promise<void> =>
  sandbox
    .then(({ kill }) => kill())
    .then(() => rmSync(folder, { recursive: true, force: true }))
    .catch(() => {});

const createSpares = (session: Session) => new Spares(session);
export const sparesOf = (session: Session): Spares => session.resources.use(createSpares);
