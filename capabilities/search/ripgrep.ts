import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync, lstatSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { findProgram } from "../../sandbox/bubblewrap/programs.ts";
import { makeFolder } from "../../sandbox/disk.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { builtFile, isInside } from "../../sandbox/paths.ts";
import type { Host } from "../host.ts";

const NAME = process.platform === "win32" ? "rg.exe" : "rg";
const PACKAGE = `@vscode/ripgrep-${process.platform}-${process.arch}`;

function packaged(): string | undefined {
  try {
    // The package's own entry point is not run: it only works out this same name.
    return createRequire(builtFile("mwk.cjs")).resolve(`${PACKAGE}/bin/${NAME}`);
  } catch {
    return undefined;
  }
}

function find({ project: { writable, home }, env }: Host): { program: string } {
  const isExposed = (path: string) => writable.some((folder) => isInside(folder, path));
  const own = packaged();
  if (own && !isExposed(own) && !isExposed(builtFile())) return { program: own };
  // mwk is installed inside the project, where a command can replace its files.
  const copy = join(home, "bin", NAME);
  const safe = existsSync(copy) ? copy : findProgram("rg", { path: env.PATH ?? "", writable });
  if (safe) return { program: safe };
  if (own?.endsWith(join(PACKAGE, "bin", NAME))) {
    const bytes = readFileSync(own);
    // No program can set this time back.
    if (lstatSync(own).ctimeMs < performance.timeOrigin) {
      makeFolder(join(home, "bin"));
      writeFileSync(`${copy}.${process.pid}`, bytes, { mode: 0o700 });
      renameSync(`${copy}.${process.pid}`, copy);
      return { program: copy };
    }
  }
  throw new MwkError(
    "config",
    "Search has no ripgrep that it can trust. Install ripgrep, or reinstall and restart mwk.",
  );
}

export interface Ripgrep {
  child: ChildProcessWithoutNullStreams;
  /** Resolves once all output has been read. */
  done: Promise<{ failed: boolean; stderr: string }>;
}

export function ripgrep(host: Host, args: string[], signal: AbortSignal, cwd = "/"): Ripgrep {
  const child = spawn(host.resources.use(find).program, ["--no-config", ...args], { cwd, env: {}, signal });
  let stderr = "";
  child.stderr.on("data", (chunk) => {
    if (stderr.length < 2000) stderr += chunk;
  });
  // It stops reading when it has found enough.
  child.stdin.on("error", () => {});
  const done = new Promise<{ failed: boolean; stderr: string }>((resolve, reject) => {
    child.on("error", reject);
    child.on("close", (code, killedBy) => {
      if (killedBy) reject(new MwkError("failed", `ripgrep was ended by ${killedBy}. Narrow the search.`));
      else resolve({ failed: code === 2, stderr });
    });
  });
  // A caller that has already failed no longer waits for it.
  done.catch(() => {});
  return { child, done };
}
