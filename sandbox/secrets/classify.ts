// What a path is, by its name alone.
import { isInside } from "../paths.ts";

export type Kind = "secret" | "git" | "assistant" | "host-run";

const anyOf = (...names: string[]): RegExp => new RegExp(`^(?:${names.join("|")})$`);

const SECRET_FOLDER = anyOf(String.raw`\.(?:ssh|gnupg|aws|azure|kube|password-store|secrets|envs|env\.d)`);
const SECRET_FILE = anyOf(
  String.raw`\.env(?:rc)?(?:[^a-z].*)?|\.env(?:local|dev|prod).*|.+\.env|\.(?:dev\.vars|flaskenv)(?:\..*)?`,
  String.raw`.+\.(?:pem|key|p8|p12|pfx|pkcs12|ppk|jks|keystore|keytab|kdbx|ovpn|tfstate|tfvars)(?:\.(?:bak|backup|old|orig)|~)?`,
  String.raw`id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^.]*)?(?:\.(?:bak|old))?|ssh_host_\w+_key|secring\.gpg`,
  String.raw`[._]netrc|\.(?:npmrc|yarnrc\.yml|pypirc|pgpass|my\.cnf|htpasswd|git-credentials|dockercfg|s3cfg|boto)`,
  String.raw`\.(?:vault[-_](?:token|pass.*)|terraformrc|sentryclirc|secrets?)|kubeconfig|.+\.kubeconfig`,
  String.raw`\.?(?:credentials|secrets)\.(?:json|ya?ml|toml|ini|tfrc\.json)|application_default_credentials\.json`,
  String.raw`client_secret.*\.json|service[-_]?account(?:[-_]?key)?\.json|.*-adminsdk-.*\.json`,
);
/** Names that are secret only in a certain folder. */
const SECRET_PAIR = anyOf(
  String.raw`\.docker/config\.json|\.(?:cargo|gem)/credentials|\.m2/settings(?:-security)?\.xml|\.?composer/auth\.json`,
  String.raw`\.config/(?:gcloud|gh|hub|glab-cli|doctl|rclone|op|sops)`,
);
const TEMPLATE = /[._-](?:examples?|samples?|templates?|tmpl|tpl|dist|defaults?|schema)(?:[._-]|$)/;
const SOURCE = /\.(?:[cm]?[jt]sx?|py|rb|go|rs|md)$/;
const CA_BUNDLE = /^(?:cacerts?|ca-?bundle|ca-certificates|tls-ca-bundle|roots)\.pem$/;
/** `.env` is also a common name for a Python environment. */
const IN_VIRTUALENV = /^(?:bin|lib|lib64|include|scripts|share|etc|man|pyvenv\.cfg|\.gitignore|\.lock|cachedir\.tag)$/;

const ASSISTANT = anyOf(
  String.raw`\.(?:claude|cursor|codex|gemini|continue|windsurf|codeium|cline|roo|kilocode|opencode|specstory|qwen)`,
  String.raw`\.(?:amazonq|kiro|junie|augment|goose|pi|crush|copilot|trae|openhands|factory)`,
  String.raw`\.aider.*|\.claude\.json.*|\.(?:cursor|windsurf|cline|roo)rules|claude\.local\.md`,
);
/** In capitals only: `docs/gemini.md` is an ordinary page. */
const ASSISTANT_NOTES = /^(?:CLAUDE|GEMINI|QWEN)\.md$/;

const HOST_RUN = anyOf(
  String.raw`\.(?:mindweave|husky|githooks|lefthook|direnv|devcontainer|envrc|exrc|nvimrc|nvim\.lua|lazy\.lua|dir-locals\.el)`,
  String.raw`\.(?:mcp|devcontainer)\.json|opencode\.jsonc?|\.pre-commit-config\.ya?ml|.+\.code-workspace`,
  String.raw`\.?lefthook(?:-local)?\.(?:ya?ml|toml|json)|\.?mise(?:\.local)?\.toml`,
);
const HOST_RUN_PAIR = anyOf(
  String.raw`\.vscode/(?:tasks|settings|launch|mcp)\.json|\.zed/(?:tasks|settings|debug)\.json`,
  String.raw`\.idea/(?:workspace\.xml|watchertasks\.xml|startup\.xml|runconfigurations)`,
);

/** Changes with the rules, so that what was classified under older ones is not trusted. */
export const RULES = [SECRET_FOLDER, SECRET_FILE, SECRET_PAIR, TEMPLATE, SOURCE, CA_BUNDLE, IN_VIRTUALENV]
  .concat(ASSISTANT, ASSISTANT_NOTES, HOST_RUN, HOST_RUN_PAIR)
  .join();

const STRICTEST_FIRST: Kind[] = ["git", "secret", "assistant", "host-run"];

/** What one entry is, whatever holds it. Everything in a classified folder shares its kind. */
export function classifyName(parentName: string, entryName: string, isDirectory: boolean): Kind | undefined {
  const name = entryName.toLowerCase();
  const parent = parentName.toLowerCase();
  if (name === ".git") return "git";
  if (SECRET_FOLDER.test(name)) return "secret";
  if (!isDirectory && SECRET_FILE.test(name) && !TEMPLATE.test(name) && !SOURCE.test(name) && !CA_BUNDLE.test(name)) {
    return "secret";
  }
  if (parent === ".env" && !IN_VIRTUALENV.test(name) && !TEMPLATE.test(`.${name}`)) return "secret";
  const pair = parent[0] === "." || parent === "composer" ? `${parent}/${name}` : undefined;
  if (pair && SECRET_PAIR.test(pair)) return "secret";
  if (ASSISTANT.test(name) || ASSISTANT_NOTES.test(entryName)) return "assistant";
  // An editor follows a link that stands in for its folder.
  if (!isDirectory && /^\.(?:vscode|zed|idea)$/.test(name)) return "host-run";
  return HOST_RUN.test(name) || (pair && HOST_RUN_PAIR.test(pair)) ? "host-run" : undefined;
}

function segments(path: string, root?: string): string[] {
  const below = root !== undefined && isInside(root, path) ? path.slice(root.length) : path;
  // Assistants keep whole checkouts in their own folders.
  return below.replace(/[\\/]\.(?:claude|codex|cursor)[\\/]worktrees(?=[\\/])/, "").split(/[\\/]+/);
}

/** The strictest kind along an absolute, normalised path. The folders above `root`, if given, do not count. */
export function classify(path: string, root?: string): Kind | undefined {
  const names = segments(path, root);
  const kinds = names.map((name, at) => classifyName(names[at - 1] ?? "", name, at < names.length - 1));
  return STRICTEST_FIRST.find((kind) => kinds.includes(kind));
}

/** Whether a change to it could run code on the host. That also holds for `.envrc` and for assistants' settings. */
export function runsOnHost(path: string, root?: string): boolean {
  return segments(path.toLowerCase(), root?.toLowerCase()).some(
    (name, at, names) =>
      HOST_RUN.test(name) ||
      HOST_RUN_PAIR.test(`${names[at - 1]}/${name}`) ||
      (ASSISTANT.test(name) && !/(?:\.md|rules|history)$/.test(name)),
  );
}

const MAY_HOLD_TOKEN = /(?:^|[\\/])\.(?:npmrc|yarnrc\.yml)$/i;
/** A token's setting with a value other than a variable's name, or a URL with a password. */
const TOKEN_SETTING =
  /(?:_auth|auth(?:token|ident)|password|key)["']?[ \t]*[=:][ \t]*["']?(?!\$\{)[^\s"']|:\/\/[^\s/]+@/i;

/** For a path classified as secret: false if its content shows otherwise, as in a certificate or a plain `.npmrc`. */
export function holdsSecret(path: string, bytes: Uint8Array): boolean {
  const isPem = /\.(?:pem|key)$/i.test(path);
  if (!isPem && !MAY_HOLD_TOKEN.test(path)) return true;
  const text = new TextDecoder().decode(bytes);
  if (!isPem) return text.includes("\0") || TOKEN_SETTING.test(text);
  return !text.includes("-----BEGIN ") || /-----BEGIN (?!(?:\w+ )?(?:CERTIFICATE|PUBLIC KEY))/.test(text);
}
