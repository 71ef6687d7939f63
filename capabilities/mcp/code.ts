// Where a server's code lies: in the project it is fingerprinted, and outside it has to be mounted.
import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, extname, isAbsolute, join, relative, resolve } from "node:path";
import { parse } from "jsonc-parser";
import { MwkError } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import { isInside } from "../../sandbox/paths.ts";
import { realPath } from "../../sandbox/shell/toolchains.ts";
import type { Project } from "../host.ts";

const MAX_FILES = 2000;
const MAX_FILE_BYTES = 256 * 2 ** 20;
/** A server's database or log changes with every use. */
const DATA = /\.(?:db|sqlite3?|duckdb|jsonl?|ndjson|log|csv|tsv|txt|md)$/i;
const SCRIPT_ENDINGS = ["", ".js", ".ts", ".mjs", ".cjs", "/index.js", "/index.ts"];

function kindOf(path: string) {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

const moduleFiles = (folder: string, dotted: string) =>
  [".py", "/__init__.py", "/__main__.py"].map((ending) => join(folder, dotted.replaceAll(".", "/")) + ending);

/** What a JavaScript or Python file plainly imports from beside it. */
function importsOf(path: string, text: string): string[] {
  if (/^\.[cm]?[jt]s$/.test(extname(path)))
    return [...text.matchAll(/\b(?:from|import|require)[\s(]{0,9}["'](\.\.?\/[^"'\n]{1,200})["']/g)].flatMap(
      ([, name = ""]) =>
        [...SCRIPT_ENDINGS.map((ending) => name + ending), name.replace(/\.js$/, ".ts")].map((file) =>
          resolve(dirname(path), file),
        ),
    );
  if (extname(path) !== ".py") return [];
  return [...text.matchAll(/^[ \t]{0,80}(?:from|import) ([\w.]{1,200})/gm)].flatMap(([, name = ""]) =>
    [dirname(path), dirname(dirname(path))].flatMap((folder) => moduleFiles(folder, name)),
  );
}

/** What `npx` would take from a folder instead of the registry's package. */
function preferredByNpm(folder: string, words: string[]): string[] {
  const names = words.filter((word) => /^[@\w]/.test(word)).map((word) => word.replace(/(?<=.)@.*/, ""));
  const own = join(folder, "package.json");
  const text = kindOf(own)?.isFile() ? readFileSync(own, "utf8") : "";
  const { name, bin } = Object(parse(text));
  const provided = bin ? [name, basename(String(name)), ...(typeof bin === "object" ? Object.keys(bin) : [])] : [];
  return [
    join(folder, ".npmrc"),
    ...(names.some((one) => provided.includes(one)) ? [own] : []),
    ...names.map((one) => join(folder, "node_modules", one, "package.json")),
    ...[...names, "node", "sh", "bash"].map((one) => join(folder, "node_modules", ".bin", one)),
  ];
}

/** The hash of each file of the project that the command line names, and of what those import. */
export function scriptsOf(project: Project, argv: string[], env: string[]): Record<string, string> {
  const { cwd } = project;
  const words = [...argv, ...env].flatMap((arg) => [arg, ...arg.split(/[\s=;&|"'()]+/)]).filter(Boolean);
  const waiting = words.filter((word) => !DATA.test(word)).map((word) => resolve(cwd, word));
  if (argv.includes("-m")) waiting.push(...moduleFiles(cwd, argv[argv.indexOf("-m") + 1] ?? ""));
  if (/^(npm|pnpm|yarn|bun)$/.test(basename(argv[0] ?? ""))) waiting.push(join(cwd, "package.json"));
  return hashAll(project, waiting);
}

/** The same for what a package runner, started in the project, would find there. */
export function localPackagesOf(project: Project, [command = "", ...args]: string[]): Record<string, string> {
  const { cwd, root } = project;
  const found: string[] = [];
  if (/^(npm|pnpm|npx|pnpx|bunx)$/.test(basename(command)))
    for (let folder = cwd; isInside(root, folder) && folder !== dirname(folder); folder = dirname(folder))
      found.push(
        ...preferredByNpm(
          folder,
          args.map((arg) => arg.replace(/^--package=/, "")),
        ),
      );
  return hashAll(project, found);
}

function hashAll({ root, writable }: Project, waiting: string[]): Record<string, string> {
  const hashes = new Map<string, string>();
  for (const path of new Set(waiting)) visit(path);
  return Object.fromEntries(hashes);

  function visit(path: string): void {
    const name = relative(root, path);
    if (hashes.has(name) || !writable.some((folder) => isInside(folder, path))) return;
    const stat = kindOf(path);
    if (!stat?.isFile()) return;
    if (stat.size > MAX_FILE_BYTES || hashes.size >= MAX_FILES)
      throw new MwkError(
        "config",
        `The server's code is too large to fingerprint (${name}). Move it out of the project.`,
      );
    const bytes = readFileSync(path);
    hashes.set(name, sha256(bytes));
    const real = realPath(path) ?? path;
    if (!real.includes("/node_modules/") && /\.(?:[cm]?[jt]s|py)$/.test(real))
      for (const imported of importsOf(real, bytes.toString())) visit(imported);
  }
}

/** What the command line names outside the project. A program comes with its package or environment. */
export function outsidePaths({ writable, userHome }: Project, argv: string[]): string[] {
  const isPlain = (path: string) =>
    !["/usr", "/bin", ...writable].some((top) => isInside(top, path)) &&
    ![userHome, "/tmp", ...writable].some((inner) => isInside(path, inner));
  const withPackage = (path: string) => {
    const modules = /^.*?\/node_modules(?=\/)/.exec(path)?.[0];
    if (modules || kindOf(path)?.isDirectory() || DATA.test(path)) return modules ?? path;
    for (let folder = dirname(path); isPlain(folder); folder = dirname(folder))
      if (["package.json", "pyproject.toml", "pyvenv.cfg"].some((name) => existsSync(join(folder, name))))
        return folder;
    return path;
  };
  const named = argv.filter((arg) => isAbsolute(arg) && isPlain(arg) && kindOf(arg));
  // A Python environment's programs run the interpreter that it was made from.
  const interpreters = named.flatMap((path) => {
    const bin = dirname(basename(path).startsWith("python") ? path : (realPath(path) ?? path));
    return (existsSync(join(bin, "..", "pyvenv.cfg")) && realPath(join(bin, "python"))) || [];
  });
  const pythons = interpreters
    .filter((path) => /\/bin\/python[\d.]*$/.test(path))
    .map((path) => dirname(dirname(path)));
  return [...new Set([...named.flatMap((path) => [path, realPath(path) ?? path]).map(withPackage), ...pythons])].filter(
    isPlain,
  );
}
