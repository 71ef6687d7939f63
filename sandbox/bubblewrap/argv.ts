import { lstatSync, readlinkSync } from "node:fs";
import { isInside } from "../paths.ts";

export type Mount =
  /** A host path, which is `path` itself unless `source` names another. An `optional` one may be absent. */
  | { kind: "read" | "write"; path: string; source?: string; optional?: boolean }
  /** An empty folder in memory, gone with the sandbox. */
  | { kind: "tmpfs"; path: string }
  /** A read-only folder that holds only the mounts below it. */
  | { kind: "empty"; path: string }
  | { kind: "link"; path: string; target: string };

/** All that a sandboxed program can reach, besides a private /proc and /dev. */
export interface Profile {
  /** A deeper path covers a shallower one, whatever their order. At the same path, the later one wins. */
  mounts: Mount[];
  /** Folders inside `write` mounts that cannot be renamed or removed. */
  pinned?: string[];
  env: Record<string, string>;
  cwd: string;
  /** `enter` is a command that joins a network namespace and then runs the rest of its arguments. */
  network: "none" | "host" | { enter: string[] };
  /** The program is process 1: nothing inside can signal it, and it must reap orphans. */
  init?: boolean;
}

const depth = (path: string) => path.split("/").length;

/** In the order that they must be made. */
export function effectiveMounts(mounts: readonly Mount[]): Mount[] {
  const byPath = new Map(mounts.map((mount) => [mount.path, mount]));
  return [...byPath.values()].sort((a, b) => depth(a.path) - depth(b.path));
}

function mountArgs(mount: Mount): string[] {
  if (mount.kind === "tmpfs" || mount.kind === "empty") return ["--tmpfs", mount.path];
  if (mount.kind === "link") return ["--symlink", mount.target, mount.path];
  const flag = `${mount.kind === "read" ? "--ro-bind" : "--bind"}${mount.optional ? "-try" : ""}`;
  return [flag, mount.source ?? mount.path, mount.path];
}

/**
 * Linux refuses to rename a mount point, even a covered one. So the pins are mounted and then covered by their folder
 * again: left on top, they would make every move between two folders a move between devices.
 */
function pinArgs(mount: Mount, pinned: readonly string[]): string[] {
  if (mount.kind !== "write" || mount.source) return [];
  const pins = pinned.filter((path) => path !== mount.path && isInside(mount.path, path));
  if (pins.length === 0) return [];
  return [...pins.sort((a, b) => depth(b) - depth(a)).flatMap((path) => ["--tmpfs", path]), ...mountArgs(mount)];
}

export function bubblewrapArgs(profile: Profile): string[] {
  const mounts = effectiveMounts(profile.mounts);
  return [
    ...["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
    ...(profile.network === "none" ? ["--unshare-net"] : []),
    // Started by root, bubblewrap would keep every capability. A new session has no terminal to type into.
    ...["--cap-drop", "ALL", "--new-session", "--die-with-parent"],
    ...(profile.init ? ["--as-pid-1"] : []),
    ...["--proc", "/proc", "--dev", "/dev"],
    ...mounts.flatMap((mount) => [...mountArgs(mount), ...pinArgs(mount, profile.pinned ?? [])]),
    // Last, since mount points are made in them. A write outside the mounts then fails instead of vanishing.
    ...mounts.flatMap((mount) => (mount.kind === "empty" ? ["--remount-ro", mount.path] : [])),
    ...["--remount-ro", "/"],
    // Root may write the kernel's settings without any capability.
    ...["--remount-ro", "/proc"],
    ...["--chdir", profile.cwd],
    ...Object.entries(profile.env).flatMap(([name, value]) => ["--setenv", name, value]),
  ];
}

const PROGRAM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"];

/** Never all of /etc: root reads its 0600 files even without capabilities. */
const SETTINGS = [
  ...["alternatives", "ld.so.cache", "passwd", "group", "nsswitch.conf", "hosts", "localtime", "os-release"],
  ...["ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"],
  ...["pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf"],
];

/** What any program needs in order to start, all read-only. */
export function systemMounts(): Mount[] {
  const programs = PROGRAM_FOLDERS.flatMap((path): Mount[] => {
    const found = lstatSync(path, { throwIfNoEntry: false });
    if (!found) return [];
    return [found.isSymbolicLink() ? { kind: "link", path, target: readlinkSync(path) } : { kind: "read", path }];
  });
  return [...programs, ...SETTINGS.map((name): Mount => ({ kind: "read", path: `/etc/${name}`, optional: true }))];
}
