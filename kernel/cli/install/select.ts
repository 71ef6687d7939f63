import { posix } from "node:path";
import * as z from "zod/mini";
import { parseJsonFile } from "../../../capabilities/validate.ts";
import { classify } from "../../../sandbox/secrets/classify.ts";
import { type Files, refuse, type Tree } from "./files.ts";

const packageNames = z.optional(z.record(z.string(), z.unknown()));
const packageSchema = z.object({ dependencies: packageNames, optionalDependencies: packageNames });

/**
 * The files that make up a plugin: its own, and those of the packages that it needs at run time.
 * Hidden files and secrets stay behind, because the folder may be one that the person works in.
 */
export function selectFiles(tree: Tree): { files: Files; secrets: string[] } {
  const files: Files = new Map();
  const secrets: string[] = [];
  const take = (path: string) => {
    if (/\p{Cc}/u.test(path)) refuse(`The name ${JSON.stringify(path)} holds a control character. Rename it.`);
    const names = tree.list(path);
    if (names) {
      for (const name of names) if (name !== "node_modules" && !name.startsWith(".")) take(posix.join(path, name));
    } else if (classify(`/${path}`) === "secret") secrets.push(path);
    else {
      const content = tree.read(path);
      if (content) files.set(path, content);
    }
  };
  const packages = new Set([""]);
  for (const folder of packages) {
    take(folder);
    const path = posix.join(folder, "package.json");
    const content = files.get(path);
    if (!content) continue;
    const { dependencies, optionalDependencies = {} } = parseJsonFile(
      packageSchema,
      new TextDecoder().decode(content),
      path,
    );
    for (const name of Object.keys({ ...dependencies, ...optionalDependencies })) {
      // The running mwk supplies its own SDK.
      if (name === "mwk") continue;
      const found = findPackage(tree, folder, name);
      if (found) packages.add(found);
      else if (!Object.hasOwn(optionalDependencies, name))
        refuse(
          `The plugin needs the package ${name}, which did not come with it, and mwk fetches no dependencies. ` +
            "Install them in its folder first; or, to publish it, bundle its code or set bundleDependencies.",
        );
    }
  }
  return { files, secrets };
}

function findPackage(tree: Tree, from: string, name: string): string | undefined {
  if (!/^(@[\w-][\w.-]*\/)?[\w-][\w.-]*$/.test(name)) return undefined;
  for (let folder = from || "."; ; folder = posix.dirname(folder)) {
    const candidate = posix.join(folder, "node_modules", name);
    if (tree.list(candidate)) return candidate;
    if (folder === ".") return undefined;
  }
}
