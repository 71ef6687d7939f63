// The two ways in which mwk starts git: confined, for its own needs, and as the person, for what they approved.
import { type ChildProcess, spawn } from "node:child_process";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { type Mount, systemMounts } from "../../sandbox/bubblewrap/argv.ts";
import { type Stdio, spawnSandboxed } from "../../sandbox/bubblewrap/spawn.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { configEnv } from "../../sandbox/git/config.ts";
import { storeMounts } from "../../sandbox/git/objects.ts";
import { loadSettings, type Person } from "../../sandbox/git/person.ts";
import { type Checkout, real } from "../../sandbox/git/repository.ts";
import { type GitRun, inPlace } from "../../sandbox/git/run.ts";
import { isInside } from "../../sandbox/paths.ts";
import type { Host } from "../host.ts";
import { sandboxOf } from "../sandbox.ts";

const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;
const MAX_MESSAGE_BYTES = 16 * 1024;
const TIMEOUT_MS = 300_000;

export interface Outcome {
  code: number | null;
  output: Buffer;
  message: string;
}

export const isWritable = ({ project }: Host, path: string): boolean =>
  project.writable.some((folder) => isInside(folder, path));

function outcomeOf(child: ChildProcess, input: GitRun["input"], signal: AbortSignal): Promise<Outcome> {
  const chunks: Buffer[] = [];
  let size = 0;
  let message = "";
  const stop = () => {
    // Its own group, so that ssh and its like end too.
    if (child.pid && child.exitCode === null && !child.signalCode) process.kill(-child.pid, "SIGKILL");
  };
  signal.addEventListener("abort", stop);
  child.stdin?.on("error", () => {}).end(input);
  child.stdout?.on("data", (chunk: Buffer) => {
    size += chunk.length;
    if (size > MAX_OUTPUT_BYTES) stop();
    else chunks.push(chunk);
  });
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    if (message.length < MAX_MESSAGE_BYTES) message += text;
  });
  return new Promise<Outcome>((resolve, reject) => {
    child
      .on("error", reject)
      .on("close", (code) => resolve({ code, output: Buffer.concat(chunks), message: message.trim() }));
  }).finally(() => signal.removeEventListener("abort", stop));
}

export function outputOf({ code, output, message }: Outcome, accept: number[] = []): Buffer {
  if (code === 0 || (code !== null && accept.includes(code))) return output;
  throw new MwkError("failed", message || "Git was stopped: it ran too long or wrote too much.");
}

function findGit(host: Host): string {
  const git = sandboxOf(host).program("git");
  if (!git) throw new MwkError("config", "Git was not found on PATH outside the project. Install git.");
  return git;
}

/** Git with none of the person's settings or environment, in a sandbox where there is one. */
export async function runGit(host: Host, args: string[], run: GitRun): Promise<Buffer> {
  const git = findGit(host);
  const status = await sandboxOf(host).status();
  const env = { GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_GLOBAL: "/dev/null", GIT_NO_LAZY_FETCH: "1", ...run.env };
  const cwd = run.cwd ?? "/";
  const input = typeof run.input === "number" ? run.input : run.input === undefined ? "ignore" : "pipe";
  const stdio: Stdio = [input, run.output ?? "pipe", "pipe"];
  let child: ChildProcess;
  if ("bwrap" in status) {
    const program = real(git) ?? git;
    const installed = ["bin", "lib", "libexec"].map((name) => join(dirname(dirname(program)), name));
    const mounts: Mount[] = [
      ...(isInside("/usr", program) ? [] : installed).map((path): Mount => ({ kind: "read", path, optional: true })),
      ...systemMounts(),
      ...run.mounts.map(
        ({ source, target, writable }): Mount => ({ kind: writable ? "write" : "read", path: target, source }),
      ),
    ];
    child = spawnSandboxed(status.bwrap, { mounts, env, cwd, network: "none" }, [program, ...args], stdio);
  } else child = spawn(git, args, { env, cwd, stdio, detached: true });
  return outputOf(await outcomeOf(child, run.input, AbortSignal.timeout(TIMEOUT_MS)), run.accept);
}

const SUBMODULES_UNENTERED = "--ignore-submodules=dirty";
const NO_DIFF_PROGRAMS = ["--no-ext-diff", "--no-textconv", SUBMODULES_UNENTERED];
const SAFE_FLAGS: Record<string, string[]> = {
  status: [SUBMODULES_UNENTERED],
  ...Object.fromEntries(["diff", "log", "show"].map((name) => [name, NO_DIFF_PROGRAMS])),
  ...Object.fromEntries(["cat-file", "ls-files", "ls-tree", "rev-list", "rev-parse"].map((name) => [name, []])),
};

/** Reads a repository. Every setting through which it could name a program is switched off. */
export async function readRepository(host: Host, checkout: Checkout, args: string[], input?: string | Uint8Array) {
  const [command = "", ...rest] = args;
  const flags = Object.hasOwn(SAFE_FLAGS, command) && SAFE_FLAGS[command];
  if (!flags) throw new MwkError("invalid", `mwk does not run "git ${command}" by itself.`);
  const { workTree, gitDir, commonDir } = checkout;
  const { config } = await loadSettings(personOf(host), checkout);
  const drivers = [...config.keys()].filter((key) =>
    /^(filter\..+\.(clean|smudge|process|required)|merge\..+\.driver)$/.test(key),
  );
  const settings = Object.entries({
    ...Object.fromEntries(drivers.map((key) => [key, ""])),
    ...{ "core.fsmonitor": "", "core.hooksPath": "/dev/null", "log.showSignature": "false", "diff.submodule": "short" },
    ...{ "status.submoduleSummary": "false", "core.autocrlf": config.get("core.autocrlf")?.at(-1) ?? "false" },
  });
  const env = {
    ...configEnv(settings),
    GIT_DIR: gitDir,
    GIT_WORK_TREE: workTree,
    GIT_OPTIONAL_LOCKS: "0",
    GIT_ALLOW_PROTOCOL: "",
  };
  const mounts = [inPlace(workTree), inPlace(commonDir), ...storeMounts(join(commonDir, "objects")).slice(1)];
  return runGit(host, [command, ...flags, ...rest], { env, mounts, input, cwd: workTree });
}

export interface PersonRun {
  checkout?: Checkout;
  settings?: [string, string][];
  input?: string | Uint8Array;
  signal?: AbortSignal;
}

/** With the person's keys and settings, but away from the work tree, its programs, hooks and the terminal. */
export function runAsPerson(host: Host, program: string, args: string[], run: PersonRun): Promise<Outcome> {
  const { checkout, settings = [], input, signal } = run;
  const folders = (host.env.PATH ?? "").split(delimiter);
  const env = {
    ...host.env,
    ...configEnv([["core.hooksPath", "/dev/null"], ["core.fsmonitor", ""], ...settings]),
    PATH: folders
      .filter((path) => isAbsolute(path) && ![path, real(path) ?? path].some((one) => isWritable(host, one)))
      .join(delimiter),
    ...{ GIT_DIR: checkout?.gitDir, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined, GIT_TERMINAL_PROMPT: "0" },
  };
  const child = spawn(program === "git" ? findGit(host) : program, args, { env, cwd: "/", detached: true });
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  return outcomeOf(child, input, signal ?? timeout);
}

export const personOf = (host: Host): Person => ({
  home: host.project.userHome,
  env: host.env,
  listConfig: async (checkout) =>
    outputOf(await runAsPerson(host, "git", ["config", "--list", "--show-origin", "-z"], { checkout })).toString(),
});
