// Commands that plainly print what the model may not see. Masks stop the rest; this gives the model the reason.
import { classify, holdsSecret } from "../../sandbox/secrets/classify.ts";
import { fileOperands, hasFlag } from "../../sandbox/syntax/operands.ts";
import { type Invocation, pathOf, type Script } from "../../sandbox/syntax/script.ts";
import type { Project } from "../host.ts";
import { deny, type Verdict } from "../operation.ts";

export const PRINTERS =
  /^(z?cat|bat|tac|rev|nl|head|tail|less|more|od|xxd|hexdump|strings|base(32|64)|sort|uniq|cut|paste|fold|tr|diff|[efz]?grep|rg|ag|ack|sed|[gm]?awk|[jy]q|dd)$/;

export function printedSecrets({ invocations }: Script, project: Project, isSandboxed: boolean): Verdict[] {
  for (const invocation of invocations) {
    for (const name of printed(invocation)) {
      const path = pathOf(name, invocation.folder);
      const kind = path && classify(path, project.root);
      // An .npmrc is often harmless, and the sandbox masks one that is not.
      if (kind === "secret" && (!isSandboxed || holdsSecret(path as string, new Uint8Array()))) {
        const remedy = "Programs may load it; for the names in it, see an example file or ask the person.";
        return [deny("secret-file", `${name} holds secrets, which are never shown to the model. ${remedy}`)];
      }
      if (kind === "git")
        return [deny("git-file", `${name} is one of git's own files, which are not shown. Use a git command instead.`)];
      if (kind === "assistant" && !isSandboxed)
        return [deny("assistant-data", `${name} is another assistant's data. Use the read tool, which asks first.`)];
    }
  }
  return [];
}

function printed(invocation: Invocation): string[] {
  const { program, args, reads, isShown } = invocation;
  if (!isShown) return [];
  if (program === "git" && args.some(({ value }) => value === "show" || value === "cat-file"))
    return args.flatMap(({ value }) => /^(?!-)[^:]*:(.+)/.exec(value)?.[1] ?? []);
  if (program === "") return [];
  const isQuiet =
    (/grep$|^rg$/.test(program) && hasFlag(invocation, /[qclL]/, "--quiet", "--count", "--files-with-matches")) ||
    (program === "sed" && args.some(({ value }) => /^(-[a-zA-Z]*i|--in-place)/.test(value))) ||
    (program === "dd" && args.some(({ value }) => value.startsWith("of=")));
  return PRINTERS.test(program) && !isQuiet ? [...fileOperands(invocation), ...reads] : [];
}
