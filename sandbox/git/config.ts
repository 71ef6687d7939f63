// Git's config files.
import { MwkError } from "../errors.ts";

/** Values by key, in the order of the file. The section and the last part of a key are in small letters. */
export type Config = Map<string, string[]>;

const TOKEN =
  /\s+|[#;][^\n]*|\[([\w.-]+)(?:[ \t]+"((?:\\.|[^"\\\n])*)")?\]|([a-z][a-z\d-]*)[ \t]*(?:=((?:\\[\s\S]|"(?:\\[\s\S]|[^"\\\n])*"|[^"\\\n#;])*))?/iy;
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", b: "\b", "\n": "" };

const unquote = (value: string): string =>
  value.trim().replace(/\\([\s\S])|"/g, (_, escaped?: string) => (escaped ? (ESCAPES[escaped] ?? escaped) : ""));

export function addSetting(config: Config, key: string, value: string): void {
  const values = config.get(key);
  if (values) values.push(value);
  else config.set(key, [value]);
}

export function parseConfig(source = ""): Config {
  const text = source.replaceAll("\r\n", "\n");
  const config: Config = new Map();
  let section = "";
  for (let at = 0; at < text.length; ) {
    TOKEN.lastIndex = at;
    const match = TOKEN.exec(text);
    // Git would end a key at a NUL, and so read another key than this parser.
    if (!match || match[0].includes("\0")) {
      throw new MwkError("invalid", `Line ${text.slice(0, at).split("\n").length} of a git config file is not valid.`);
    }
    const [token, name, subsection, key, value] = match;
    if (name) section = name.toLowerCase() + (subsection === undefined ? "" : `.${subsection.replace(/\\(.)/g, "$1")}`);
    if (key) addSetting(config, `${section}.${key.toLowerCase()}`, value === undefined ? "true" : unquote(value));
    at += token.length;
  }
  return config;
}

/** Undefined if the text is not valid. */
export function tryConfig(text: string | undefined): Config | undefined {
  try {
    return parseConfig(text);
  } catch {
    return undefined;
  }
}

const quote = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

/** What a sandbox wrote reaches git only through this, so that the two parsers cannot disagree about it. */
export function formatConfig(config: Config): Buffer {
  const sections = new Map<string, string>();
  for (const [key, values] of config) {
    const [first, last] = [key.indexOf("."), key.lastIndexOf(".")];
    const header = `[${key.slice(0, first)}${first === last ? "" : ` ${quote(key.slice(first + 1, last))}`}]\n`;
    const lines = values.map(
      (value) => `\t${key.slice(last + 1)} = ${/^[\w@/:.*+-]+( [\w.-]+)*$/.test(value) ? value : quote(value)}\n`,
    );
    sections.set(header, (sections.get(header) ?? header) + lines.join(""));
  }
  return Buffer.from([...sections.values()].join(""));
}

export const setting = (config: Config, key: string): string | undefined => config.get(key)?.at(-1);

export const isOn = (config: Config, key: string): boolean => /^(true|yes|on|1)$/i.test(setting(config, key) ?? "");

export const pickSettings = (config: Config, keep: (key: string, values: string[]) => boolean): Config =>
  new Map([...config].filter(([key, values]) => keep(key, values)));

/** The variables that give git these settings, above those of any file. */
export function configEnv(settings: [string, string][]): Record<string, string> {
  const env: Record<string, string> = { GIT_CONFIG_COUNT: String(settings.length) };
  settings.forEach(([key, value], at) => {
    env[`GIT_CONFIG_KEY_${at}`] = key;
    env[`GIT_CONFIG_VALUE_${at}`] = value;
  });
  return env;
}
