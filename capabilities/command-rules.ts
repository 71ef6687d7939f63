// What the guard makes of a shell command's text. All of it is pure.
import { plainCommands } from "../sandbox/syntax/plain.ts";
import { readScript } from "../sandbox/syntax/script.ts";
import { forbiddenCommands, forbiddenPaths } from "./command-rules/bans.ts";
import { catastrophic } from "./command-rules/catastrophic.ts";
import { ownAuthority } from "./command-rules/consent.ts";
import { printedSecrets } from "./command-rules/secrets.ts";
import { deny, type Policy, type Verdict } from "./operation.ts";

const MAX_COMMAND = 2 ** 20;

/** `reach` is where it would run: in the sandbox, in one with the real secret files, or outside any. */
export function commandRules(
  command: string,
  policy: Policy,
  reach: "sandbox" | "secrets" | "host" = "sandbox",
): Verdict[] {
  if (command.length > MAX_COMMAND)
    return [deny("long-command", "A command may be 1 MiB long at most. Put long text in a file with the write tool.")];
  // Bash drops a NUL from a script, and would then run something other than what was read here.
  if (command.includes("\0")) return [deny("malformed-command", "A command cannot hold a NUL character. Remove it.")];
  const { project } = policy;
  const script = readScript(command, project);
  return [
    ...catastrophic(script, project),
    ...forbiddenCommands(command, script, policy),
    ...forbiddenPaths(script, policy),
    ...printedSecrets(script, project, reach === "sandbox"),
    ...(reach === "host" ? ownAuthority(command, script, project) : []),
  ];
}

/** Whether each command in it starts with the exact words of a prefix, and the shell itself adds no effect. */
export function withinPrefixes(command: string, prefixes: readonly string[]): boolean {
  const allowed = prefixes.flatMap((prefix) => plainCommands(prefix) ?? []);
  const isAllowed = (words: string[]) => allowed.some((prefix) => prefix.every((word, at) => word === words[at]));
  return plainCommands(command)?.every(isAllowed) ?? false;
}
