import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { isInside } from "../paths.ts";

export interface Search {
  /** The value of PATH. */
  path: string | undefined;
  /** Folders that a sandbox can write. */
  writable: readonly string[];
}

/**
 * A helper program's absolute path. `npm start` puts the project's `node_modules/.bin` on PATH, so anything that a
 * sandbox could have written, or could point elsewhere, is passed over.
 */
export function findProgram(name: string, { path = "", writable }: Search): string | undefined {
  const exposed = (place: string) => writable.some((folder) => isInside(folder, place));
  const file = process.platform === "win32" ? `${name}.exe` : name;
  for (const folder of path.split(delimiter)) {
    if (!isAbsolute(folder) || exposed(folder) || !isProgram(join(folder, file))) continue;
    // The name is kept: a program such as busybox acts on the name that it is called by.
    const program = join(realpathSync.native(folder), file);
    if (!exposed(program) && !exposed(realpathSync.native(program))) return program;
  }
  return undefined;
}

function isProgram(path: string): boolean {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
