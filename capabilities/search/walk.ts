import { existsSync } from "node:fs";
import { join, sep } from "node:path";
import { setImmediate as pause } from "node:timers/promises";
import picomatch from "picomatch";
import { MwkError } from "../../sandbox/errors.ts";
import type { Call } from "../host.ts";
import { ripgrep } from "./ripgrep.ts";

/** Each wildcard multiplies the time that a match can take. */
const MAX_WILDCARDS = 4;

function globTest(glob: string): (path: string) => boolean {
  const tooMany = (text: string, wildcard: RegExp) => (text.match(wildcard)?.length ?? 0) > MAX_WILDCARDS;
  if (tooMany(glob, /\*\*/g) || glob.split(/[/,]/).some((part) => tooMany(part, /\*+/g)))
    throw new MwkError("invalid", `A glob can have ${MAX_WILDCARDS} of ** and ${MAX_WILDCARDS} of * in each name.`);
  // Parentheses are part of real names, such as `app/(shop)`.
  return picomatch(glob.replace(/(?<!\\)[()]/g, "\\$&"), { dot: true, basename: !glob.includes("/"), noextglob: true });
}

/**
 * Visits the files under `folder` that ripgrep names when given `selection`. They are only leads: ripgrep walks by
 * name and knows no policy, so each must be opened and judged before anything is said of it.
 */
export async function walk({ host, signal }: Call, folder: string, selection: string[], visit: (name: string) => void) {
  const args = ["--null", "--hidden", "--no-messages", "--no-ignore-global", "--glob=!.git", ...selection, "."];
  if (!existsSync(join(host.project.root, ".git"))) args.push("--no-require-git");
  const { child, done } = ripgrep(host, args, signal, folder);
  child.stdin.end();
  let rest = "";
  // Chunk by chunk, so that a large tree never holds up other calls.
  for await (const chunk of child.stdout.setEncoding("utf8")) {
    const names = (rest + chunk).split("\0");
    rest = names.pop() ?? "";
    for (const name of names) visit(name.slice("./".length));
    await pause();
  }
  await done;
}

/** ripgrep's own --glob would bring back ignored files, but a type does not. */
export const ofType = (glob: string): string[] => [`--type-add=wanted:${glob}`, "--type=wanted"];

/** Absolute and sorted. */
export async function leadsIn(call: Call, folder: string, selection: string[], glob?: string): Promise<string[]> {
  const matches = glob ? globTest(glob) : () => true;
  const extension = glob && !glob.startsWith("!") && /(?:^|\/)(\*\.(?:\w+|\{\w+(?:,\w+)+\}))$/.exec(glob)?.[1];
  const names: string[] = [];
  await walk(call, folder, extension ? [...selection, ...ofType(extension)] : selection, (name) => {
    if (matches(name)) names.push(name);
  });
  const prefix = join(folder, sep);
  return names.sort().map((name) => prefix + name);
}
