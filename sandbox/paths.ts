import { join, sep } from "node:path";

/** Whether `path` is `folder` or lies below it. Both are absolute and normalised. */
export const isInside = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);

/** A file of the build. Every bundle of the kernel sits directly in that folder. */
export const builtFile = (...parts: string[]): string => join(__dirname, ...parts);
