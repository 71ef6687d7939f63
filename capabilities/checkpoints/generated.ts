// Dependency and build folders: large, and made again by a command.
import { basename, dirname, join, relative, sep } from "node:path";
import ignore from "ignore";
import { isInside } from "../../sandbox/paths.ts";
import { look, readRegular } from "../../sandbox/workspace/entries.ts";

const ALWAYS =
  /^(?:node_modules|bower_components|__pycache__|\.(?:venv|tox|nox|direnv|next|nuxt|svelte-kit|turbo|parcel-cache|gradle|terraform|pnpm-store|dart_tool|zig-cache|(?:mypy|pytest|ruff)_cache))$/;
/** These are source in some projects. */
const WHEN_IGNORED =
  /^(?:dist|_?build|\.?out(?:put)?|target|vendor|deps|bin|obj|coverage|\.cache|Pods|DerivedData|cmake-build-.*)$/;
const ENVIRONMENT = /^\.?v?env/;

/** By its path alone, whether it lies in a folder that is never source. */
export const isGenerated = (path: string): boolean => path.split(sep).some((name) => ALWAYS.test(name));

function isIgnored(root: string, path: string): boolean {
  for (let folder = dirname(path); isInside(root, folder) && folder !== dirname(folder); folder = dirname(folder)) {
    const rules = readRegular(join(folder, ".gitignore"), 1 << 20);
    const verdict =
      rules &&
      ignore()
        .add(new TextDecoder().decode(rules))
        .test(`${relative(folder, path)}/`);
    if (verdict?.ignored || verdict?.unignored) return verdict.ignored;
  }
  return false;
}

export function isGeneratedFolder(root: string, path: string): boolean {
  const name = basename(path);
  if (ALWAYS.test(name)) return true;
  if (ENVIRONMENT.test(name)) return look(join(path, "pyvenv.cfg")) !== undefined;
  return WHEN_IGNORED.test(name) && isIgnored(root, path);
}
