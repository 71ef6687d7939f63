// Ignore rules that keep stand-ins out of `git add`.

export const asPattern = (path: string): string => `/${path.replace(/[\\*?[ ]/g, "\\$&").replaceAll("\n", "?")}\n`;

/** For a repository that does not exist yet, whose top could be any folder above the path. */
export const asPatternsFromAnyTop = (path: string): string =>
  path
    .split("/")
    .map((_, at, parts) => asPattern(parts.slice(at).join("/")))
    .join("");
