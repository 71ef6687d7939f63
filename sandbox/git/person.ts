// The settings of the person's own git.
import { readlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { addSetting, type Config, isOn, parseConfig, setting } from "./config.ts";
import { Folder, peek, Watch } from "./folder.ts";
import { type Checkout, real } from "./repository.ts";

export interface Person {
  home: string;
  env: Readonly<Record<string, string | undefined>>;
  /** The output of `git config --list --show-origin -z`, in this repository or outside any. */
  listConfig(checkout?: Checkout): Promise<string>;
}

export interface Settings {
  config: Config;
  /** Every file that git reads them from, or would if it existed. */
  files: string[];
  watch: Watch;
}

const isInclude = (key: string): boolean => /^include(if\..*)?\.path$/.test(key);

export const expand = (person: Person, from: string, path: string): string =>
  resolve(from, path.replace(/^~(?=\/|$)/, person.home));

const configHome = ({ env, home }: Person): string => join(env.XDG_CONFIG_HOME || join(home, ".config"), "git");

export const readFile = (path: string): string | undefined => new Folder(dirname(path)).text(basename(path), "utf8");

export async function loadSettings(person: Person, checkout?: Checkout): Promise<Settings> {
  const { env, home } = person;
  const files: string[] = [];
  const usual = [
    ...(env.GIT_CONFIG_NOSYSTEM ? [] : [env.GIT_CONFIG_SYSTEM ?? "/etc/gitconfig"]),
    ...(env.GIT_CONFIG_GLOBAL
      ? [env.GIT_CONFIG_GLOBAL]
      : [join(configHome(person), "config"), join(home, ".gitconfig")]),
    ...(checkout ? [join(checkout.commonDir, "config"), join(checkout.gitDir, "config.worktree")] : []),
  ];
  const watch = new Watch();
  const config: Config = new Map();
  const follow = (file: string) => {
    for (const path of new Set([file, peek(file) ? (real(file) ?? file) : file])) {
      watch.add(path);
      files.push(path);
    }
  };
  let isPlain = true;
  for (const file of usual) {
    if (file.endsWith("/config.worktree") && !isOn(config, "extensions.worktreeconfig")) continue;
    follow(file);
    try {
      for (const [key, values] of parseConfig(readFile(file)))
        for (const value of values) addSetting(config, key, value);
    } catch {
      isPlain = false;
    }
  }
  if (isPlain && ![...config.keys()].some(isInclude)) return { config, files, watch };

  // Only git knows which of its conditions for an include hold, and what to say of a file that is not valid.
  config.clear();
  for (const [, file = "", key = "", value = "true"] of (await person.listConfig(checkout)).matchAll(
    /file:([^\0]*)\0([^\n\0]*)(?:\n([^\0]*))?\0/g,
  )) {
    addSetting(config, key, value);
    if (isInclude(key)) follow(expand(person, dirname(file), value));
  }
  return { config, files, watch };
}

export const hooksFolder = (person: Person, config: Config, { workTree, commonDir }: Checkout): string =>
  expand(person, workTree, setting(config, "core.hookspath") ?? join(commonDir, "hooks"));

export const excludesFile = (person: Person, config: Config, workTree: string): string =>
  expand(person, workTree, setting(config, "core.excludesfile") ?? join(configHome(person), "ignore"));

/** The hooks that git would run, with the target of each that is a link. */
export function hooksIn(folder: string): { name: string; target?: string }[] {
  const entries = new Folder(folder)
    .list(".")
    .filter((entry) => !entry.name.endsWith(".sample") && !entry.isDirectory());
  return entries.map((entry) => ({
    name: entry.name,
    target: entry.isSymbolicLink()
      ? resolve(real(folder) ?? folder, readlinkSync(join(folder, entry.name)))
      : undefined,
  }));
}

const NAMES_A_PROGRAM =
  /^(core\.(fsmonitor|sshcommand|editor|pager|askpass)|sequence\.editor|diff\.external|.*\.(clean|smudge|process|textconv|command|driver|helper|program))$/;

/** The paths that the person's git runs or obeys: a sandbox that could write one would run code outside. */
export function obeyedPaths(person: Person, { config, files }: Settings, checkout: Checkout): string[] {
  const hooks = hooksFolder(person, config, checkout);
  const commands = [...config].flatMap(([key, values]) => (NAMES_A_PROGRAM.test(key) ? values : []));
  const scripts = commands.flatMap((command) => command.split(/[\s!"';|&]+/)).filter((word) => /[./]\w/.test(word));
  const existing = scripts
    .map((word) => expand(person, checkout.workTree, word))
    .filter((path) => peek(path)?.isFile());
  // A push to a bare repository runs its hooks.
  const urls = [...config].flatMap(([key, values]) => (/^remote\..+\.(push)?url$/.test(key) ? values : []));
  const bare = urls
    .map((url) => expand(person, checkout.workTree, url.replace("file://", "")))
    .filter((path) => peek(join(path, "HEAD")));
  return [
    ...files,
    ...bare,
    hooks,
    real(hooks) ?? hooks,
    ...hooksIn(hooks).flatMap(({ target }) => target ?? []),
    ...existing,
  ];
}
