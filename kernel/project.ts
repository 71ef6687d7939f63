import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Project } from "../capabilities/host.ts";
import { makeFolder } from "../sandbox/disk.ts";
import { MwkError, toFailure } from "../sandbox/errors.ts";
import { sha256 } from "../sandbox/hash.ts";
import { isInside } from "../sandbox/paths.ts";
import { type Environment, homeOf, userHomeOf } from "./home.ts";

/** A project is known by its real path: nothing inside it, such as a git pointer, can claim another's trust. */
export function findProject(env: Environment, start: string, addDirs: string[] = []): Project {
  const cwd = realFolder(start);
  const userHome = existsSync(userHomeOf(env)) ? realpathSync.native(userHomeOf(env)) : userHomeOf(env);
  const home = openHome(homeOf(env));
  let root = cwd;
  for (let folder = cwd; !isInside(folder, userHome); folder = dirname(folder)) {
    if (existsSync(join(folder, ".git"))) {
      root = folder;
      break;
    }
    if (folder === dirname(folder)) break;
  }
  const folders = [...new Set([root, ...addDirs.map(realFolder)])];
  const writable = folders.filter((folder) => !isInside(folder, userHome) && !isInside(home, folder));
  return { root, cwd, writable, userHome, home, state: stateOf(home, root) };
}

export function stateOf(home: string, root: string): string {
  const name = basename(root).replace(/[^\w.-]/g, "_");
  return join(home, "projects", `${name.slice(0, 40)}-${sha256(root).slice(0, 16)}`);
}

/** The repositories that hold this project. */
export function enclosingRoots({ root, userHome }: Project): string[] {
  const roots: string[] = [];
  for (let at = dirname(root); at !== dirname(at) && !isInside(at, userHome); at = dirname(at))
    if (existsSync(join(at, ".git"))) roots.push(at);
  return roots;
}

function realFolder(path: string): string {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return realpathSync.native(path);
  throw new MwkError("config", `${resolve(path)} is not a folder. Name one that exists.`);
}

function openHome(home: string): string {
  try {
    makeFolder(home);
    return realpathSync.native(home);
  } catch (error) {
    const cause = toFailure(error).message;
    throw new MwkError("config", `Cannot create mwk's home folder (${cause}). Set MWK_HOME to a writable folder.`);
  }
}
