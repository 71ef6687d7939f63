// Commands and paths that the person has forbidden.
import { resolve } from "node:path";
import { isInside } from "../../sandbox/paths.ts";
import { banMatcher } from "../../sandbox/secrets/bans.ts";
import { fileOperands } from "../../sandbox/syntax/operands.ts";
import { type Invocation, pathOf, readScript, type Script } from "../../sandbox/syntax/script.ts";
import { isOption, matchesGlob, programName, UNKNOWN, type Word } from "../../sandbox/syntax/words.ts";
import type { BanKind } from "../names.ts";
import { ask, deny, type Policy, type Verdict } from "../operation.ts";
import { PRINTERS } from "./secrets.ts";

const TAKES_FILES = /^(rm|rmdir|mv|cp|ln|ls|cd|tee|touch|mkdir|chmod|find|tar|zip|rsync|wc|stat|tree|du|source|\.)$/;
const REMEDY = "Do without it, or ask the person to suspend the ban with request_access {ban, kind}.";

const banned = ({ bans }: Policy, kind: BanKind) => bans.filter((ban) => ban.kind === kind).map(({ value }) => value);

export function forbiddenCommands(source: string, script: Script, policy: Policy): Verdict[] {
  return banned(policy, "command").flatMap((ban) => {
    const wanted = readScript(ban, policy.project).invocations.filter(({ program }) => program);
    const runs = (same: Same) =>
      wanted.length > 0 && wanted.every((one) => script.invocations.some((given) => matches(one, given, same)));
    const refusal = deny("forbidden-command", `The command "${ban}" is forbidden in this project. ${REMEDY}`);
    if (runs(isSame)) return refusal;
    const doubt = script.blindSpot ?? (runs(mayBeSame) ? "an argument is computed" : undefined);
    if ((doubt || script.runsOwnCode) && mentions(source, wanted)) return refusal;
    if (!doubt) return [];
    const reason = `mwk cannot tell whether this runs the forbidden "${ban}", because ${doubt}. Spell the command out.`;
    return ask("unreadable-command", reason);
  });
}

type Same = (wanted: string, given: Word) => boolean;
const isSame: Same = (wanted, { value }) => matchesGlob(wanted, value);
const mayBeSame: Same = (wanted, given) =>
  isSame(wanted, given) || (!given.isCertain && matchesGlob(given.value.replaceAll(UNKNOWN, "*"), wanted));

/** The ban's options may come anywhere and in any grouping; its other words in order, the first of them first. */
function matches(ban: Invocation, { program, args }: Invocation, same: Same): boolean {
  if (!matchesGlob(ban.program, program)) return false;
  const words = ban.args.map(({ value }) => value);
  const letters = args.map(({ value }) => (/^-[a-zA-Z]+$/.test(value) ? value : "")).join("");
  const hasOption = (option: string) =>
    args.some((arg) => same(option, arg) || arg.value.startsWith(`${option}=`)) ||
    (/^-[a-zA-Z]+$/.test(option) && [...option].every((letter) => letters.includes(letter)));
  if (!words.filter(isOption).every(hasOption)) return false;

  const operands = words.filter((word) => !isOption(word));
  let found = 0;
  for (const [at, arg] of args.entries()) {
    const wanted = operands[found];
    if (wanted === undefined) break;
    if (same(wanted, arg)) found++;
    // What follows an option may be its value, as in `git -C app push`.
    else if (found === 0 && !isOption(arg.value) && !isOption(args[at - 1]?.value ?? "")) return false;
  }
  return operands.slice(found).every((word) => word === "*");
}

function mentions(source: string, wanted: Invocation[]): boolean {
  const text = source.replace(/\\n/g, " ");
  const spellings = `${text} ${text.replace(/["'\\]/g, "")}`;
  const words = new Set(spellings.split(/[\s;&|(){}[\]<>`"',=$!]+/).map(programName));
  return wanted.every(
    ({ program, args }) => words.has(program) && args.every(({ value }) => words.has(programName(value))),
  );
}

/** The sandbox hides these paths anyway. Refusing by name gives the model the reason. */
export function forbiddenPaths({ invocations }: Script, policy: Policy): Verdict[] {
  const patterns = banned(policy, "path");
  if (patterns.length === 0) return [];
  const { root } = policy.project;
  const banOf = banMatcher(root, patterns);
  for (const invocation of invocations) {
    const { program, folder, reads, writes } = invocation;
    // To other programs a bare word is rarely a file: `npm run build` does not name build/.
    const takesFiles = TAKES_FILES.test(program) || PRINTERS.test(program);
    const operands = fileOperands(invocation).filter((value) => takesFiles || /[./]/.test(value));
    const removed = program === "rm" ? operands : program === "mv" ? operands.slice(0, -1) : [];
    const pathsOf = (values: string[]) => values.flatMap((value) => pathOf(value, folder) ?? []);
    const ban =
      pathsOf([...operands, ...reads, ...writes])
        .map(banOf)
        .find(Boolean) ??
      patterns.find((pattern) => pathsOf(removed).some((path) => isInside(path, resolve(root, pattern))));
    if (ban) return [deny("forbidden-path", `The path "${ban}" is forbidden in this project. ${REMEDY}`)];
  }
  return [];
}
