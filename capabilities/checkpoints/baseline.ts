// The stored version of every covered path, as of the last look.
import { readFileSync } from "node:fs";
import { folderOfLine, formatLine, type Row, rowOfLine } from "../../sandbox/workspace/snapshot.ts";
import { contentOf, type Version } from "./version.ts";

export interface Entry {
  time: number;
  inode: number;
  version: Version;
}

export interface Folder {
  stamp: string;
  entries: Map<string, Entry>;
}

interface Header {
  format: 1;
  lines: number;
  blocks: Record<string, [files: number, bytes: number]>;
}

export class Baseline {
  /** By block, how much of it is in use. */
  readonly blocks = new Map<string, [files: number, bytes: number]>();
  bytes = 0;
  /** Whether it differs from the file that it was loaded from or saved to. */
  isChanged = false;
  /** A folder is its line until it is used. */
  readonly #folders = new Map<string, string | Folder>();

  /** Undefined if the file is missing, cut short or from another version. */
  static load(file: string): Baseline | undefined {
    try {
      const [first = "", ...lines] = readFileSync(file, "utf8").split("\n");
      const header = JSON.parse(first) as Header;
      if (header.format !== 1 || lines.pop() !== "" || lines.length !== header.lines) return undefined;
      const baseline = new Baseline();
      for (const line of lines) baseline.#folders.set(folderOfLine(line), line);
      for (const [block, use] of Object.entries(header.blocks)) {
        baseline.blocks.set(block, use);
        baseline.bytes += use[1];
      }
      return baseline;
    } catch {
      return undefined;
    }
  }

  lines(): string[] {
    return Array.from(this.#folders, ([path, folder]) => {
      if (typeof folder === "string") return folder;
      const row: Row = { stamp: folder.stamp, names: [], times: [], inodes: [], versions: [] };
      for (const [name, { time, inode, version }] of folder.entries) {
        row.names.push(name);
        row.times.push(time);
        row.inodes.push(inode);
        row.versions.push(version);
      }
      const line = formatLine(path, row);
      this.#folders.set(path, line);
      return line;
    });
  }

  format(): string {
    const header: Header = { format: 1, lines: this.#folders.size, blocks: Object.fromEntries(this.blocks) };
    return [JSON.stringify(header), ...this.lines(), ""].join("\n");
  }

  paths(): string[] {
    return [...this.#folders.keys()];
  }

  has(path: string): boolean {
    return this.#folders.has(path);
  }

  /** Makes an empty one if there is none. Ask again after `lines()`. */
  folder(path: string): Folder {
    const known = this.#folders.get(path);
    if (typeof known === "object") return known;
    const folder: Folder = { stamp: "", entries: new Map() };
    if (known) {
      const { stamp, names, times, inodes, versions } = rowOfLine(known);
      folder.stamp = stamp;
      for (const [at, name] of names.entries()) {
        folder.entries.set(name, { time: times[at] ?? 0, inode: inodes[at] ?? 0, version: versions[at] ?? "" });
      }
    }
    this.#folders.set(path, folder);
    return folder;
  }

  set({ entries }: Folder, name: string, entry: Entry | undefined): void {
    const old = entries.get(name);
    if (old?.version === entry?.version && old?.time === entry?.time && old?.inode === entry?.inode) return;
    if (old) this.#count(old.version, -1);
    if (entry) this.#count(entry.version, 1);
    if (entry) entries.set(name, entry);
    else entries.delete(name);
    this.isChanged = true;
  }

  /** Drops one folder, but not those below it. */
  delete(path: string): void {
    for (const { version } of this.folder(path).entries.values()) this.#count(version, -1);
    this.#folders.delete(path);
    this.isChanged = true;
  }

  #count(version: Version, sign: 1 | -1): void {
    const content = contentOf(version);
    if (content.kind !== "file") return;
    const [files, bytes] = this.blocks.get(content.block) ?? [0, 0];
    if (files + sign > 0) this.blocks.set(content.block, [files + sign, bytes + sign * content.size]);
    else this.blocks.delete(content.block);
    this.bytes += sign * content.size;
  }
}
