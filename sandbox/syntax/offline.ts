import { readScript } from "./script.ts";

const LOCAL =
  /^(|:|\[|test|true|false|echo|printf|cd|pwd|export|set|exit|sleep|date|ls|cat|tee|head|tail|wc|sort|uniq|cut|tr|diff|seq|yes|grep|rg|find|xargs|sed|stat|which|mkdir|touch|cp|mv|rm|ln|chmod)$/;

/** Whether a command plainly has no use for a network. A wrong yes only leaves it without one. */
export function staysOffline(command: string): boolean {
  const { invocations, blindSpot } = readScript(command);
  return (
    !blindSpot &&
    invocations.every(({ program, args }) =>
      program === "git" ? /^(status|branch|rev-parse|ls-files)$/.test(args[0]?.value ?? "") : LOCAL.test(program),
    )
  );
}
