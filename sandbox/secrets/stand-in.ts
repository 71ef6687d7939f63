// What the sandbox sees in place of a secret file: the same keys, parseable, and none of the values.
import { looksRandom } from "./shapes.ts";
import { decode, envEntries, type Format, formatOf } from "./values.ts";

/** Stands for every value, so output that shows it came from a stand-in. */
export const STAND_IN_VALUE = "mwk-stand-in";
const NOTICE = `# ${STAND_IN_VALUE}: the real file is hidden from the sandbox\n`;

/** Of the same type, so that a program that validates its settings still starts. */
function dummy(key: string, value: string): string {
  if (value === "") return "";
  if (/^\d+$/.test(value)) return /port$/i.test(key) ? "3000" : "1";
  if (/^(?:true|false)$/i.test(value)) return "false";
  if (/^(?:NODE|APP|RAILS|RACK|FLASK)_ENV$/.test(key)) return "development";
  const scheme = /^[a-z][a-z\d+]{1,20}:\/\//.exec(value);
  return scheme ? `${scheme[0]}${STAND_IN_VALUE}.invalid/` : STAND_IN_VALUE;
}

/** A line of a key that was pasted without quotes can parse as a name. */
const isName = (key: string): boolean =>
  key.length <= 120 && !key.split(/[_.]/).some((part) => part.length >= 16 && looksRandom(part));

function blank(value: unknown, key = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => blank(item, key));
  if (typeof value === "string") return dummy(key, value);
  if (typeof value === "number") return Number(dummy(key, "0"));
  if (typeof value === "boolean") return false;
  if (value === null) return null;
  const entries = Object.entries(value as object).filter(([name]) => isName(name));
  return Object.fromEntries(entries.map(([name, item]) => [name, blank(item, name)]));
}

const eachLine = (text: string, rewrite: (line: string) => string | undefined): string =>
  NOTICE +
  text
    .split(/\r\n?|\n/)
    .flatMap((line) => rewrite(line) ?? [])
    .map((line) => `${line}\n`)
    .join("");

const unquoted = (value: string): string => value.trim().replace(/^(["'])(.*)\1$/, "$2");

const WRITERS: Record<Format, (text: string, path: string) => string> = {
  env(text, path) {
    const prefix = /\.envrc/i.test(path) || /^export /m.test(text) ? "export " : "";
    const entries = envEntries(text.replace(/^-----BEGIN [^-]*-----[^-]*|(?<==)-----BEGIN [^-]*-----[^-]*/gm, "key\n"));
    const lines = entries.filter(([key, value]) => isName(key) && value !== "=");
    return NOTICE + lines.map(([key, value]) => `${prefix}${key}=${dummy(key, value)}\n`).join("");
  },
  json(text) {
    try {
      return `${JSON.stringify(blank(JSON.parse(text)), null, 2)}\n`;
    } catch {
      return "{}\n";
    }
  },
  yaml(text) {
    /** Lines indented further than this continue a value. */
    let valueDepth = Number.POSITIVE_INFINITY;
    return eachLine(text, (line) => {
      if (!line.trim() || line.search(/\S/) > valueDepth) return undefined;
      const [, indent = "", key, value = ""] = /^( *(?:- +)?)(["']?[\w./@-]+["']?):(?: +(.*))?$/.exec(line) ?? [];
      const isScalar = /^(?![#&])\S/.test(value);
      valueDepth = isScalar ? indent.length : Number.POSITIVE_INFINITY;
      if (!key || !isName(key)) return undefined;
      return `${indent}${key}:${isScalar ? ` ${dummy(key, unquoted(value)) || '""'}` : ""}`;
    });
  },
  ini(text, path) {
    const quote = /\.(?:toml|tfvars)$/i.test(path) ? '"' : "";
    return eachLine(text.replace(/("""|''')[\s\S]*?\1/g, "text"), (line) => {
      if (/^\[+[\w .-]+\]+\s*$/.test(line)) return isName(line) ? line : undefined;
      const [, key, value = ""] = /^([\w.-]+)\s*=\s*([^=\s].*)$/.exec(line) ?? [];
      return key && isName(key) ? `${key} = ${quote}${dummy(key, unquoted(value))}${quote}` : undefined;
    });
  },
  // Installs depend on the other settings, so those stay. A made-up token would only be rejected.
  npmrc: (text) =>
    eachLine(text, (line) => {
      const setting = line.replace(/:\/\/[^\s/]*@/, "://");
      const isPlain = /^[@\w][^=]*=/.test(setting) && !/^[^=]*(?:auth|password|key|token|otp)/i.test(setting);
      return isPlain && !looksRandom(setting) ? setting : undefined;
    }),
  pem(text) {
    const label = /^-----BEGIN ([A-Z\d ]{1,40})-----/m.exec(text)?.[1] ?? "PRIVATE KEY";
    return `${NOTICE}-----BEGIN ${label}-----\n${btoa(STAND_IN_VALUE)}\n-----END ${label}-----\n`;
  },
  other: () => NOTICE,
};

export function standIn(path: string, bytes: Uint8Array): Uint8Array {
  const text = decode(bytes);
  return Buffer.from(WRITERS[formatOf(path, text)](text, path));
}
