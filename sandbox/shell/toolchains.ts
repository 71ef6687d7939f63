// The folders outside /usr that the programs on PATH need.
import { type Dirent, existsSync, readdirSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { isInside } from "../paths.ts";
import { classify, classifyName } from "../secrets/classify.ts";
import type { Environment } from "./environment.ts";

/** Version managers: the usual folder below the home folder, and the variable that names it. */
const MANAGERS: [folder: string, variable?: string][] = [
  [".nvm", "NVM_DIR"],
  [".pyenv", "PYENV_ROOT"],
  [".rbenv", "RBENV_ROOT"],
  [".nodenv", "NODENV_ROOT"],
  [".goenv", "GOENV_ROOT"],
  [".asdf", "ASDF_DATA_DIR"],
  [".volta", "VOLTA_HOME"],
  [".sdkman", "SDKMAN_DIR"],
  [".opam", "OPAMROOT"],
  [".local/share/mise", "MISE_DATA_DIR"],
  [".local/share/pnpm"],
  [".bun"],
  [".ghcup"],
  [".rvm"],
  ["/home/linuxbrew/.linuxbrew"],
];
/** One of these shows that the folder above `bin` is an installation, and nothing else. */
const INSTALLATION = ["conda-meta", "pyvenv.cfg", "pkg/tool", "jmods", "lib/modules", "include/node", "lib/rustlib"];
/** What programs in any other `bin` may need beside it. */
const BESIDE_BIN = ["lib", "lib64", "libexec", "include", "boot"];
const CREDENTIALS = /^(?:npmrc|\.condarc|pip\.conf|credentials)$/;

export interface Toolchains {
  path: string[];
  /** Real paths, to mount read-only. */
  folders: string[];
  /** Credential files in those. */
  hidden: string[];
  env: Record<string, string>;
}

export function realPath(path: string): string | undefined {
  return existsSync(path) ? realpathSync.native(path) : undefined;
}

function entriesOf(folder: string): Dirent[] {
  try {
    return existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
  } catch {
    return [];
  }
}

export function findToolchains(env: Environment, home: string, writable: readonly string[]): Toolchains {
  const isWritable = (path: string) => writable.some((folder) => isInside(folder, path));
  const isSystem = (path: string) =>
    /^\/(?:usr|s?bin|lib\w*|nix\/store|gnu\/store|etc\/alternatives)(?:\/|$)/.test(path);
  const holdsTooMuch = (path: string) =>
    [home, join(home, ".local/share"), join(home, ".config"), "/tmp", "/var/lib", ...writable].some((kept) =>
      isInside(path, kept),
    ) || /^\/(?:etc$|run|proc|sys|dev)/.test(path);
  const folders = new Set<string>();
  const variables: Record<string, string> = {};
  const add = (given: string, variable?: string) => {
    const path = isWritable(given) ? undefined : realPath(given);
    if (!path || isWritable(path) || holdsTooMuch(path) || classify(path) === "secret") return;
    if (!isSystem(path)) folders.add(path);
    if (variable) variables[variable] = path;
  };
  const managers = MANAGERS.flatMap(([folder, variable]) => {
    const root = realPath((variable && env[variable]) || resolve(home, folder));
    return root ? [{ root, variable }] : [];
  });
  /** Whether all that `folder`'s programs need was added. */
  const addInstallation = (folder: string): boolean => {
    const manager = managers.find(({ root }) => isInside(root, folder));
    const npmPackage = /^.*?\/node_modules(?=\/)/.exec(folder)?.[0];
    const prefix = dirname(folder);
    if (manager) add(manager.root, manager.variable);
    else if (npmPackage) add(npmPackage);
    else if (!holdsTooMuch(prefix) && INSTALLATION.some((mark) => existsSync(join(prefix, mark)))) add(prefix);
    else return false;
    return true;
  };

  const given = (env.PATH ?? "/usr/local/bin:/usr/bin:/bin").split(":").filter(isAbsolute);
  // A link in the project is never followed: a command could have pointed it anywhere.
  const path = [...new Set(given.flatMap((entry) => (isWritable(entry) ? entry : (realPath(entry) ?? []))))];
  for (const folder of path.filter((entry) => !isWritable(entry))) {
    if (isSystem(folder) ? folder !== "/usr/local/bin" : addInstallation(folder)) continue;
    add(folder);
    const prefix = dirname(folder);
    if (basename(folder) === "bin" && prefix !== home) for (const name of BESIDE_BIN) add(join(prefix, name));
    for (const entry of entriesOf(folder)) {
      const target = entry.isSymbolicLink() ? linkTarget(join(folder, entry.name), isWritable) : undefined;
      if (target && !isSystem(target) && !isInside(folder, target) && !addInstallation(dirname(target))) add(target);
    }
  }
  if (path.some((folder) => existsSync(join(folder, "rustup"))))
    add(env.RUSTUP_HOME ?? join(home, ".rustup"), "RUSTUP_HOME");
  for (const name of ["JAVA_HOME", "GOROOT", "DOTNET_ROOT"]) if (env[name]) add(env[name], name);
  // A virtual environment links to the first, and browser tests need the second.
  add(join(home, ".local/share/uv/python"));
  add(env.PLAYWRIGHT_BROWSERS_PATH ?? join(home, ".cache/ms-playwright"), "PLAYWRIGHT_BROWSERS_PATH");
  if (folders.has(join(home, ".local/lib"))) variables.PYTHONUSERBASE = join(home, ".local");

  const tops = [...folders].filter((folder) => ![...folders].some((top) => top !== folder && isInside(top, folder)));
  const searched = [...tops, ...path.filter((folder) => tops.some((top) => isInside(top, folder))), "/usr/local/bin"];
  const places = new Set(searched.flatMap((folder) => [folder, join(folder, "etc"), join(folder, "../etc")]));
  const hidden = [...places]
    .filter((folder) => isSystem(folder) || tops.some((top) => isInside(top, folder)))
    .flatMap(credentialsIn);
  return { path, folders: tops, hidden, env: variables };
}

/** At its top level only: the test keys deep in a toolchain are public. */
export const credentialsIn = (folder: string): string[] =>
  entriesOf(folder)
    .filter(isCredential)
    .map(({ name }) => join(folder, name));

const isCredential = (entry: Dirent) =>
  !entry.isSymbolicLink() &&
  (CREDENTIALS.test(entry.name) || classifyName("", entry.name, entry.isDirectory()) === "secret");

/** Where a link leads, unless it passes through a folder that a command can write. */
function linkTarget(link: string, isWritable: (path: string) => boolean): string | undefined {
  return isWritable(resolve(dirname(link), readlinkSync(link))) ? undefined : realPath(link);
}
