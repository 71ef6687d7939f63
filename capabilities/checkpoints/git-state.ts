// Branches and the index, as a step records them.
import type { GitState } from "../git/mirror.ts";
import type { Blocks } from "./blocks.ts";
import type { Step, StoredGit } from "./store.ts";

/** `git status` rewrites the index without staging anything. */
async function stagesTheSame(a?: Uint8Array, b?: Uint8Array): Promise<boolean> {
  if (a === b || (a && b && Buffer.compare(a, b) === 0)) return true;
  const { parseIndex, sameContent } = await import("../../sandbox/git/index-file.ts");
  return (["sha1", "sha256"] as const).some((hash) => {
    try {
      const [first = [], second = []] = [a, b].map((bytes) => parseIndex(bytes && Buffer.from(bytes), hash));
      const isSame = (entry: (typeof first)[number], at: number) =>
        entry.path === second[at]?.path && sameContent(entry, second[at]);
      return first.length === second.length && first.every(isSame);
    } catch {
      return false;
    }
  });
}

const movedRefs = (a: Pick<GitState, "refs">, b: Pick<GitState, "refs">): string[] =>
  Object.keys({ ...a.refs, ...b.refs }).filter((name) => a.refs[name] !== b.refs[name]);

/** Only what moved, or undefined if nothing did. */
export async function gitChange(blocks: Blocks, before?: GitState, after?: GitState): Promise<Step["git"]> {
  if (!before || !after) return undefined;
  const moved = movedRefs(before, after);
  const isIndexMoved = !(await stagesTheSame(before.index, after.index));
  if (moved.length === 0 && before.head === after.head && !isIndexMoved) return undefined;
  const store = ({ head, refs, index }: GitState): StoredGit => ({
    head,
    refs: Object.fromEntries(Object.entries(refs).filter(([name]) => moved.includes(name))),
    index: isIndexMoved ? blocks.put(index ?? new Uint8Array()) : undefined,
  });
  return [store(before), store(after)];
}

/** The repository as it is now, with the parts that a step moved as they were at one end of it. */
export async function gitStateAt(
  blocks: Blocks,
  change: [StoredGit, StoredGit],
  end: 0 | 1,
  now: GitState,
): Promise<GitState> {
  const { head, refs, index } = change[end];
  const moved = new Set(movedRefs(...change));
  const untouched = Object.entries(now.refs).filter(([name]) => !moved.has(name));
  const stored = index?.size ? await blocks.get(index) : undefined;
  return {
    head: change[0].head === change[1].head ? now.head : head,
    refs: { ...Object.fromEntries(untouched), ...refs },
    index: !index || (end === 1 && (await stagesTheSame(stored, now.index))) ? now.index : stored,
  };
}

const short = (target: string): string =>
  target.startsWith("ref") ? target.replace(/^(?:ref: )?refs\/(?:heads\/)?/, "") : target.slice(0, 10);

/** What reversing the change does, one line for each part. */
export function describeGitChange([before, after]: [StoredGit, StoredGit]): string[] {
  const refs = movedRefs(before, after).map((name) => {
    const [from, to] = [after.refs[name], before.refs[name]];
    if (!to) return `delete ${short(name)} (at ${short(from ?? "")})`;
    return from
      ? `move ${short(name)} from ${short(from)} to ${short(to)}`
      : `bring back ${short(name)} at ${short(to)}`;
  });
  const head = before.head === after.head ? [] : [`switch from ${short(after.head)} to ${short(before.head)}`];
  return [...refs, ...head, ...(before.index ? ["put back what was staged"] : [])];
}
