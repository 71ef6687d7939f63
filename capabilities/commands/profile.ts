// From the project, the machine and the masks to one sandbox's profile.
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { userInfo } from "node:os";
import { join, resolve } from "node:path";
import { type Mount, type Profile, systemMounts } from "../../sandbox/bubblewrap/argv.ts";
import { makeFolder } from "../../sandbox/disk.ts";
import { isInside } from "../../sandbox/paths.ts";
import { banMatcher } from "../../sandbox/secrets/bans.ts";
import { classify } from "../../sandbox/secrets/classify.ts";
import { keptVariables, NO_CALLING_HOME, packageSettings, UNATTENDED } from "../../sandbox/shell/environment.ts";
import { credentialsIn, findToolchains, realPath } from "../../sandbox/shell/toolchains.ts";
import { look } from "../../sandbox/workspace/entries.ts";
import type { GitView } from "../git/mirror.ts";
import type { Host, Session } from "../host.ts";
import type { Entrance } from "../network/sandboxed.ts";
import { workspaceOf } from "../workspace.ts";
import { type Covers, foldersAbove, masksOf } from "./masks.ts";

/** Not the real home folder's path: toolchains are mounted there, and a mount point must not lie where commands write. */
export const SANDBOX_HOME = "/home/sandbox";

/** What tools read in /etc beyond what every program needs. None of it holds credentials. */
const TOOL_SETTINGS =
  /^(?:fonts|chromium(?:\.d)?|java(?:-.*)?|python3.*|perl|php|R|mono|texmf|ImageMagick.*|terminfo|mime\.types|magic|protocols|services|timezone|locale\.alias|shells|debian_version|lsb-release|gai\.conf|host\.conf|ld\.so\.conf(?:\.d)?)$/;
const TOOL_FOLDERS = ["/etc/maven/m2.conf", "/etc/maven/logging", "/opt/google/chrome", "/sys/devices/system/cpu"];

export interface Recipe {
  project: "none" | "read" | "write";
  /** Folders of the host. Without one, the sandbox's is in memory. */
  home?: string;
  tmp?: string;
  /** Absent when the project is not mounted. */
  protection?: { covers: Covers; git: GitView };
  entrance?: Entrance;
  /** More to mount read-only. */
  read?: string[];
  /** Whether the variables and folders that the person added for the shell apply. */
  isShell: boolean;
  env?: Record<string, string>;
}

function surveyMachine({ env, project }: Host) {
  const toolchains = findToolchains(env, project.userHome, [...project.writable, project.home]);
  const settings = packageSettings(env, project.userHome);
  const inEtc = readdirSync("/etc").filter((name) => TOOL_SETTINGS.test(name));
  const system = [...inEtc.map((name) => `/etc/${name}`), ...TOOL_FOLDERS].filter(existsSync);
  return {
    toolchains,
    settings,
    system: [...systemMounts(), ...system.map((path): Mount => ({ kind: "read", path }))],
  };
}

/** Java and OpenSSH take the home folder from here, and a directory service's users are not in the real file. */
function passwd(): string {
  const { uid, gid, username } = userInfoOrGuess();
  return `${username}:x:${uid}:${gid}::${SANDBOX_HOME}:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n`;
}

function userInfoOrGuess() {
  try {
    return userInfo();
  } catch {
    return { uid: process.getuid?.(), gid: process.getgid?.(), username: "user" };
  }
}

/** Toolchains, certificates and whatever else lies outside the project, less what must stay hidden in those. */
function outsideMounts(session: Session, recipe: Recipe, system: Mount[]): Mount[] {
  const { host } = session;
  const { project } = host;
  const masks = masksOf(session);
  const { toolchains, settings } = host.resources.use(surveyMachine);
  const fromHome = (path: string) => resolve(project.root, path.replace(/^~(?=\/|$)/, project.userHome));
  const chosen = (recipe.isShell ? (host.settings.user.sandbox?.read ?? []) : []).map(fromHome);
  const isPlain = (path: string) =>
    ![...project.writable, project.home].some((folder) => isInside(folder, path)) && !isInside(path, project.userHome);
  const mounted = [...system.map(({ path }) => path), ...toolchains.folders];
  const isMounted = (path: string) => mounted.some((folder) => isInside(folder, path));
  const extras = [...settings.certificates, ...chosen, ...(recipe.read ?? [])].flatMap((path) => {
    const source = isPlain(path) && !isMounted(path) ? realPath(path) : undefined;
    const isSecret = source && classify(source) === "secret" && !settings.certificates.includes(path);
    return source && isPlain(source) && !isSecret ? [{ path, source }] : [];
  });
  const patterns = session.policy().bans.flatMap(({ kind, value }) => (kind === "path" ? value : []));
  const isBanned = banMatcher(project.root, patterns);
  const shown = [...toolchains.folders.map((path) => ({ path, source: path })), ...extras].filter(
    ({ source }) => !isBanned(source),
  );
  const secrets = [
    ...toolchains.hidden,
    ...[...chosen, ...(recipe.read ?? [])].flatMap((folder) => credentialsIn(realPath(folder) ?? folder)),
    ...[project.home, ...patterns.map(fromHome)].flatMap((path) => realPath(path) ?? []),
  ].filter((path) => !project.writable.some((folder) => isInside(folder, path)));
  const hidden = secrets.flatMap((secret) =>
    [...shown, { path: "/usr", source: "/usr" }]
      .filter(({ source }) => isInside(source, secret) && existsSync(secret))
      .map(({ path, source }) => masks.hide(path + secret.slice(source.length), statSync(secret).isDirectory())),
  );
  return [
    ...shown.map((place): Mount => ({ kind: "read", ...place })),
    ...hidden,
    ...Object.entries({ ...settings.files, "/etc/passwd": passwd() }).map(([path, text]) => masks.show(path, text)),
  ];
}

/**
 * Mounts below /tmp get a read-only folder of their own in it. bubblewrap follows links as it makes mount points, so
 * whatever an earlier sandbox left at that name is cleared first.
 */
function footholds(mounts: Mount[], tmp: string | undefined): Mount[] {
  const names = new Set(mounts.flatMap(({ path }) => /^\/tmp\/([^/]+)/.exec(path)?.[1] ?? []));
  return [...names].map((name) => {
    if (tmp && look(join(tmp, name))?.isDirectory() === false) rmSync(join(tmp, name));
    return { kind: "empty", path: `/tmp/${name}` };
  });
}

export function buildProfile(session: Session, recipe: Recipe): Profile {
  const { host } = session;
  const { toolchains, settings, system } = host.resources.use(surveyMachine);
  const { protection, entrance } = recipe;
  const roots = recipe.project === "none" ? [] : workspaceOf(host).roots;
  const access = (writable: boolean) => (writable && recipe.project === "write" ? "write" : "read");
  const own = (path: string, source: string | undefined): Mount => {
    if (source) makeFolder(source);
    return source ? { kind: "write", path, source } : { kind: "tmpfs", path };
  };
  const closed = protection?.covers.mounts.filter(({ kind }) => kind === "empty") ?? [];
  const isOpen = (path: string) => !closed.some((folder) => isInside(folder.path, path));
  const gitMounts = (protection?.git.mounts ?? []).filter(({ target }) => isOpen(target));
  const mounts: Mount[] = [
    ...system,
    ...outsideMounts(session, recipe, system),
    ...roots.map((path): Mount => ({ kind: access(true), path })),
    ...gitMounts.map(
      ({ source, target, writable }): Mount => ({ kind: access(writable && recipe.isShell), path: target, source }),
    ),
    ...(protection?.covers.mounts ?? []),
    ...Object.entries(entrance?.files ?? {}).map(([path, source]): Mount => ({ kind: "read", path, source })),
  ];
  const { cwd } = host.project;
  const isInProject = roots.some((root) => isInside(root, cwd));
  const gitPins = (protection?.git.pinned ?? []).filter(isOpen);
  return {
    mounts: [own(SANDBOX_HOME, recipe.home), own("/tmp", recipe.tmp), ...footholds(mounts, recipe.tmp), ...mounts],
    pinned: [...new Set([...(protection?.covers.pinned ?? []), ...gitPins, ...foldersAbove(gitPins, roots)])],
    cwd: isInProject ? cwd : SANDBOX_HOME,
    network: entrance ? { enter: entrance.prefix } : "none",
    env: {
      ...UNATTENDED,
      ...NO_CALLING_HOME,
      ...settings.env,
      ...keptVariables(host.env, recipe.isShell ? host.settings.user.sandbox?.env : []),
      ...toolchains.env,
      ...protection?.git.env,
      PATH: [...new Set([...toolchains.path, "/usr/bin", "/bin", ...(protection ? [protection.git.bin] : [])])].join(
        ":",
      ),
      HOME: SANDBOX_HOME,
      SHELL: "/bin/bash",
      ...recipe.env,
      ...entrance?.env,
      MWK_SESSION: session.id,
    },
  };
}
