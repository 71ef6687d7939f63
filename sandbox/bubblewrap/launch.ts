import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { lstatSync, readFileSync } from "node:fs";
import type { Duplex } from "node:stream";
import { MwkError } from "../errors.ts";
import type { Mount, Profile } from "./argv.ts";
import { spawnSandboxed } from "./spawn.ts";

/** Reports that the mounts are made, and waits to be let through. */
const GATE = 'echo >&4 && read -r _ <&4 && exec "$@" 4<&-';

export interface Launched {
  child: ChildProcess;
  /** The sandbox's file system, as the host sees it. */
  root: string;
  /** Resolves when nothing in the sandbox runs any more. */
  ended: Promise<void>;
  /** Whether these mounts are in force. Replacing a file on the host takes away what was mounted over it. */
  holds(mounts: readonly Mount[]): boolean;
  /** Its process 1, as the host numbers it. */
  pid: number;
  kill(): Promise<void>;
}

function holds(pid: number, mounts: readonly Mount[]): boolean {
  if (mounts.length === 0) return true;
  const unescaped = (path = "") =>
    path.replace(/\\(\d{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8)));
  try {
    const table = readFileSync(`/proc/${pid}/mountinfo`, "utf8").split("\n");
    const points = new Set(table.map((line) => unescaped(line.split(" ")[4])));
    return mounts.every((mount) => {
      if (!points.has(mount.path)) return false;
      if (mount.kind !== "read" && mount.kind !== "write") return true;
      const [inside, source] = [lstatSync(`/proc/${pid}/root${mount.path}`), lstatSync(mount.source ?? mount.path)];
      return inside.dev === source.dev && inside.ino === source.ino;
    });
  } catch {
    return false;
  }
}

/**
 * Starts a sandbox over folders that others may be changing, with pipes for its three streams. bubblewrap mounts by
 * name, so `argv` runs only once the `checked` mounts are seen to have landed where they should.
 */
export async function launch(
  bwrap: string,
  profile: Profile,
  argv: readonly string[],
  checked: readonly Mount[],
): Promise<Launched> {
  const gated = ["/bin/sh", "-c", GATE, "sh", ...argv];
  const child = spawnSandboxed(bwrap, profile, gated, Array(5).fill("pipe"), ["--info-fd", "3"]);
  const ended = once(child, "exit").then(
    () => {},
    () => {},
  );
  if (!child.pid) throw new MwkError("failed", `${bwrap} could not be started. Run \`mwk doctor\`.`);
  const [input, , errors, info, gate] = child.stdio as unknown as [Duplex, Duplex, Duplex, Duplex, Duplex];
  for (const pipe of [input, gate]) pipe.on("error", () => {});
  let said = "";
  const listen = (bytes: Buffer) => {
    said += bytes;
  };
  errors.on("data", listen);
  const pid = await new Promise<number>((resolve, reject) => {
    let json = "";
    const found = new Promise<number>((known) =>
      info.on("data", (bytes) => {
        json += bytes;
        const match = /"child-pid": (\d+)\D/.exec(json);
        if (match) known(Number(match[1]));
      }),
    );
    gate.once("data", () => resolve(found));
    child.once("close", () =>
      reject(new MwkError("failed", `The sandbox did not start (${said.trim().slice(0, 300)}). Run \`mwk doctor\`.`)),
    );
  });
  errors.off("data", listen);
  const kill = () => {
    try {
      // bubblewrap outlives process 1, which outlives all the rest: so its exit proves that they are gone.
      if (child.exitCode === null && child.signalCode === null) process.kill(pid, "SIGKILL");
    } catch {
      child.kill("SIGKILL");
    }
    return ended;
  };
  if (!holds(pid, checked)) {
    await kill();
    throw new MwkError("stale", "Protected files kept moving while the sandbox was set up. Try again.");
  }
  gate.end("\n");
  return { child, pid, root: `/proc/${pid}/root`, ended, holds: (mounts) => holds(pid, mounts), kill };
}
