// Changes to folders in which a command may be running, and swapping links in.
import {
  chmodSync,
  closeSync,
  constants,
  cpSync,
  fstatSync,
  openSync,
  readlinkSync,
  renameSync,
  rmSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { makeFolder } from "../disk.ts";
import { systemCode } from "../errors.ts";
import { ownedName } from "./scratch.ts";

/** Opens a folder without reading it. Node does not name this flag. */
const O_PATH = 0o10000000;

/** Gives its owner these permission bits on a folder, and `work` a path that leads to that folder whatever moves. */
export function inFolder(path: string, bits: number, work?: (folder: string) => void): void {
  const fd = openSync(path, O_PATH | constants.O_DIRECTORY);
  try {
    const folder = `/proc/self/fd/${fd}`;
    if (readlinkSync(folder) !== path) throw new Error("its folder has moved");
    const { mode } = fstatSync(fd);
    if ((mode & bits) !== bits) chmodSync(folder, mode | bits);
    work?.(folder);
  } finally {
    closeSync(fd);
  }
}

export function moveOut(path: string, destination: string): void {
  makeFolder(dirname(destination));
  inFolder(dirname(path), 0o300, (folder) => {
    const source = join(folder, basename(path));
    try {
      renameSync(source, destination);
    } catch (error) {
      if (systemCode(error) !== "EXDEV" && systemCode(error) !== "EACCES") throw error;
      // Under this name it is not run, and stays masked, even if the copy fails.
      const harmless = join(folder, `mwk-quarantine-${ownedName()}.env`);
      renameSync(source, harmless);
      cpSync(harmless, destination, { recursive: true, verbatimSymlinks: true });
      rmSync(harmless, { recursive: true, force: true });
    }
  });
}
