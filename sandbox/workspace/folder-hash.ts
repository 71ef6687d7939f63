import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { MwkError } from "../errors.ts";
import { sha256 } from "../hash.ts";

/** SHA-256 over the name, kind and content of every entry. Links are not followed. */
export function hashFolder(folder: string): string {
  const hash = createHash("sha256");
  const visit = (below: string): void => {
    for (const name of readdirSync(join(folder, below)).sort()) {
      const relative = below ? `${below}/${name}` : name;
      const path = join(folder, relative);
      const stats = lstatSync(path);
      if (stats.isDirectory()) visit(relative);
      else if (stats.isSymbolicLink()) hash.update(`link\0${relative}\0${readlinkSync(path)}\0`);
      else if (!stats.isFile()) throw new MwkError("invalid", `${path} is not a file, folder or link. Remove it.`);
      else hash.update(`${stats.mode & 0o100 ? "program" : "file"}\0${relative}\0${sha256(readFileSync(path))}\0`);
    }
  };
  visit("");
  return hash.digest("hex");
}
