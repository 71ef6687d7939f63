// Starts a helper program, in a sandbox of its own or, where the person allows that, without one.
import type { ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { launch } from "../../sandbox/bubblewrap/launch.ts";
import { makeFolder, writeAtomic } from "../../sandbox/disk.ts";
import { toFailure } from "../../sandbox/errors.ts";
import { keptVariables } from "../../sandbox/shell/environment.ts";
import { masksOf } from "../commands/masks.ts";
import { Meter } from "../commands/meter.ts";
import { buildProfile, SANDBOX_HOME } from "../commands/profile.ts";
import { quarantineOf } from "../commands/quarantine.ts";
import { scratchOf } from "../commands/scratch.ts";
import { hostProcessesOf } from "../commands/unsandboxed.ts";
import { gitOf } from "../git/mirror.ts";
import type { Call, Session } from "../host.ts";
import { SandboxNetwork } from "../network/sandboxed.ts";
import { workspaceOf } from "../workspace.ts";
import type { ServerProfile } from "./contract.ts";
import { sparesOf } from "./spares.ts";

const REVIEW_MS = 1000;

export interface Program {
  key: string;
  argv: [string, ...string[]];
  env: Record<string, string>;
  profile: ServerProfile;
  startsAtHome?: boolean;
  /** The folder to show as /code. */
  code?: string;
}

/** Writes a program's files where no sandbox can change them, once for each `hash`. Returns their folder. */
export function placeCode(session: Session, files: Record<string, Uint8Array>, hash: string): string {
  const folder = join(scratchOf(session), `code-${hash}`);
  makeFolder(folder);
  for (const [name, bytes] of Object.entries(files))
    if (!existsSync(join(folder, name))) writeAtomic(join(folder, name), bytes);
  return folder;
}

export interface Server {
  child: ChildProcess;
  kill(): Promise<void>;
  /** The kernel's words on what it blocked or why it stopped the server. */
  notes(stderr: string): string[];
}

/** Registers what to undo when the server has ended, or has failed to start. The last comes first. */
export type Defer = (undo: () => unknown) => void;

export async function startUnsandboxed(call: Call, { argv: given, env, code }: Program): Promise<Server> {
  const { host, session } = call;
  const argv = given.map((word) => (code && word.startsWith("/code/") ? code + word.slice("/code".length) : word));
  const own = { ...keptVariables(host.env, ["PATH", "HOME", "TMPDIR", "SystemRoot"]), ...env, MWK_SESSION: session.id };
  const { child, kill } = await hostProcessesOf(session).start(argv, { cwd: host.project.cwd, env: own });
  return { child, kill, notes: () => [] };
}

export async function startSandboxed(call: Call, bwrap: string, program: Program, defer: Defer): Promise<Server> {
  const { host, session } = call;
  const { project, hosts = [], asksForHosts, read } = program.profile;
  const hasNetwork = hosts.length > 0 || asksForHosts;
  const isBare = project === "none" && !hasNetwork && !read?.length && Object.keys(program.env).length === 0;
  if (program.code && isBare && !program.argv.join().includes("\n")) {
    await workspaceOf(host).sync();
    const { child, kill } = await sparesOf(session).start(bwrap, program.argv, program.code);
    return { child, kill, notes: () => [] };
  }
  const network = hasNetwork ? new SandboxNetwork(host, hosts, asksForHosts ? program.key : undefined) : undefined;
  defer(() => network?.dispose());
  const [entrance, visit] = await Promise.all([network?.entrance(), network?.begin(call)]);
  defer(() => visit?.end());

  const workspace = workspaceOf(host);
  const masks = masksOf(session);
  await workspace.sync();
  const account = project === "write" ? holdToAccount(call, defer) : undefined;
  let covers = project === "none" ? undefined : await masks.current();
  const protection = covers && { covers, git: await gitOf(host).view(call, covers.masked) };
  if (protection) await gitOf(host).learnHistory();
  const home = program.code ? undefined : join(host.project.state, "servers", program.key);
  const profile = buildProfile(session, {
    project,
    home,
    protection,
    entrance,
    read,
    env: program.env,
    isShell: false,
  });
  if (program.startsAtHome) profile.cwd = SANDBOX_HOME;
  if (program.code) profile.mounts.push({ kind: "read", path: "/code", source: program.code });
  const sandbox = await launch(bwrap, profile, program.argv, covers?.mounts ?? []);
  masks.ownPids.add(sandbox.pid);
  defer(() => masks.ownPids.delete(sandbox.pid));

  const notes: string[] = [];
  let isReviewing = false;
  const review = async () => {
    if (isReviewing) return;
    isReviewing = true;
    try {
      await workspace.sync();
      await account?.();
      const now = await masks.current();
      if (now !== covers && !sandbox.holds(now.mounts))
        throw new Error("mwk stopped it, because a secret, forbidden or protected path changed. Start it again.");
      covers = now;
      isReviewing = false;
    } catch (error) {
      notes.push(toFailure(error).message);
      await sandbox.kill();
    }
  };
  if (covers) {
    // The timer is for a new ban, which no file announces.
    const timer = setInterval(review, REVIEW_MS).unref();
    defer(() => clearInterval(timer));
    defer(workspace.onChange(review));
  }
  return { child: sandbox.child, kill: sandbox.kill, notes: (stderr) => [...notes, ...(visit?.notes(stderr) ?? [])] };
}

/** A server that writes is treated like a command. Returns the check to make after each `sync`. */
function holdToAccount(call: Call, defer: Defer): () => Promise<void> {
  const quarantine = quarantineOf(call.host);
  const meter = new Meter(call.host);
  const release = quarantine.hold();
  meter.start();
  const settle = async () => {
    await quarantine.sweep(call);
    meter.charge(call);
  };
  defer(async () => {
    await settle();
    meter.stop();
    release();
  });
  return async () => {
    await settle();
    if (call.budget.left("bytes_written") < 0 || call.budget.left("files_changed") < 0)
      throw new Error("mwk stopped it, because the budget for writing is spent.");
  };
}
