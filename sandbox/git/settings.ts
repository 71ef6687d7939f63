// Which git settings cross the sandbox's wall, in each direction. Every list allows; none forbids.
import { type Config, pickSettings } from "./config.ts";

const anyOf = (...patterns: string[]) => new RegExp(`^(?:${patterns.join("|")})$`);

/** These name no program and no file, and hold no secret. */
const PLAIN = anyOf(
  "(user|author|committer)\\.(name|email)",
  "core\\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|precomposeunicode)",
  "core\\.(autocrlf|eol|safecrlf|quotepath|whitespace|abbrev|commentchar|sparsecheckout|sparsecheckoutcone)",
  "extensions\\.(objectformat|refstorage|partialclone|relativeworktrees)",
  "init\\.defaultbranch",
  "branch\\.(sort|autosetupmerge|autosetuprebase|.+\\.(merge|rebase|description))",
  "remote\\..+\\.(fetch|push|tagopt|prune|promisor|partialclonefilter)",
  "submodule\\.(active|recurse|.+\\.(active|branch|ignore))",
  "pull\\.(rebase|ff)",
  "push\\.(default|autosetupremote|followtags)",
  "fetch\\.(prune|prunetags)",
  "merge\\.(ff|conflictstyle|log|autostash|renames)",
  "rebase\\.(autostash|autosquash|updaterefs)",
  "diff\\.(algorithm|renames|renamelimit|context)",
  "status\\.showuntrackedfiles",
  "(commit|tag)\\.gpgsign",
  "commit\\.cleanup",
  "tag\\.sort",
  "(advice|i18n)\\.[a-z]+",
);
const ADDRESS = anyOf("remote\\..+\\.(url|pushurl)", "submodule\\..+\\.url");
const REMOTE_CHOICE = anyOf("branch\\..+\\.(remote|pushremote)", "remote\\.pushdefault");
/** Programs that decide what a commit holds. They run in the sandbox, where leaving them out would spoil commits. */
const FOR_THE_SANDBOX = anyOf(
  "core\\.(hookspath|worktree)",
  "filter\\..+\\.(clean|smudge|process|required)",
  "merge\\..+\\.(name|driver)",
);

/** An ssh user name is no secret, but over HTTP a token often stands in its place. */
export const withoutCredentials = (url: string): string =>
  url
    .replace(/^((?:\w+::)?(?:ht|f)tps?:\/\/)(?:[^/]*@)?([^?#]*).*$/is, "$1$2")
    .replace(/^([\w+.:-]+:\/\/[^/:@]*):[^/]*@/, "$1@");

export const isNetworkUrl = (url: string): boolean =>
  /^(?:(?:https?|ssh|git):\/\/(?:\w[\w.%-]*@)?[\w[]|\w[\w.-]*@\w[\w.-]*:(?!:))[^\s\p{C}]*$/u.test(url);

/** What the sandbox gets of the person's settings. */
export function outward(config: Config): Config {
  const carried: Config = new Map();
  for (const [key, values] of config) {
    if (ADDRESS.test(key) || REMOTE_CHOICE.test(key)) carried.set(key, values.map(withoutCredentials));
    else if (PLAIN.test(key) || FOR_THE_SANDBOX.test(key)) carried.set(key, values);
    else if (key.startsWith("alias.") && values.every((value) => !/^\s*!|[=@]\S{20}/.test(value))) {
      carried.set(key, values);
    }
  }
  return carried;
}

/** Git takes a name that is no remote for a path, where a sandbox could have put a repository with hooks. */
const namesRemotes = (config: Config, values: string[]): boolean =>
  values.every((name) => name === "." || config.has(`remote.${name}.url`));

/** Whether a change to this key in a sandbox reaches the person's repository, whose config is `ours`. */
export function comesBack(ours: Config, key: string, values: string[] = []): boolean {
  if (!/^(branch\..+\.[a-z]+|submodule\..+\.active)$/.test(key)) return false;
  return PLAIN.test(key) || (REMOTE_CHOICE.test(key) && namesRemotes(ours, values));
}

/** What may stay in the config of a repository that a sandbox made. Its local remotes must be among `guarded`. */
export function harmless(config: Config, guarded: readonly string[]): Config {
  const isSafe = (url: string) =>
    isNetworkUrl(withoutCredentials(url)) || guarded.includes(url.replace(/(\/\.git|\/\.)?\/?$/, "/.git"));
  const addresses = pickSettings(config, (key, values) => ADDRESS.test(key) && values.every(isSafe));
  return pickSettings(
    config,
    (key, values) =>
      addresses.has(key) || PLAIN.test(key) || (REMOTE_CHOICE.test(key) && namesRemotes(addresses, values)),
  );
}
