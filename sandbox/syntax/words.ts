// What a shell word will become, as far as its text tells.
import type { Word as SyntaxWord, WordPart } from "unbash";

/** Stands for text that only running the command would reveal. No real argument can hold it. */
export const UNKNOWN = "\0";
const MAX_ALTERNATIVES = 64;
const MAX_VALUE = 4096;

export interface Word {
  /** The likeliest value. */
  value: string;
  /** False if it comes from a variable or another command. */
  isCertain: boolean;
}

export const literal = (value: string): Word => ({ value, isCertain: true });
export const unknownWord: Word = { value: UNKNOWN, isCertain: false };

export const isOption = (value: string): boolean => value.length > 1 && value[0] === "-";

/** `/usr/bin/RM.exe` is `rm`. */
export const programName = (path: string): string =>
  path
    .slice(path.lastIndexOf("/") + 1)
    .toLowerCase()
    .replace(/\.exe$/, "");

/** After quotes, `~`, braces, known variables and splitting. Globs stay as they are written. */
export function expand(word: SyntaxWord, variables: ReadonlyMap<string, string>): Word[] {
  let isCertain = true;
  let splits = false;
  const valuesOf = (part: WordPart, isQuoted: boolean): string[] => {
    if ("value" in part) return [part.value];
    if (part.type === "DoubleQuoted" || part.type === "LocaleString") return join(part.parts, true);
    if (part.type === "BraceExpansion" && /^\{(?=.*,)[^{}$`'"\\]*\}$/.test(part.text))
      return part.text.slice(1, -1).split(",");
    isCertain = false;
    const name = /^\$(?:(\w+)$|\{(\w+)(?:\}$|:?[-?]))/.exec(part.text);
    const value = variables.get(/^\$\(pwd\)$|^`pwd`$/.test(part.text) ? "PWD" : (name?.[1] ?? name?.[2] ?? ""));
    splits ||= !isQuoted && value !== undefined;
    return [value !== undefined && value.length <= MAX_VALUE ? value : UNKNOWN];
  };
  const join = (parts: readonly WordPart[], isQuoted: boolean): string[] =>
    parts.reduce(
      (heads, part) => {
        const tails = valuesOf(part, isQuoted);
        if (heads.length * tails.length <= MAX_ALTERNATIVES)
          return heads.flatMap((head) => tails.map((tail) => head + tail));
        isCertain = false;
        return [UNKNOWN];
      },
      [""],
    );
  let values = word.parts ? join(word.parts, false) : [word.value];
  if (/^~(\/|$)/.test(word.text)) values = values.map((value) => (variables.get("HOME") ?? UNKNOWN) + value.slice(1));
  if (splits) values = values.flatMap((value) => value.split(/\s+/)).filter(Boolean);
  return values.map((value) => ({ value, isCertain }));
}

/** Matches one name against `*`, `?` and `[…]`, the last taken as any one character, in time bounded by their lengths. */
export function matchesGlob(glob: string, name: string): boolean {
  if (glob === name) return true;
  const pattern = glob.replace(/\[[^[\]]+\]/g, "?");
  let [at, star, resume] = [0, -1, 0];
  for (let i = 0; i < name.length; ) {
    if (pattern[at] === "*") [star, resume] = [at++, i];
    else if (pattern[at] === "?" || pattern[at] === name[i]) [at, i] = [at + 1, i + 1];
    else if (star >= 0) [at, i] = [star + 1, ++resume];
    else return false;
  }
  return /^\**$/.test(pattern.slice(at));
}
