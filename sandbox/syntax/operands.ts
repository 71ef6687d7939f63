// Which of a command's arguments name files.
import type { Invocation } from "./script.ts";
import { isOption } from "./words.ts";

/** Programs whose first operand is a pattern or a script, with their options that take the next word. */
const PATTERN_FIRST: [program: RegExp, valued: RegExp][] = [
  [/^[efz]?grep$/, /^(-[a-zA-Z]*[ABCmd]|--(include|context|max-count))$/],
  [/^(rg|ag|ack)$/, /^(-[a-zA-Z]*[ABCmtTgrjM]|--(type|type-not|i?glob|context|max-count|max-depth|replace))$/],
  [/^([gm]?awk|sed)$/, /^-[Fv]$/],
  [/^[jy]q$/, /^--indent$/],
];
const NOT_A_FILE = /^(--?(exclude|ignore)[\w-]*|--message|-i?(name|path|wholename|regex))$/;

export const hasFlag = ({ args }: Invocation, letters: RegExp, ...long: string[]): boolean =>
  args.some(({ value }) => (/^-[a-zA-Z]+$/.test(value) && letters.test(value)) || long.includes(value));

/** Without options, messages, search patterns and what is named only to be left out. */
export function fileOperands({ program, args }: Invocation): string[] {
  if (program === "echo" || program === "printf") return [];
  const valued = PATTERN_FIRST.find(([names]) => names.test(program))?.[1];
  const operands: string[] = [];
  let awaitsPattern = valued !== undefined;
  for (let at = 0; at < args.length; at++) {
    const value = args[at]?.value ?? "";
    if (!isOption(value)) operands.push(value.replace(/^(if|of)=/, ""));
    else if (NOT_A_FILE.test(value) || valued?.test(value) || (program === "git" && /^-[a-z]*m$/.test(value))) at++;
    else if (/^[jy]q$/.test(program) && /^--arg(json)?$/.test(value)) at += 2;
    else if (/^[jy]q$/.test(program)) continue;
    else if (valued && /^(-[a-zA-Z]*[ef]|--regexp|--expression|--file)$/.test(value)) {
      awaitsPattern = false;
      if (!/(f|file)$/.test(value)) at++;
    } else if (/^--[\w-]{0,30}(file|output|config|dir)[\w-]{0,30}=/.test(value) && !/^--(exclude|ignore)/.test(value))
      operands.push(value.slice(value.indexOf("=") + 1));
  }
  return awaitsPattern ? operands.slice(1) : operands;
}
