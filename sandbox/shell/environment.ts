// What carries over from the person's environment and package settings: an allow-list, without tokens.
import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { readRegular } from "../workspace/entries.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

const anyOf = (...names: string[]) => new RegExp(`^(?:${names.join("|")})$`, "i");

/** These name a file or folder of certificates, which is mounted too. */
const CERTIFICATES = anyOf(
  "(?:NIX_)?SSL_CERT_(?:FILE|DIR)|NODE_EXTRA_CA_CERTS|(?:CURL|REQUESTS|AWS)_CA_BUNDLE|GIT_SSL_CAINFO|PIP_CERT",
  "CARGO_HTTP_CAINFO|NPM_CONFIG_CAFILE|DENO_CERT|CONDA_SSL_VERIFY",
);
const KEPT = anyOf(
  "LANG|LANGUAGE|LC_[A-Z]+|TZ|USER|LOGNAME|CI|NODE_ENV|SOURCE_DATE_EPOCH|CC|CXX|(?:C|CXX|CPP|LD|MAKE|RUST)FLAGS",
  "(?:LD_LIBRARY|LIBRARY|PKG_CONFIG|C|PYTHON)_?PATH|PYTHON(?:UNBUFFERED|DONTWRITEBYTECODE|UTF8)|VIRTUAL_ENV|CONDA_PREFIX",
  "JAVA_HOME|DOTNET_ROOT|RUSTUP_TOOLCHAIN|RUST_BACKTRACE|CGO_ENABLED|(?:PY|RB|NOD|GO)ENV_VERSION",
  "GO(?:ROOT|FLAGS|PROXY|SUMDB|PRIVATE|NOPROXY|NOSUMDB|INSECURE|TOOLCHAIN)",
  "NPM_CONFIG_REGISTRY|YARN_(?:REGISTRY|NPM_REGISTRY_SERVER)|COREPACK_(?:NPM_REGISTRY|INTEGRITY_KEYS|ENABLE_[A-Z_]+)",
  "PIP_(?:(?:EXTRA_)?INDEX_URL|TRUSTED_HOST|FIND_LINKS|DEFAULT_TIMEOUT)",
  "UV_(?:(?:DEFAULT_|EXTRA_)?INDEX(?:_URL)?|NATIVE_TLS)|RUSTUP_DIST_SERVER|CARGO_REGISTRIES_[A-Z_]+_INDEX",
);

/** Nobody is there to type or to page. */
export const UNATTENDED = {
  TERM: "dumb",
  PAGER: "cat",
  GIT_PAGER: "cat",
  GIT_EDITOR: "true",
  GIT_TERMINAL_PROMPT: "0",
};

/** Each of these calls home would be a question to the person about a host. */
export const NO_CALLING_HOME = {
  NPM_CONFIG_UPDATE_NOTIFIER: "false",
  NO_UPDATE_NOTIFIER: "1",
  PIP_DISABLE_PIP_VERSION_CHECK: "1",
  CHECKPOINT_DISABLE: "1",
  DO_NOT_TRACK: "1",
  NEXT_TELEMETRY_DISABLED: "1",
  DOTNET_CLI_TELEMETRY_OPTOUT: "1",
};

const withoutCredentials = (text: string) => text.replace(/(:\/\/)[^/\s]*@/g, "$1");

/** `named` variables are the person's choice, and pass as they are. */
export function keptVariables(env: Environment, named: readonly string[] = []): Record<string, string> {
  const kept: Record<string, string> = {};
  for (const [name, value] of Object.entries(env)) {
    if (value === undefined) continue;
    if (named.includes(name)) kept[name] = value;
    else if (KEPT.test(name) || CERTIFICATES.test(name)) kept[name] = withoutCredentials(value);
  }
  return kept;
}

interface SettingsFile {
  /** From weakest to strongest. */
  sources: (string | undefined)[];
  keys: RegExp;
  /** Where the sandbox's tool looks. */
  path: string;
  variable?: string;
}

function settingsFiles(env: Environment, home: string): SettingsFile[] {
  const config = env.XDG_CONFIG_HOME ?? join(home, ".config");
  const cargo = env.CARGO_HOME ?? join(home, ".cargo");
  return [
    {
      sources: ["/etc/npmrc", env.NPM_CONFIG_USERCONFIG ?? env.npm_config_userconfig ?? join(home, ".npmrc")],
      keys: anyOf("(?:@[^:]+:)?registry|cafile|strict-ssl|ignore-scripts|legacy-peer-deps|save-exact|audit|fund"),
      path: "/mwk/settings/npmrc",
      variable: "NPM_CONFIG_GLOBALCONFIG",
    },
    {
      sources: ["/etc/pip.conf", join(home, ".pip/pip.conf"), join(config, "pip/pip.conf"), env.PIP_CONFIG_FILE],
      keys: anyOf("(?:extra[-_])?index(?:[-_]url)?|trusted[-_]host|cert|timeout"),
      path: "/etc/pip.conf",
    },
    {
      sources: ["/etc/uv/uv.toml", join(config, "uv/uv.toml")],
      keys: anyOf("index-url|name|url|default|explicit|native-tls"),
      path: "/etc/uv/uv.toml",
    },
    {
      sources: [join(cargo, "config"), join(cargo, "config.toml")],
      keys: anyOf("replace-with|registry|index|protocol|cainfo|git-fetch-with-cli"),
      // Cargo looks in every folder above the project.
      path: "/.cargo/config.toml",
    },
    { sources: [env.GOENV ?? join(config, "go/env")], keys: KEPT, path: "/mwk/settings/go.env", variable: "GOENV" },
  ];
}

/** Section headings, and the settings named by `keys` with the lines that continue them. */
export function keptSettings(text: string, keys: RegExp): string {
  let isKept = false;
  const lines = text.split(/\r?\n/).filter((line) => {
    if (/^\s+https?:\S+\s*$/.test(line)) return isKept;
    isKept = keys.test(/^\s*([^=\s]+)\s*=/.exec(line)?.[1] ?? "");
    return isKept || /^\s*\[.*\]\s*$/.test(line);
  });
  return withoutCredentials(`${lines.join("\n")}\n`);
}

export interface PackageSettings {
  /** Content by the path in the sandbox. */
  files: Record<string, string>;
  env: Record<string, string>;
  certificates: string[];
}

/** The mirrors and certificates that the person's package managers use. */
export function packageSettings(env: Environment, home: string): PackageSettings {
  const found: PackageSettings = { files: {}, env: {}, certificates: [] };
  for (const { sources, keys, path, variable } of settingsFiles(env, home)) {
    const texts = sources.map((source) => (source && existsSync(source) ? readSettings(source) : ""));
    const text = texts.map((one) => keptSettings(one, keys)).findLast((one) => one.includes("="));
    if (!text) continue;
    found.files[path] = text;
    if (variable) found.env[variable] = path;
    for (const [, file = ""] of text.matchAll(/^\s*(?:cafile|cert|cainfo)\s*=\s*"?([^"\n]+)/gm))
      found.certificates.push(file);
  }
  for (const [name, value] of Object.entries(env)) if (value && CERTIFICATES.test(name)) found.certificates.push(value);
  found.certificates = [...new Set(found.certificates)].filter(isAbsolute);
  return found;
}

function readSettings(path: string): string {
  return new TextDecoder().decode(readRegular(realpathSync.native(path), 1 << 20));
}
