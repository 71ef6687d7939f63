import { type ChildProcess, spawn } from "node:child_process";
import type { Writable } from "node:stream";
import { MwkError } from "../errors.ts";
import { bubblewrapArgs, type Profile } from "./argv.ts";
import { seccompFilter } from "./seccomp.ts";

/** From descriptor 0 on: at least three. A number is a descriptor of this process. */
export type Stdio = ("pipe" | "ignore" | number)[];

/**
 * Starts `argv` in a sandbox. Killing the child ends all that runs in it, and so does the death of the calling thread.
 * `flags` are further options for bubblewrap.
 */
export function spawnSandboxed(
  bwrap: string,
  profile: Profile,
  argv: readonly string[],
  stdio: Stdio,
  flags: readonly string[] = [],
): ChildProcess {
  const filter = seccompFilter();
  const options = [...bubblewrapArgs(profile), ...flags];
  // A NUL would end the value, and what follows it would be read as an option.
  if (options.some((option) => option.includes("\0")))
    throw new MwkError("invalid", "A path or variable for the sandbox holds a NUL character. Remove it.");
  options.push(...(filter ? ["--seccomp", String(stdio.length + 1)] : ["--disable-userns"]));
  // Options go through a pipe, since any user can read a command line.
  const inputs = [Buffer.from(`${options.join("\0")}\0`), ...(filter ? [filter] : [])];
  const enter = typeof profile.network === "object" ? profile.network.enter : [];
  const [program = bwrap, ...args] = [...enter, bwrap, "--args", String(stdio.length), "--", ...argv];
  // `--clearenv` would leave the environment in /proc/1/environ. Detached, it is spared the terminal's Ctrl-C.
  const child = spawn(program, args, {
    env: {},
    cwd: "/",
    detached: true,
    stdio: [...stdio, ...inputs.map(() => "pipe" as const)],
  });
  inputs.forEach((bytes, index) => {
    const pipe = child.stdio?.[stdio.length + index] as Writable | undefined;
    // If bubblewrap fails before reading, its exit reports that.
    pipe?.on("error", () => {}).write(bytes);
    if (pipe?.writableLength === 0) pipe.destroy();
    else pipe?.end();
  });
  return child;
}
