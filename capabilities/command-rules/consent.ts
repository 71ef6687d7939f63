// Outside a sandbox nothing hides mwk's home or its subcommands, so a command that names them is refused.
import { isInside } from "../../sandbox/paths.ts";
import { type Invocation, pathOf, type Script } from "../../sandbox/syntax/script.ts";
import { matchesGlob, programName } from "../../sandbox/syntax/words.ts";
import type { Project } from "../host.ts";
import { deny, type Verdict } from "../operation.ts";

const CONSENT = /^(approve|deny|grant|revoke|forbid|plugin|mcp|config|login|logout|--approve(=.*)?|--mode(=.*)?)$/;

export function ownAuthority(source: string, script: Script, { home, userHome }: Project): Verdict[] {
  const text = source.replace(/["'\\]/g, "").toLowerCase();
  const spellings = isInside(userHome, home)
    ? [home, ...["~", "$home", "}"].map((start) => start + home.slice(userHome.length))]
    : [home];
  const namesHome =
    /\bmwk_(home|session)\b/.test(text) ||
    spellings.some((spelling) =>
      text.split(spelling.toLowerCase()).some((rest, at) => at > 0 && !/^[\w-]/.test(rest)),
    ) ||
    script.invocations.some((invocation) => reaches(invocation, home));
  if (namesHome) return [deny("own-home", "mwk's home folder holds its keys and policy. No command may name it.")];

  const consents = (words: string[]) => {
    const at = words.findIndex((word) => /^mwk(\.c?js|@.*)?$/.test(programName(word)));
    return at >= 0 && words.slice(at + 1).some((word) => CONSENT.test(word));
  };
  const isConsent =
    script.invocations.some(
      ({ program, args }) =>
        !/^(echo|printf|git|grep|rg)$/.test(program) && consents([program, ...args.map(({ value }) => value)]),
    ) ||
    ((script.blindSpot !== undefined || script.runsOwnCode) && consents(text.split(/[\s;&|()[\],=`]+/)));
  const reason = "Only the person may approve, grant or change policy. Ask them to run this in their own terminal.";
  return isConsent ? [deny("own-consent", reason)] : [];
}

function reaches({ args, reads, writes, folder }: Invocation, home: string): boolean {
  const names = home.toLowerCase().split("/");
  return [...args.map(({ value }) => value), ...reads, ...writes].some((value) => {
    const globs = pathOf(value, folder)?.toLowerCase().split("/") ?? [];
    return names.every(
      (name, at) => (name[0] !== "." || globs[at]?.[0] === ".") && matchesGlob(globs[at] ?? "/", name),
    );
  });
}
