// Reads the settings of a secret file, and picks the values worth redacting.
import { basename } from "node:path";
import { parse } from "dotenv";
import type { Redactor } from "./redactor.ts";
import { looksRandom } from "./shapes.ts";

export type Format = "env" | "json" | "yaml" | "ini" | "npmrc" | "pem" | "other";

export function formatOf(path: string, text: string): Format {
  const name = basename(path).toLowerCase();
  if (text.includes("\0")) return "other";
  if (/^\s*\{/.test(text)) return "json";
  if (/\.ya?ml$|kubeconfig$/.test(name)) return "yaml";
  if (/^\.(?:env|dev\.vars|flaskenv)|\.env$/.test(name)) return "env";
  if (name === ".npmrc") return "npmrc";
  if (/^-----BEGIN /m.test(text)) return "pem";
  return /\.(?:toml|ini|cnf|tfvars)$|(?:pypirc|clirc|s3cfg|boto|credentials|config)$/.test(name) ? "ini" : "other";
}

/** PowerShell saves as UTF-16. */
export const decode = (bytes: Uint8Array): string =>
  new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(bytes);

/** dotenv's time grows with the square of a run of white space. */
export const envEntries = (text: string): [string, string][] =>
  Object.entries(parse(text.replace(/\s{16,}/g, (run) => (/[\r\n]/.test(run) ? "\n" : " "))));

const SECRET_NAME = /pass|pwd|secret|token|key|credential|auth|salt|pepper|private|signature|cookie/i;
const ABOUT_A_SECRET =
  /(?:path|file|dir|ur[il]|endpoint|host|domain|name|user|email|type|method|provider|algorithm|header|prefix|region|issuer|audience|scopes?|ttl|expir\w+)$/i;
const SETTING =
  /([\w.-]{1,80})["']?[ \t]*[=:][ \t]*(?:"((?:[^"\\\n]|\\.){0,8192})"|'([^'\n]{0,8192})'|([^\s"'{[]\S*))/g;
const URL_PARTS = /^[a-z][\w+.:-]*:\/\/(?:([^\s/]*)@)?[^\s/?]*(.*)$/is;

function worthLearning(name: string, value: string): string[] {
  const [isUrl, userinfo = "", rest = ""] = URL_PARTS.exec(value) ?? [];
  if (isUrl) {
    const password = userinfo.slice(userinfo.indexOf(":") + 1);
    const unescaped = password.replace(/%([0-7][\da-f])/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
    const named = [...rest.matchAll(/(\w{1,40})=([^&;]+)/g)].flatMap(([, key = "", part = ""]) =>
      worthLearning(key, part),
    );
    const credentials = userinfo.includes(":") || looksRandom(userinfo) ? [password, unescaped] : [];
    return [...credentials, ...named, ...rest.split(/[/?&=;]/).filter(looksRandom)];
  }
  const parts = value.split(/\\n|[\s,;"']+/).filter(looksRandom);
  const isNamed = SECRET_NAME.test(name) && !ABOUT_A_SECRET.test(name) && !/^[.~]{0,2}\/|^\$\w+$|\n|\\n/.test(value);
  return isNamed ? [value, ...parts] : parts;
}

/** Each secret value with its label: those whose setting is named like a secret, and those that look random. */
export function secretValues(path: string, bytes: Uint8Array): Map<string, string> {
  const text = decode(bytes);
  const format = formatOf(path, text);
  const file = basename(path);
  const settings = format === "env" ? envEntries(text) : [];
  if (format === "pem") {
    const hidden = text.replace(/-----BEGIN (?:CERTIFICATE|PUBLIC KEY)-----[^-]*/g, "");
    // The first line of an OpenSSH key is the same in all of them.
    for (const line of hidden.split(/\s+/)) if (!line.startsWith("b3BlbnNzaC1rZXktdjE")) settings.push([file, line]);
    return new Map(settings.filter(([, line]) => looksRandom(line)).map(([, line]) => [line, file]));
  }
  if (text.includes("\0")) return new Map();
  // This also finds settings that are commented out or set twice.
  for (const [, name = "", double, single, bare] of text.matchAll(SETTING)) {
    if (!bare?.startsWith("//")) settings.push([name, double ?? single ?? bare ?? ""]);
  }
  if (format === "other") {
    for (const [, value = ""] of text.matchAll(/\bpassword\s+(\S+)/g)) settings.push(["password", value]);
    for (const [, value = ""] of text.matchAll(/^(?:[^:\n]*:){4}(.+)$/gm)) settings.push(["password", value]);
  }
  for (const [url] of text.matchAll(/\b[a-z][a-z\d+]{1,20}:\/\/[^\s"']+/g)) settings.push(["", url]);
  for (const line of text.split(/[\r\n]+/)) {
    if (format === "other" || !/[=:]./.test(line)) for (const word of line.split(/\s+/)) settings.push(["", word]);
  }
  const values = new Map<string, string>();
  for (const [name, setting] of settings) {
    for (const value of worthLearning(name, setting)) {
      if (!values.has(value)) values.set(value, name && !looksRandom(name) ? name : file);
    }
  }
  return values;
}

/** Teaches the redactor a secret file's values, but for those that `template`, its public example, shows too. */
export function learnFile(redactor: Redactor, path: string, bytes: Uint8Array, template = ""): void {
  for (const [value, label] of secretValues(path, bytes)) if (!template.includes(value)) redactor.learn(value, label);
}
