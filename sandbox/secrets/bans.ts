import { isAbsolute, resolve, sep } from "node:path";
import picomatch from "picomatch";
import { isInside } from "../paths.ts";

const fold = (path: string): string => path.normalize("NFC").toLowerCase().replaceAll(sep, "/");

/** Tests a folded path. The pattern also counts as it is spelt, since `app/[id]` is a real name. */
function below(folder: string, pattern: string, anyDepth: boolean): (path: string) => boolean {
  const base = fold(folder).replace(/\/$/, "");
  const literal = `/${fold(pattern)}/`;
  const glob = `${anyDepth ? "**/" : ""}${fold(pattern)}`;
  const matches = /[*?[{]/.test(pattern) ? picomatch([glob, `${glob}/**`], { dot: true, flags: "s" }) : undefined;
  return (path) => {
    if (!`${path}/`.startsWith(`${base}/`)) return false;
    const rest = `${path.slice(base.length)}/`;
    if (!pattern || (anyDepth ? rest.includes(literal) : rest.startsWith(literal))) return true;
    return matches?.(rest.slice(1, -1)) ?? false;
  };
}

function compile(root: string, given: string): ((path: string) => boolean)[] {
  const pattern = given.replace(/(?<=.)\/+$/, "");
  if (!pattern) return [];
  if (!pattern.includes("/") && !/^\.\.?$/.test(pattern)) return [below(root, pattern, true)];
  const full = resolve(root, pattern);
  if (isInside(root, full)) return [below(root, full.slice(root.length).replace(/^[\\/]/, ""), false)];
  const outside = below("/", full.replace(/^\//, ""), false);
  // As in .gitignore, a leading slash may also stand for the project's top folder.
  return isAbsolute(pattern) ? [outside, below(root, pattern.slice(1), false)] : [outside];
}

/**
 * Finds the pattern that bans an absolute path or a folder above it. A pattern is a path or a glob, absolute or
 * relative to `root`; without a slash it matches at any depth. Letter case never matters.
 */
export function banMatcher(root: string, patterns: readonly string[]): (path: string) => string | undefined {
  if (patterns.length === 0) return () => undefined;
  const tests = patterns.map((pattern) => compile(root, pattern));
  return (path) => {
    const folded = fold(path);
    return patterns.find((_, at) => tests[at]?.some((test) => test(folded)));
  };
}

/** For one path. Use `banMatcher` for many. */
export const bannedBy = (root: string, patterns: readonly string[], path: string): string | undefined =>
  banMatcher(root, patterns)(path);
