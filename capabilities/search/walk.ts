import { existsSync } from "node:fs";
import { join, sep } from "node:path";
import picomatch from "picomatch";
import { MwkError } from "../../sandbox/errors.ts";
import type { Pin } from "../files/pin.ts";
import type { Call } from "../host.ts";
import { ripgrep } from "./ripgrep.ts";

/** Each wildcard multiplies the time that a match can take. */
const MAX_WILDCARDS = 4;

function globTest(glob: string): (path: string) => boolean {
  const tooMany = (text: string, wildcard: RegExp) => (text.match(wildcard)?.length ?? 0) > MAX_WILDCARDS;
  if (tooMany(glob, /\*\*/g) || glob.split(/[/,]/).some((part) => tooMany(part, /\*+/g)))
    throw new MwkError("invalid", `A glob can have ${MAX_WILDCARDS} of ** and ${MAX_WILDCARDS} of * in each name.`);
  return picomatch(glob, { dot: true, basename: !glob.includes("/"), noextglob: true });
}

/**
 * The files under `folder` that ripgrep names when given `selection`, sorted. They are only leads: ripgrep walks by
 * name and knows no policy, so each must be opened and judged before anything is said of it.
 */
export async function walk({ host, signal }: Call, folder: Pin, selection: string[], glob?: string): Promise<string[]> {
  const matches = glob ? globTest(glob) : () => true;
  const args = ["--null", "--hidden", "--no-messages", "--no-ignore-global", "--glob=!.git", ...selection];
  if (!existsSync(join(host.project.root, ".git"))) args.push("--no-require-git");
  // ripgrep's own --glob would bring back ignored files. A type only saves it from opening the others.
  const extension = glob && /(?:^|\/)(\*\.(?:\w+|\{\w+(?:,\w+)+\}))$/.exec(glob)?.[1];
  if (extension && !glob.startsWith("!")) args.push(`--type-add=wanted:${extension}`, "--type=wanted");
  const { child, done } = ripgrep(host, [...args, "."], signal, folder.path);
  child.stdin.end();
  const chunks: Buffer[] = [];
  child.stdout.on("data", (chunk) => chunks.push(chunk));
  await done;
  const prefix = join(folder.path, sep);
  return Buffer.concat(chunks)
    .toString()
    .split("\0")
    .map((name) => name.slice("./".length))
    .filter((name) => name && matches(name))
    .sort()
    .map((name) => prefix + name);
}
