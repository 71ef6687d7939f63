// Who may read and write where. Pure.
import { dirname, join, relative, sep } from "node:path";
import picomatch from "picomatch";
import { isInside } from "../../sandbox/paths.ts";
import { bannedBy } from "../../sandbox/secrets/bans.ts";
import type { Kind } from "../../sandbox/secrets/classify.ts";
import type { Scope } from "../contract.ts";
import type { Project } from "../host.ts";
import { ask, deny, type Policy, type Verdict } from "../operation.ts";

export interface Place {
  /** The real path. */
  path: string;
  /** The path that was asked for, if it led through a link. */
  named?: string;
  type: "file" | "folder" | "missing" | "other";
  kinds: Kind[];
  /** It lies in a folder that the person's config lets the sandbox read. */
  shared?: boolean;
}

export interface Change extends Place {
  /** Hashes of the content. */
  before?: string;
  after: string;
  /** How many hard links the file has, if several. */
  names?: number;
}

const LIVE_SYSTEM = ["/proc", "/sys", "/dev"];

/** Installed code, which holds nothing of the person's and which the sandbox shows too. */
const SYSTEM_CODE = [
  ...["/usr", "/usr/local", "/opt/homebrew"].flatMap((prefix) =>
    ["include", "lib", "lib64", "share", "go", "Cellar"].map((folder) => `${prefix}/${folder}`),
  ),
  "/Library/Developer",
];
const TOOLCHAIN_CODE = [".rustup/toolchains", ".cargo/registry/src", "go/pkg/mod", ".nvm/versions", ".pyenv/versions"];

const isInstalledCode = (path: string, { userHome }: Project) =>
  SYSTEM_CODE.some((folder) => isInside(folder, path)) ||
  TOOLCHAIN_CODE.some((folder) => isInside(join(userHome, folder), path));

const isWritable = (path: string, { writable }: Project) => writable.some((folder) => isInside(folder, path));

export const shownPath = (path: string, { cwd }: Project): string =>
  isInside(cwd, path) ? relative(cwd, path) || "." : path;

/** The shell's /tmp is its own, which surprises whoever looks for a command's output there. */
export const tmpHint = (path: string, project: Project): string =>
  isInside("/tmp", path) && !isWritable(path, project)
    ? " The sandboxed shell has a /tmp of its own: use the shell for files there."
    : "";

/** What no approval opens. */
function refusals({ path, named, type, kinds }: Place, { project, bans }: Policy): Verdict[] {
  const shown = shownPath(path, project);
  const patterns = bans.filter((ban) => ban.kind === "path").map((ban) => ban.value);
  const ban = bannedBy(project.root, patterns, path) ?? (named && bannedBy(project.root, patterns, named));
  if (ban) return [deny("forbidden-path", `${shown} is forbidden by the rule "${ban}". Only the person can lift it.`)];
  if (isInside(project.home.toLowerCase(), path.toLowerCase()))
    return [deny("mwk-home", `${shown} is in mwk's own folder, which no tool may use.`)];
  if (kinds.includes("secret"))
    return [deny("secret", `${shown} is a secret file. Ask the person to check or change it.`)];
  if (kinds.includes("git"))
    return [deny("git-files", `${shown} is one of git's own files. Use git commands in the shell.`)];
  if (type === "other" || (!isWritable(path, project) && LIVE_SYSTEM.some((folder) => isInside(folder, path))))
    return [deny("not-a-file", `${shown} is not a regular file or folder.`)];
  return [];
}

export function readRules(place: Place, policy: Policy): Verdict[] {
  const { path, type, kinds, shared } = place;
  const { project } = policy;
  const verdicts = refusals(place, policy);
  // Nobody is asked about what is not there.
  if (verdicts.length || type === "missing") return verdicts;
  if (kinds.includes("assistant"))
    verdicts.push(
      ask("assistant-data", `${shownPath(path, project)} was stored by another assistant.`, {
        standing: `assistant-data:${path}`,
      }),
    );
  if (!shared && !isWritable(path, project) && !isInstalledCode(path, project))
    verdicts.push(
      ask("outside-project", `${path} is outside the project; --add-dir adds a folder.${tmpHint(path, project)}`, {
        standing: type === "folder" ? `search:${path}` : `read:${dirname(path)}`,
      }),
    );
  return verdicts;
}

export function writeRules(change: Change, policy: Policy): Verdict[] {
  const { path, kinds, names } = change;
  const { project } = policy;
  const shown = shownPath(path, project);
  const verdicts = refusals(change, policy);
  if (verdicts.length) return verdicts;
  if (kinds.includes("assistant")) verdicts.push(ask("assistant-data", `${shown} belongs to another assistant.`));
  if (kinds.includes("host-run"))
    verdicts.push(ask("host-run", `${shown} can make this machine run code outside the sandbox.`));
  if (!isWritable(path, project))
    verdicts.push(
      ask("outside-project", `${path} is outside the project; --add-dir adds a folder.${tmpHint(path, project)}`),
    );
  if (names)
    verdicts.push(
      ask(
        "hard-link",
        `${shown} has ${names} hard-linked names. Only this one changes: the rest keep the old content.`,
      ),
    );
  return verdicts;
}

/** Whether a real path lies in a scope. A pattern without wildcards covers all below it. */
export function scopeTest({ paths }: Scope, { root }: Project): (path: string) => boolean {
  if (!paths) return () => true;
  const patterns = paths
    .map((pattern) => pattern.replace(/^\.(\/|$)|\/$/g, "") || "**")
    .flatMap((pattern) => (picomatch.scan(pattern).isGlob ? [pattern] : [pattern, `${pattern}/**`]));
  const matches = picomatch(patterns, { dot: true, nonegate: true });
  return (path) => isInside(root, path) && matches(relative(root, path).replaceAll(sep, "/"));
}

export const withinPaths = ({ path }: Place, scope: Scope, { project }: Policy): boolean =>
  scopeTest(scope, project)(path);
