import { readFileSync, readlinkSync, statSync } from "node:fs";
import { readText, writeAtomic } from "../disk.ts";
import { systemMounts } from "./argv.ts";
import { findProgram, type Search } from "./programs.ts";
import { spawnSandboxed } from "./spawn.ts";

/** `problem` names the cause and the remedy. */
export type SandboxStatus = { bwrap: string } | { problem: string };

const PROBE_MS = 10_000;

const CONTAINER =
  "In Docker or Podman, start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`.";

const REMEDIES: [symptom: RegExp, remedy: string][] = [
  [
    /uid map|RTM_NEW(ADDR|LINK)/,
    "AppArmor denies it user namespaces, as on Ubuntu 24.04 and later. Allow them for bubblewrap alone: `echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`.",
  ],
  [/mount proc|make \/ slave|pivot_root/, `A container forbids the mounts that it needs. ${CONTAINER}`],
  [
    /namespace/i,
    `User namespaces are turned off. Turn them on with \`sudo sysctl user.max_user_namespaces=15000\` (on older Debian, \`kernel.unprivileged_userns_clone=1\`). ${CONTAINER}`,
  ],
  [/unknown option/i, "This version is too old. Install bubblewrap 0.4 or later."],
];

export function explainFailure(said: string): string {
  const remedy = REMEDIES.find(([symptom]) => symptom.test(said))?.[1];
  return `bubblewrap cannot run (${said.trim().slice(0, 300)}). ${remedy ?? "Reinstall it, then run `mwk doctor`."}`;
}

/** What a probe's result depends on: the program, the user, this boot and any container around mwk. */
function circumstances(bwrap: string): string {
  const namespaces = ["user", "mnt"].map((name) => readlinkSync(`/proc/self/ns/${name}`));
  const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8");
  return JSON.stringify([bwrap, statSync(bwrap).ctimeMs, process.getuid?.(), boot, ...namespaces]);
}

/**
 * Whether there is a sandbox. A success is noted in the file `memo`, and believed while nothing has changed. That
 * guarantees nothing and need not: a command whose sandbox does not start does not run.
 */
export async function probe(search: Search, memo: string): Promise<SandboxStatus> {
  if (process.platform !== "linux")
    return { problem: "The sandbox needs Linux. Run mwk in a Linux virtual machine, or under WSL 2, to have one." };
  const bwrap = findProgram("bwrap", search);
  if (!bwrap)
    return {
      problem:
        "bubblewrap (`bwrap`) is not on PATH. Install the `bubblewrap` package, as with `sudo apt-get install bubblewrap` or `sudo dnf install bubblewrap`.",
    };
  try {
    if (readText(memo) === circumstances(bwrap)) return { bwrap };
  } catch {}
  const status = await trySandbox(bwrap);
  try {
    if ("bwrap" in status) writeAtomic(memo, circumstances(bwrap));
  } catch {
    // The next start only probes again.
  }
  return status;
}

/** Starts a sandbox with the flags that every real one has. */
function trySandbox(bwrap: string): Promise<SandboxStatus> {
  const profile = { mounts: systemMounts(), env: {}, cwd: "/", network: "none", init: true } as const;
  const child = spawnSandboxed(bwrap, profile, ["/bin/sh", "-c", "echo $$"], ["ignore", "pipe", "pipe"]);
  return new Promise((resolve) => {
    const said = { stdout: "", stderr: "" };
    const finish = (failure?: string) => {
      clearTimeout(timer);
      child.kill("SIGKILL");
      resolve(failure ? { problem: explainFailure(failure) } : { bwrap });
    };
    const timer = setTimeout(finish, PROBE_MS, "it did not answer");
    child.stderr?.on("data", (bytes) => {
      said.stderr += bytes;
    });
    child.stdout?.on("data", (bytes) => {
      said.stdout += bytes;
      // Only in a namespace of its own is the shell process 1. Taking that down again is slow, and not waited for.
      if (said.stdout === "1\n") finish();
    });
    child.on("error", (error) => finish(error.message));
    child.on("close", (code, signal) => finish(said.stderr || `it ended with ${signal ?? code} and made no sandbox`));
  });
}
