// What a path held at some moment, as one short string, since a large project keeps many thousands of them.

/** Why a checkpoint holds no copy, in the words of a note. */
export const UNCOVERED = {
  secret: "checkpoints hold no secret files",
  forbidden: "checkpoints hold no forbidden paths",
  repository: "checkpoints hold no git directories",
  generated: "checkpoints hold no dependency or build folders",
  large: "checkpoints hold no file over 16 MiB",
  full: "the project is larger than checkpoints can hold",
  unreadable: "it could not be read",
} as const;
export type Uncovered = keyof typeof UNCOVERED;

/** Where stored bytes lie. */
export interface Blob {
  block: string;
  offset: number;
  size: number;
}

export type Content =
  | { kind: "absent" }
  | ({ kind: "file"; mode: number; hash: string } & Blob)
  | { kind: "link"; target: string }
  | { kind: "folder"; mode: number }
  /** `stamp` tells one state of a file from another. A folder has none. */
  | { kind: "uncovered"; why: Uncovered; stamp: string };

export type Version = string;

export const ABSENT: Version = "";

export function versionOf(content: Content): Version {
  switch (content.kind) {
    case "absent":
      return ABSENT;
    case "file":
      return `f ${content.mode} ${content.hash} ${content.size} ${content.block} ${content.offset}`;
    case "link":
      return `l ${content.target}`;
    case "folder":
      return `d ${content.mode}`;
    case "uncovered":
      return `u ${content.why} ${content.stamp}`;
  }
}

export function contentOf(version: Version): Content {
  const [kind, first = "", second = "", size, block = "", offset] = version.split(" ");
  if (kind === "f")
    return { kind: "file", mode: +first, hash: second, size: Number(size), block, offset: Number(offset) };
  if (kind === "l") return { kind: "link", target: version.slice(2) };
  if (kind === "d") return { kind: "folder", mode: +first };
  return kind === "u" ? { kind: "uncovered", why: first as Uncovered, stamp: second } : { kind: "absent" };
}

export const isFolder = (version: Version): boolean => version[0] === "d";

/** Leaves out where the bytes are stored. */
export const identityOf = (version: Version): string =>
  version[0] === "f" ? version.split(" ", 3).join(" ") : version;

export const isSame = (a: Version, b: Version): boolean => a === b || identityOf(a) === identityOf(b);

/** By absolute path, what it held before and after. */
export type Changes = Map<string, [before: Version, after: Version]>;

/** Adds a later change to the earlier ones. */
export function addChange(changes: Changes, path: string, before: Version, after: Version): void {
  const first = changes.get(path)?.[0] ?? before;
  if (isSame(first, after)) changes.delete(path);
  else changes.set(path, [first, after]);
}
