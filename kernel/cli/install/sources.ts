// Fetching never runs the plugin's code or scripts: npm and git only ever hand over a tarball.
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import type { Host } from "../../../capabilities/host.ts";
import { sandboxOf } from "../../../capabilities/sandbox.ts";
import { makeFolder } from "../../../sandbox/disk.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { isInside } from "../../../sandbox/paths.ts";
import { folderTree, refuse, type Tree, tarballTree } from "./files.ts";
import { MANIFEST } from "./manifest.ts";

const FETCH_TIMEOUT_MS = 300_000;
/** A name with a version, tag or range. npm would take anything else for a folder or a repository, and build it. */
const NPM_SPEC = /^(@\w[\w.-]*\/)?\w[\w.-]*(@(?![.]|~$)[\w.^~<>=*+ |-]+)?$/;
const GIT_URL = /^((git\+)?(https?|ssh|file|git):\/\/|\w[\w.-]*@[\w.-]+:)/;
const TARBALL = /\.(tgz|tar|tar\.gz)$/i;
const JSON_FILE = /\.jsonc?$/i;

export interface Fetched {
  tree: Tree;
  /** The manifest's name in the tree. */
  manifest: string;
}

/** What the person typed, in a form that means the same from any folder. */
export function resolveSource(given: string, cwd: string): string {
  const path = resolve(cwd, given);
  if (given && statSync(path, { throwIfNoEntry: false })) return path;
  if (GIT_URL.test(given)) {
    if (/^[^/]*\/\/[^/]*:[^/]*@|^(git\+)?https?:\/\/[^/]*@/.test(given))
      refuse("That URL holds a credential, which would be saved. Leave it out, and use git's credential helper.");
    return TARBALL.test(given) ? refuse("Download the tarball, then install it from its path.") : given;
  }
  const spec = given.replace(/^npm:/, "");
  if (NPM_SPEC.test(spec) && !TARBALL.test(spec) && !JSON_FILE.test(spec)) return `npm:${spec}`;
  return refuse(`${path} does not exist. Name a folder, a manifest, a tarball, an npm package or a git URL.`);
}

export async function fetchSource(host: Host, source: string): Promise<Fetched> {
  if (isAbsolute(source)) {
    const stats = statSync(source, { throwIfNoEntry: false });
    if (!stats) refuse(`${source} no longer exists. Install the plugin from where it is now.`);
    if (stats.isDirectory()) return { tree: folderTree(source), manifest: MANIFEST };
    if (!stats.isFile()) refuse(`${source} is neither a folder nor a regular file.`);
    if (JSON_FILE.test(source)) return { tree: folderTree(dirname(source)), manifest: basename(source) };
    return { tree: await tarballTree(source), manifest: MANIFEST };
  }
  makeFolder(host.project.home);
  const scratch = mkdtempSync(join(host.project.home, "fetch-"));
  try {
    await (source.startsWith("npm:")
      ? packFromNpm(host, source.slice(4), scratch)
      : packFromGit(host, source, scratch));
    const tarball = readdirSync(scratch).find((name) => TARBALL.test(name)) ?? refuse(`${source} gave no files.`);
    return { tree: await tarballTree(join(scratch, tarball)), manifest: MANIFEST };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function packFromNpm(host: Host, spec: string, scratch: string): Promise<void> {
  // The prefix keeps npm from reading the settings of a project above.
  await run(host, "npm", ["pack", spec, "--ignore-scripts", "--prefix", scratch, "--no-update-notifier"], scratch);
}

/** Nothing is checked out, so no hook or submodule comes into play. */
async function packFromGit(host: Host, source: string, scratch: string): Promise<void> {
  const [url = "", ref] = source.replace(/^git\+/, "").split("#");
  const git = (...args: string[]) =>
    run(host, "git", ["--git-dir", "repository", "-c", "core.hooksPath=/dev/null", ...args], scratch);
  await git("init", "--quiet", "--bare", "--template=");
  await git("fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, ref || "HEAD");
  await git("archive", "--prefix=plugin/", "--output=plugin.tar", "FETCH_HEAD");
}

/** With the person's own registry settings and git credentials, but no program that a sandbox could have written. */
async function run(host: Host, name: string, args: string[], cwd: string): Promise<void> {
  const program = sandboxOf(host).program(name) ?? refuse(`This source needs ${name}, which is not on PATH.`);
  const isSafe = (folder: string) => isAbsolute(folder) && !host.project.writable.some((top) => isInside(top, folder));
  const PATH = [dirname(process.execPath), ...(host.env.PATH ?? "").split(delimiter).filter(isSafe)].join(delimiter);
  const { execa } = await import("execa");
  const options = { cwd, env: { ...host.env, PATH }, extendEnv: false, timeout: FETCH_TIMEOUT_MS };
  const { failed, stderr, shortMessage } = await execa(program, args, { ...options, stdin: "ignore", reject: false });
  if (failed)
    throw new MwkError("failed", `${name} could not fetch the plugin:\n${stderr.slice(0, 2000) || shortMessage}`);
}
