import { forEachChild, parse, type SyntaxNode } from "unbash";
import { nestsTooDeeply } from "./script.ts";

const PLAIN = /^(Script|Statement|AndOr|Pipeline|Command|Word|Literal|Glob|SingleQuoted|DoubleQuoted|FileDescriptor)$/;

/**
 * The words of each command, if `source` is nothing but commands with fixed arguments joined by `;`, `&&`, `||`
 * and `|`: no variables, substitutions, background jobs or redirections to files.
 */
export function plainCommands(source: string): string[][] | undefined {
  const commands: string[][] = [];
  const isPlain = (node: SyntaxNode): boolean => {
    if (node.type === "Redirect") {
      const target = node.target?.text;
      if (!(target === "/dev/null" || (node.operator === ">&" && (target === "1" || target === "2")))) return false;
    } else if (!PLAIN.test(node.type)) return false;
    if ((node.type === "Script" && node.errors?.length) || (node.type === "Statement" && node.background)) return false;
    if (node.type === "Command")
      commands.push([node.name, ...node.args].map((word) => (word?.type === "Word" ? word.value : "")));
    let all = true;
    forEachChild(node, (child) => (all &&= isPlain(child)));
    return all;
  };
  try {
    return !nestsTooDeeply(source) && isPlain(parse(source)) ? commands : undefined;
  } catch {
    return undefined;
  }
}
