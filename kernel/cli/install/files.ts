// A plugin is read whole into memory, so what the person approves is exactly what gets copied.
import { closeSync, constants, fstatSync, openSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { MwkError } from "../../../sandbox/errors.ts";
import { isInside } from "../../../sandbox/paths.ts";
import { classify } from "../../../sandbox/secrets/classify.ts";

const MAX_BYTES = 64 * 2 ** 20;
const MAX_FILES = 10_000;
const MAX_PATH = 500;

/** Content by relative path, with forward slashes. */
export type Files = Map<string, Uint8Array>;

/** Somewhere to take a plugin's files from. Paths are relative, and "" is the top. */
export interface Tree {
  /** Undefined if `path` is not a folder. */
  list(path: string): string[] | undefined;
  /** Undefined if nothing is there. */
  read(path: string): Uint8Array | undefined;
}

export function refuse(message: string): never {
  throw new MwkError("config", message);
}

/** Returns a function that counts one more file, and refuses once there is too much. */
function meter(): (path: string, size: number) => void {
  let [files, bytes] = [0, 0];
  return (path, size) => {
    bytes += size;
    if (++files > MAX_FILES || bytes > MAX_BYTES || path.length > MAX_PATH)
      refuse(
        `A plugin may hold ${MAX_FILES} files and ${MAX_BYTES >> 20} MiB, with paths of ${MAX_PATH} characters. ` +
          `This one passes that at ${path.slice(0, MAX_PATH)}. Give it a folder of its own, or bundle its code.`,
      );
  };
}

/** Links are followed as long as they stay inside the folder. */
export function folderTree(folder: string): Tree {
  const root = realpathSync(folder);
  const count = meter();
  const locate = (path: string) => {
    if (!statSync(join(root, path), { throwIfNoEntry: false })) return undefined;
    const real = realpathSync(join(root, path));
    if (real === join(root, path)) return real;
    if (!isInside(root, real)) refuse(`${path} links outside the plugin's folder. Replace it with a copy.`);
    if (classify(real, root)) refuse(`${path} links to a secret or to settings. Remove the link.`);
    if (isInside(real, realpathSync(dirname(join(root, path)))))
      refuse(`${path} links to a folder that holds it. Remove the link.`);
    return real;
  };
  return {
    list(path) {
      const real = locate(path);
      if (!real || !statSync(real).isDirectory()) return undefined;
      count(path, 0);
      return readdirSync(real);
    },
    read(path) {
      const real = locate(path);
      if (!real) return undefined;
      const fd = openSync(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      try {
        const stats = fstatSync(fd);
        if (!stats.isFile()) refuse(`${path} is not a regular file. Remove it from the plugin's folder.`);
        count(path, stats.size);
        return readFileSync(fd);
      } finally {
        closeSync(fd);
      }
    },
  };
}

/** Nothing is unpacked to disk. A single top folder, such as npm's `package/`, is dropped. */
export async function tarballTree(file: string): Promise<Tree> {
  const { list } = await import("tar/list");
  const count = meter();
  const entries = new Map<string, Buffer[] | "link">();
  try {
    list({
      file,
      sync: true,
      strict: true,
      onReadEntry(entry) {
        const path = posix.normalize(entry.path);
        count(path, entry.size);
        if (posix.isAbsolute(path) || path.split("/").includes("..") || path.includes("\\"))
          refuse(`it holds ${entry.path}, which lies outside its own folder`);
        if (entry.type === "Directory") return;
        const chunks: Buffer[] = [];
        entries.set(path, entry.type.endsWith("File") ? chunks : "link");
        entry.on("data", (chunk: Buffer) => chunks.push(Buffer.from(chunk)));
      },
    });
  } catch (error) {
    refuse(`${file} is not a usable tarball: ${(error as Error).message}`);
  }
  const folders = new Map<string, Set<string>>();
  for (let path of entries.keys())
    for (; path !== "."; path = posix.dirname(path)) {
      const parent = posix.dirname(path);
      if (entries.has(parent)) refuse(`In ${file}, ${parent} is both a file and a folder. Pack it again.`);
      folders.set(parent, (folders.get(parent) ?? new Set<string>()).add(posix.basename(path)));
    }
  const [first, second] = folders.get(".") ?? [];
  const top = first && !second && folders.has(first) ? first : ".";
  return {
    list(path) {
      const names = folders.get(posix.join(top, path));
      return names && [...names];
    },
    read(path) {
      const chunks = entries.get(posix.join(top, path));
      if (chunks === "link") refuse(`${path} is not a regular file. Replace it with a copy, and pack it again.`);
      return chunks && Buffer.concat(chunks);
    },
  };
}
