// The few commands that never run. The sandbox is the wall; this list spares people who have none.
import { fileOperands, hasFlag } from "../../sandbox/syntax/operands.ts";
import { type Invocation, pathOf, type Script } from "../../sandbox/syntax/script.ts";
import { isOption, matchesGlob } from "../../sandbox/syntax/words.ts";
import type { Project } from "../host.ts";
import { deny, type Verdict } from "../operation.ts";

const DISK = /^\/dev\/((s|h|v|xv)d[a-z*?]|nvme|mmcblk|r?disk|md\d|dm-\d|mapper\/|root$)/;
const OVERWRITES = /^(mkfs(\..+)?|mke2fs|mkswap|newfs.*|wipefs|blkdiscard|shred|tee|[sg]?fdisk|s?gdisk|parted)$/;
const SYSTEM = ["/bin", "/boot", "/etc", "/lib", "/sbin", "/usr", "/var"];
/** What `find` may be given and still select everything. */
const FIND_ALL = /^-(delete|depth|xdev|mount|mindepth|type|print|exec|execdir|[HLP])$/;

export function catastrophic({ invocations, isForkBomb }: Script, project: Project): Verdict[] {
  let harm = isForkBomb ? "start processes without end" : undefined;
  for (const invocation of invocations) harm ??= harmOf(invocation, project);
  return harm ? [deny("catastrophic-command", `This command would ${harm}, so it never runs, in any mode.`)] : [];
}

function harmOf(invocation: Invocation, project: Project): string | undefined {
  const pathsOf = (values: string[]) => values.flatMap((value) => pathOf(value, invocation.folder) ?? []);
  const disk = pathsOf([...invocation.writes, ...overwritten(invocation)]).find((path) => DISK.test(path));
  if (disk) return `overwrite the disk ${disk}`;

  const changesOwners = /^ch(mod|own|grp)$/.test(invocation.program) && hasFlag(invocation, /R/, "--recursive");
  const targets = pathsOf(changesOwners ? fileOperands(invocation) : removed(invocation));
  if (targets.length === 0) return undefined;
  const reaches = (precious: string) => targets.some((target) => covers(target, precious));
  if (["/", ...SYSTEM].some(reaches)) return "destroy the system's own folders";
  if (reaches(project.userHome)) return "destroy the home folder";
  const history = ["", "/objects", "/refs", "/HEAD"].map((part) => `${project.root}/.git${part}`);
  return !changesOwners && history.some(reaches) ? "destroy the repository's .git" : undefined;
}

function overwritten(invocation: Invocation): string[] {
  const values = invocation.args.map(({ value }) => value);
  const { program } = invocation;
  if (program === "dd") return values.filter((value) => value.startsWith("of=")).map((value) => value.slice(3));
  if (program === "cp") return values.slice(-1);
  if (program === "diskutil" && /^(erase|zero|random|secureErase)/i.test(values[0] ?? ""))
    return values.map((value) => value.replace(/^disk/, "/dev/disk"));
  const onlyLooks = values.some((value) => /^(-l|--list|print|--print|--dump)$/.test(value));
  return OVERWRITES.test(program) && !onlyLooks ? values : [];
}

function removed(invocation: Invocation): string[] {
  const { program, args } = invocation;
  if (program === "rimraf" || (program === "rm" && hasFlag(invocation, /r/i, "--recursive")))
    return fileOperands(invocation);
  if (program === "mv") return hasFlag(invocation, /t/) ? [] : fileOperands(invocation).slice(0, -1);
  if (program !== "find") return [];
  const values = args.map(({ value }) => value);
  const action = values.findIndex(
    (value, at) => value === "-delete" || (/^-exec/.test(value) && values[at + 1] === "rm"),
  );
  const before = values.slice(0, action);
  if (action < 0 || before.some((value) => (isOption(value) && !FIND_ALL.test(value)) || value === "l")) return [];
  const starts = before.filter((value, at) => !isOption(value) && !/^-(type|mindepth)$/.test(before[at - 1] ?? ""));
  return starts.length ? starts : ["."];
}

/** Whether a path, which may hold globs, is `precious`, a folder above it, or everything in it. */
function covers(target: string, precious: string): boolean {
  const [globs, names] = [target, precious].map((path) => path.toLowerCase().split("/").filter(Boolean)) as [
    string[],
    string[],
  ];
  return globs.every((glob, at) => {
    const name = names[at];
    if (name === undefined) return at === names.length && /^\*+$/.test(glob);
    return (name[0] !== "." || glob[0] === ".") && matchesGlob(glob, name);
  });
}
