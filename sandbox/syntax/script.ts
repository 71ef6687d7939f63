// Reads a command line into the programs that it would run. It runs nothing and opens no file.
import { posix } from "node:path";
import { type Command, forEachChild, parse, type Redirection, type SyntaxNode, type Word as SyntaxWord } from "unbash";
import { expand, isOption, literal, programName, UNKNOWN, unknownWord, type Word } from "./words.ts";
import { unwrap } from "./wrappers.ts";

const MAX_WRAPPERS = 16;
const MAX_DEPTH = 120;
const MAX_SUBSTITUTIONS = 32;
const MAX_PATH = 4096;
/** How much text variables and nested scripts may add. A few bytes of `eval` can otherwise ask for any amount. */
const MAX_EXPANSION = 2 ** 18;

export interface Invocation {
  /** Lower-case, without its folder. Empty for a bare redirection. */
  program: string;
  args: Word[];
  /** The working folder, or UNKNOWN. */
  folder: string;
  reads: string[];
  writes: string[];
  /** Whether its output can reach the screen rather than a file or another command's arguments. */
  isShown: boolean;
}

export interface Script {
  /** Wrappers, and what they wrap, each appear. */
  invocations: Invocation[];
  /** Why there may be programs that `invocations` lacks. */
  blindSpot?: string;
  /** It runs code of its own making that is not shell syntax: a file that it wrote, or another language. */
  runsOwnCode: boolean;
  /** It starts processes without end. */
  isForkBomb: boolean;
}

/** The absolute path that an argument names, unless part of it is unknown. */
export function pathOf(value: string, folder: string): string | undefined {
  const isKnown = value && !value.includes(UNKNOWN) && (value[0] === "/" || folder !== UNKNOWN);
  return isKnown && value.length + folder.length <= MAX_PATH ? posix.resolve(folder, value) : undefined;
}

export function readScript(source: string, place = { cwd: UNKNOWN, userHome: UNKNOWN }): Script {
  const reader = new Reader(new Map(Object.entries({ PWD: place.cwd, HOME: place.userHome })));
  reader.read(source, { isShown: true, depth: 0, wrappers: 0 });
  return reader.script;
}

interface Setting {
  isShown: boolean;
  depth: number;
  wrappers: number;
  /** The text on its standard input, where the command line spells it out. */
  input?: Word;
}

const isBranch = (node: SyntaxNode) => /^(If|While|For|ArithmeticFor|Case|AndOr)$/.test(node.type);
const isCall = (node: SyntaxNode, names: RegExp) => node.type === "Command" && names.test(node.name?.value ?? "");
const isBackground = (node: SyntaxNode) => node.type === "Statement" && node.background === true;

/** Looks a few levels down, which is as far as a fork bomb is plain to see. */
function holds(node: SyntaxNode, test: (node: SyntaxNode) => boolean, levels = 8): boolean {
  let found = test(node);
  if (levels > 0) forEachChild(node, (child) => (found ||= holds(child, test, levels - 1)));
  return found;
}

function isForkBomb(node: SyntaxNode): boolean {
  if (node.type === "Function") {
    const isSelf = (call: SyntaxNode) => call.type === "Command" && call.name?.value === node.name.value;
    const forks = (part: SyntaxNode) => (isBackground(part) || part.type === "Pipeline") && holds(part, isSelf, 2);
    return holds(node.body, forks) && !holds(node.body, isBranch);
  }
  return (
    node.type === "While" &&
    node.clause.commands.every(({ command }) => isCall(command, node.kind === "while" ? /^(true|:)$/ : /^false$/)) &&
    node.body.commands.some(isBackground) &&
    !holds(node.body, (part) => isBranch(part) || isCall(part, /^(sleep|wait|read|break|exit|return)$/))
  );
}

/** The parser reads the text again at each level of substitution. */
export function nestsTooDeeply(source: string): boolean {
  let depth = 0;
  for (const [mark] of source.matchAll(/[$<>]\(|\$\{|[)}]/g)) {
    depth = Math.max(0, depth + (mark.length === 2 ? 1 : -1));
    if (depth > MAX_SUBSTITUTIONS) return true;
  }
  return false;
}

class Reader {
  readonly script: Script = { invocations: [], runsOwnCode: false, isForkBomb: false };
  /** The names of the files that it has written so far. */
  private readonly made = new Set<string>();
  private room = MAX_EXPANSION;

  constructor(private readonly variables: Map<string, string>) {}

  private get folder(): string {
    return this.variables.get("PWD") ?? UNKNOWN;
  }

  read(source: string, setting: Setting): void {
    try {
      if (!nestsTooDeeply(source) && this.visit(parse(source), setting)) return;
    } catch {
      // The parser ran out of stack.
    }
    this.script.blindSpot = "it cannot be parsed";
    if (setting.wrappers > 0) return;
    // Bash runs each line that it understands, so take every stretch of words for a command.
    for (const stretch of source.replace(/["'\\]/g, "").split(/[;&|\n(){}`]+/)) {
      const words = stretch.replace(/(?<=\s)(~|\$HOME)/g, () => this.variables.get("HOME") ?? "").match(/\S+/g) ?? [];
      this.run(words.map(literal), [], [], { ...setting, wrappers: 1 });
    }
  }

  /** Returns whether all of it was well formed. */
  private visit(node: SyntaxNode, outer: Setting): boolean {
    if (outer.depth > MAX_DEPTH) return false;
    if (node.type === "Word" && !node.parts) return true;
    let setting = { ...outer, depth: outer.depth + 1 };
    let isWellFormed = !(node.type === "Script" && node.errors?.length);
    const folder = this.folder;
    this.script.isForkBomb ||= isForkBomb(node);
    if (node.type === "Command") setting.isShown &&= /^(echo|printf)$/.test(node.name?.value ?? "");
    if (node.type === "For") this.assign(node.name.value, []);
    if (node.type === "Redirected") setting = this.redirect([], node.redirects, setting);
    forEachChild(node, (child) => {
      isWellFormed = this.visit(child, setting) && isWellFormed;
      if (node.type === "Pipeline") setting = { ...setting, input: this.printedBy(child) };
    });
    if (node.type === "Command") this.redirect(this.wordsOf(node), node.redirects, outer);
    if (node.type === "Assignment")
      this.assign(node.name, node.value.type === "Word" && !node.append ? this.expand(node.value) : []);
    if (/^(Subshell|CommandExpansion|ProcessSubstitution)$/.test(node.type)) this.variables.set("PWD", folder);
    return isWellFormed;
  }

  private expand(word: SyntaxWord): Word[] {
    if (this.room < 0 && word.parts) return [unknownWord];
    const words = expand(word, this.variables);
    for (const { value } of words) this.room -= Math.max(0, value.length - word.text.length) + words.length - 1;
    return words;
  }

  private assign(name: string, words: Word[]): void {
    this.variables.set(name, words.length ? words.map(({ value }) => value).join(" ") : UNKNOWN);
  }

  private wordsOf({ name, args }: Command): Word[] {
    return (name ? [name, ...args] : []).flatMap((word) =>
      word.type === "Word" ? this.expand(word) : literal(word.text),
    );
  }

  private printedBy(node: SyntaxNode): Word | undefined {
    if (node.type !== "Command" || !isCall(node, /^(echo|printf)$/)) return undefined;
    const words = this.wordsOf(node).filter(({ value }, at) => at > 0 && !/^-[neE]+$/.test(value));
    const value = words.map((word) => word.value.replaceAll("\\n", "\n")).join(" ");
    return { value, isCertain: words.every(({ isCertain }) => isCertain) && !/[\\%]/.test(value) };
  }

  /** Records a command with its redirections, and returns the setting that they make. */
  private redirect(argv: Word[], redirects: readonly Redirection[], outer: Setting): Setting {
    const setting = { ...outer };
    const reads: string[] = [];
    const writes: string[] = [];
    for (const redirect of redirects) {
      if (redirect.type === "HereDoc") {
        const { text } = redirect.body;
        setting.input = { value: text, isCertain: redirect.delimiter?.quoted === true || !/[$`\\]/.test(text) };
        continue;
      }
      const target = (redirect.target && this.expand(redirect.target)[0]) ?? unknownWord;
      if (redirect.type === "HereString") setting.input = target;
      else if (redirect.operator === "<") reads.push(target.value);
      else if (!/^(\d+|-|\/dev\/(std(out|err)|tty))$/.test(target.value)) {
        writes.push(target.value);
        this.made.add(programName(target.value));
        const { descriptor } = redirect;
        if (descriptor?.type !== "FileDescriptor" || descriptor.value === 1) setting.isShown = false;
      }
    }
    if (argv.length || redirects.length) this.run(argv, reads, writes, setting);
    return setting;
  }

  private run([name = literal(""), ...args]: Word[], reads: string[], writes: string[], outer: Setting): void {
    const { script, folder } = this;
    const program = programName(name.value);
    script.invocations.push({ program, args, folder, reads, writes, isShown: outer.isShown });
    if (!name.isCertain && (!name.value.includes("/") || program.includes(UNKNOWN)))
      script.blindSpot ??= "a program's name is computed";
    if (/[*?]|\[[^[\]]+\]/.test(program)) script.blindSpot ??= "a program's name is a pattern";
    script.runsOwnCode ||= this.made.has(program);
    if (/^(cp|ln|mv|tee|install)$/.test(program)) for (const { value } of args) this.made.add(programName(value));
    if (program === "cd" || program === "pushd" || program === "popd") {
      const target = args.find(({ value }) => !isOption(value))?.value ?? this.variables.get("HOME") ?? "";
      this.variables.set("PWD", (program !== "popd" && target !== "-" && pathOf(target, folder)) || UNKNOWN);
    }

    const setting = { ...outer, wrappers: outer.wrappers + 1 };
    for (const wrapped of unwrap(program, args)) {
      if (outer.wrappers >= MAX_WRAPPERS) script.blindSpot ??= "it is wrapped too deeply";
      else if ("argv" in wrapped) this.run(wrapped.argv, reads, [], setting);
      else if ("code" in wrapped) script.runsOwnCode = true;
      else if ("script" in wrapped) this.nested(wrapped.script, setting);
      else {
        const file = wrapped.file?.value ?? reads[0] ?? "/dev/stdin";
        if (/^\/dev\/|^\/proc\/|^\0$/.test(file)) this.nested(outer.input ?? unknownWord, setting);
        else script.runsOwnCode ||= this.made.has(programName(file));
      }
    }
    if (program !== "eval" && !/^(cd|pushd|popd|builtin|command)$/.test(program)) this.variables.set("PWD", folder);
  }

  private nested({ value, isCertain }: Word, setting: Setting): void {
    if (!isCertain) this.script.blindSpot ??= "it runs a script that is computed";
    this.room -= value.length;
    if (this.room < 0) this.script.blindSpot ??= "it expands to too much text";
    else this.read(value.replaceAll(UNKNOWN, "$_"), { ...setting, input: undefined });
  }
}
