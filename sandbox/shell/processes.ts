// Which processes belong to which command.
import { readdirSync, readFileSync } from "node:fs";

export interface Owner {
  /** The value of MWK_JOB in its processes. */
  id: string;
  /** Its first process, which also names its process group. */
  leader?: number;
}

function read(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch {
    return "";
  }
}

/** In rising order, so a process that forks and exits cannot slip through the listing. */
export function listPids(proc: string): number[] {
  try {
    return readdirSync(proc).map(Number).filter(Boolean);
  } catch {
    return [];
  }
}

export const jobOf = (proc: string, pid: number): string | undefined =>
  /(?:^|\0)MWK_JOB=(\w+)/.exec(read(`${proc}/${pid}/environ`))?.[1];

/**
 * Those of a sandbox's processes that `owner` started. A daemon has left its parent and its group: it is known by its
 * environment, or failing that by the command that started last before it. `owners` is in the order of starting.
 */
export function ownedBy(proc: string, pids: number[], owner: Owner, owners: Owner[]): number[] {
  const table = new Map<number, { parent: number; group: number }>();
  for (const pid of pids) {
    const stat = read(`${proc}/${pid}/stat`);
    const [, parent, group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    table.set(pid, { parent: Number(parent), group: Number(group) });
  }
  const ownerOf = (pid: number, steps = table.size): Owner | undefined => {
    const { parent = 0, group } = table.get(pid) ?? {};
    const byGroup = owners.find(({ leader }) => leader === group);
    if (byGroup) return byGroup;
    if (table.has(parent) && steps > 0) return ownerOf(parent, steps - 1);
    const id = jobOf(proc, pid);
    return (
      owners.find((other) => other.id === id) ?? owners.findLast(({ leader = 0 }) => leader <= pid) ?? owners.at(-1)
    );
  };
  return [...table.keys()].filter((pid) => ownerOf(pid) === owner);
}
