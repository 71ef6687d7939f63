// An installed plugin's process. It sees its own code, the SDK and the system's programs, and can write nowhere.
import { type ChildProcess, spawn } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import type { Duplex } from "node:stream";
import { type Mount, systemMounts } from "./bubblewrap/argv.ts";
import { type Stdio, spawnSandboxed } from "./bubblewrap/spawn.ts";
import { builtFile, isInside } from "./paths.ts";
import { pipePort } from "./pipe.ts";
import type { Runner } from "./runner.ts";

/** What Node maps for itself before it runs anything: thread stacks and, from version 24, 512 MiB for compiled code. */
const RUNTIME_MB = Number.parseInt(process.versions.node, 10) >= 23 ? 704 : 320;
const MAX_LOGGED_CHARACTERS = 100_000;
const STDIO: Stdio = ["ignore", "pipe", "pipe", "pipe"];

export interface ChildOptions {
  /** Absent only where the person has allowed this plugin to run without a sandbox. */
  bwrap: string | undefined;
  folder: string;
  /** Relative to `folder`. */
  entry: string;
  /** The SDK is bundled into it. */
  hasSdk?: boolean;
  memoryMb: number;
  /** The start of what the plugin prints. */
  onOutput(text: string): void;
}

export interface Child extends Runner {
  /** Kills it, and gives `ended` these words. */
  stop(why: string): void;
}

export function startChild(options: ChildOptions): Child {
  const child = options.bwrap ? spawnConfined(options.bwrap, options) : spawnUnconfined(options);
  let reason: string | undefined;
  const stop = (why: string) => {
    reason ??= why;
    child.kill("SIGKILL");
  };
  let tail = "";
  let logged = 0;
  for (const stream of [child.stdout, child.stderr])
    stream?.setEncoding("utf8").on("data", (text: string) => {
      if (logged < MAX_LOGGED_CHARACTERS) options.onOutput(text);
      logged += text.length;
      if (stream === child.stderr) tail = (tail + text).slice(-16_000);
    });
  const channel = child.stdio[3] as Duplex;
  const ended = new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(`could not be started: ${error.message}`));
    child.on("close", (code, signal) => resolve(reason ?? explain(code ?? signal, tail, options.memoryMb)));
  });
  return { port: pipePort(channel, channel, stop), ended, stop, kill: () => stop("was stopped") };
}

function explain(status: number | string | null, stderr: string, memoryMb: number): string {
  if (/out of memory|allocation failed|bad_alloc/i.test(stderr))
    return `used more than its ${memoryMb} MB of memory (limits.memoryMb in its manifest)`;
  const lastLine = stderr.trim().split("\n").at(-1)?.slice(0, 500).toWellFormed();
  return `exited with status ${status}${lastLine ? `: ${lastLine}` : ""}`;
}

/** Node's permission model is a second wall: it keeps the plugin from forking, and so from multiplying its memory. */
function nodeCommand(main: string, entry: string, memoryMb: number): string[] {
  const permission = process.allowedNodeEnvironmentFlags.has("--permission") ? "permission" : "experimental-permission";
  const flags = [`--${permission}`, "--allow-fs-read=*", "--no-warnings", `--max-old-space-size=${memoryMb}`];
  const node = [process.execPath, ...flags, main, entry];
  // The heap limit leaves out buffers.
  const limits = `ulimit -c 0; ulimit -d ${(memoryMb + RUNTIME_MB) * 1024}; unset PWD OLDPWD; exec "$@"`;
  return process.platform === "linux" ? ["/bin/sh", "-c", limits, "sh", ...node] : node;
}

function spawnConfined(bwrap: string, { folder, entry, memoryMb }: ChildOptions): ChildProcess {
  const system = systemMounts();
  const mounts: Mount[] = [
    ...system,
    ...runtimePaths()
      .filter((path) => !system.some((mount) => isInside(mount.path, path)))
      .map((path): Mount => ({ kind: "read", path })),
    { kind: "read", path: "/plugin", source: folder },
    // Node looks for packages in every folder above the one that imports them.
    { kind: "read", path: "/node_modules/mwk", source: builtFile("sdk") },
    { kind: "read", path: "/child.cjs", source: builtFile("child.cjs") },
  ];
  const argv = nodeCommand("/child.cjs", posix.join("/plugin", entry), memoryMb);
  // /dev is memory that no limit would count.
  const flags = ["--remount-ro", "/dev"];
  return spawnSandboxed(bwrap, { mounts, env: {}, cwd: "/plugin", network: "none" }, argv, STDIO, flags);
}

/** Node itself and the folders of its shared libraries, which a version manager keeps in the home folder. */
function runtimePaths(): string[] {
  const libraries = readFileSync("/proc/self/maps", "utf8").match(/\/.*\.so[.\d]*$/gm) ?? [];
  return [process.execPath, ...new Set(libraries.map((library) => dirname(library)))];
}

function spawnUnconfined({ folder, entry, hasSdk, memoryMb }: ChildOptions): ChildProcess {
  const link = join(dirname(folder), "node_modules", "mwk");
  const sdk = realpathSync(builtFile("sdk"));
  if (!hasSdk && (!existsSync(link) || realpathSync(link) !== sdk)) {
    rmSync(link, { force: true });
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(sdk, link, "junction");
  }
  const [program = "", ...args] = nodeCommand(builtFile("child.cjs"), join(folder, entry), memoryMb);
  return spawn(program, args, { cwd: folder, env: {}, stdio: STDIO, detached: true, windowsHide: true });
}
