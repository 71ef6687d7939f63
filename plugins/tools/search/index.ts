import { definePlugin, type Tool } from "../../sdk/index.ts";

const LEFT_OUT = "Ignored, secret and forbidden files are left out.";

// Models often fill an optional argument with an empty string.
const grep: Tool<{ pattern: string; path?: string; glob?: string }> = async ({ pattern, path, glob }, kernel) => {
  const args = { pattern, path: path || undefined, glob: glob || undefined };
  const { matches, truncated, tooLarge } = await kernel.call("search.grep", args);
  const lines = [
    ...matches.map((match) => `${match.path}:${match.line}:${match.text}`),
    ...tooLarge.map((name) => `${name}: too large to show; search it in the shell`),
  ];
  if (!lines.length) return { message: `No matches. ${LEFT_OUT}` };
  const more = `These are the first ${matches.length} matches. Narrow the pattern, path or glob.`;
  return { data: lines.join("\n"), ...(truncated && { message: more }) };
};

const glob: Tool<{ pattern: string; path?: string }> = async ({ pattern, path }, kernel) => {
  const { paths, truncated } = await kernel.call("search.glob", { pattern, path: path || undefined });
  if (!paths.length) return { message: `No files match. ${LEFT_OUT}` };
  const more = `These are the first ${paths.length} files. Narrow the pattern or path.`;
  return { data: paths.join("\n"), ...(truncated && { message: more }) };
};

export default definePlugin({ tools: { grep, glob } });
