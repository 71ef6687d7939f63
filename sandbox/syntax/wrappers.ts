// Programs that run other programs, and where each keeps what it runs.
import { isOption, literal, UNKNOWN, unknownWord, type Word } from "./words.ts";

export type Wrapped =
  | { argv: Word[] }
  | { script: Word }
  /** A shell that reads its script from this file, or without one from its input. */
  | { file: Word | undefined }
  /** Code in another language. */
  | { code: Word };

/** By program: the options that take the next word, and how many operands come before the command. */
const PREFIXES = new Map<string, [valued?: RegExp, operands?: number]>(
  Object.entries({
    builtin: [],
    busybox: [],
    bunx: [],
    caffeinate: [/^-[tw]$/],
    chronic: [],
    chroot: [/^--(userspec|groups)$/, 1],
    chrt: [undefined, 1],
    command: [],
    "cross-env": [],
    doas: [/^-[uC]$/],
    env: [/^(-[uCa]|--unset|--chdir|--argv0)$/],
    exec: [/^-a$/],
    fakeroot: [],
    flock: [/^(-[wE]|--timeout|--wait|--conflict-exit-code)$/, 1],
    ionice: [/^(-[cn]|--class|--classdata)$/],
    ltrace: [/^-[eo]$/],
    nice: [/^(-n|--adjustment)$/],
    nohup: [],
    npx: [/^(-p|--package)$/],
    nsenter: [/^(-[tSG]|--target)$/],
    parallel: [/^(-[jnIN]|--jobs)$/],
    prlimit: [],
    setsid: [],
    stdbuf: [/^(-[ioe]|--input|--output|--error)$/],
    strace: [/^-[eopsPEu]$/],
    sudo: [/^(-[a-zA-Z]*[ughpCDRTrtU]|--user|--group|--chdir|--prompt)$/],
    taskset: [undefined, 1],
    time: [/^(-[fo]|--format|--output)$/],
    timeout: [/^(-[sk]|--signal|--kill-after)$/, 1],
    unbuffer: [],
    unshare: [/^-[RwSG]$/],
    uvx: [/^--(from|with|python)$/],
    watch: [/^(-n|--interval)$/],
    xargs: [/^(-[0rtpx]*[aEdILnPs]|--(arg-file|delimiter|max-args|max-procs|max-chars))$/],
    "xvfb-run": [/^-[nsef]$/],
  }),
);
const RUNNERS = /^(npm (exec|x)|(pnpm|yarn) (exec|dlx)|bun x|(uv|poetry|pipenv|pdm|pipx|conda) run|bundle exec)$/;
const SHELL = /^(a|ba|da|k|mk|z|fi|tc|c)?sh$/;
const INTERPRETER = /^(python[\d.]*|node|deno|bun|perl|ruby|php|lua|[gm]?awk)$/;
const SPAWNS = /system|exec|spawn|popen|subprocess|child_process|Command|`|\bqx\b/i;
/** By program, the option whose value is a shell script. */
const SCRIPT_OPTIONS = new Map(
  Object.entries({
    su: /^(-[a-z]*c|--command)$/,
    runuser: /^(-c|--command)$/,
    script: /^(-[a-z]*c|--command)$/,
    flock: /^(-c|--command)$/,
    npx: /^(-c|--call)$/,
    npm: /^(-c|--call)$/,
    git: /^(-x|--exec|foreach)$/,
  }),
);

const joined = (words: Word[]): Word => ({
  value: words.map(({ value }) => value).join(" "),
  isCertain: words.every(({ isCertain }) => isCertain),
});

/** What `program` runs when given `args`. */
export function unwrap(program: string, args: Word[]): Wrapped[] {
  const values = args.map(({ value }) => value);
  if (SHELL.test(program)) return ofShell(args);
  if (INTERPRETER.test(program)) return args.filter(({ value }) => SPAWNS.test(value)).map((code) => ({ code }));
  if (program === "eval") return [{ script: joined(args) }];
  if (program === "source" || program === ".") return [{ file: args[0] }];
  if (program === "trap")
    return afterOptions(args, 0)
      .map((script) => ({ script }))
      .slice(0, 1);
  if (program === "alias")
    return args.map((word) => ({ script: { ...word, value: word.value.replace(/^[^=]*=?/, "") } }));
  if (program === "find") return ofFind(args);
  if (program === "command" && /^-[vV]$/.test(values[0] ?? "")) return [];
  if (program === "git" && values[0] === "bisect" && values[1] === "run") return [{ argv: args.slice(2) }];

  const split = program === "env" ? values.findIndex((value) => /^(-i?S|--split-string)/.test(value)) : -1;
  if (split >= 0) {
    const rest = joined(args.slice(split));
    return [{ script: { ...rest, value: rest.value.replace(/^(-i?S|--split-string=?)/, "env ") } }];
  }
  const scriptOption = SCRIPT_OPTIONS.get(program);
  const script = scriptOption && args.find((_, at) => scriptOption.test(values[at - 1] ?? ""));
  if (script) return [{ script }];
  const alias = program === "git" && args.find(({ value }) => /^alias\.[^=]+=/.test(value));
  if (alias) return [{ script: literal(alias.value.replace(/^[^=]+=(!?)/, (_, bang) => (bang ? "" : "git "))) }];
  if (RUNNERS.test(`${program} ${values[0]}`))
    return [{ argv: afterOptions(args.slice(1), 0, /^(-[pnw]|--(package|with|python|filter|name))$/) }];

  const prefix = PREFIXES.get(program);
  if (!prefix) return [];
  const argv = afterOptions(args, prefix[1] ?? 0, prefix[0]);
  if (program === "watch" || program === "parallel") return [{ script: joined(argv) }];
  if (program !== "xargs" || argv.length === 0) return [{ argv }];
  const slot = /(?:^| )-I ?(\S+)/.exec(values.join(" "))?.[1];
  return [{ argv: slot ? argv.map((word) => filled(word, slot)) : [...argv, unknownWord] }];
}

const filled = (word: Word, slot: string): Word =>
  word.value.includes(slot) ? { value: word.value.replaceAll(slot, UNKNOWN), isCertain: false } : word;

function afterOptions(args: Word[], operands: number, valued?: RegExp): Word[] {
  let left = operands;
  for (let at = 0; at < args.length; at++) {
    const { value } = args[at] as Word;
    if (valued?.test(value)) at++;
    else if (!/^(-|\w+=)/.test(value) && left-- === 0) return args.slice(at);
  }
  return [];
}

function ofShell(args: Word[]): Wrapped[] {
  const rest = afterOptions(
    args.map((word) => (/^\w+=/.test(word.value) ? { ...word, value: ` ${word.value}` } : word)),
    0,
    /^([-+][a-zA-Z]*[oO]|--rcfile|--init-file)$/,
  );
  const options = args.slice(0, args.length - rest.length).map(({ value }) => value);
  const has = (letter: string) => options.some((option) => /^-\w+$/.test(option) && option.includes(letter));
  if (has("c")) return rest[0] ? [{ script: rest[0] }] : [];
  if (has("n") || options.includes("--version")) return [];
  return [{ file: has("s") ? undefined : rest[0] }];
}

function ofFind(args: Word[]): Wrapped[] {
  const found: { argv: Word[] }[] = [];
  let argv: Word[] | undefined;
  for (const word of args) {
    if (argv && /^[;+]$/.test(word.value)) argv = undefined;
    else if (argv) argv.push(filled(word, "{}"));
    else if (isOption(word.value) && /^-(exec|ok)(dir)?$/.test(word.value)) {
      argv = [];
      found.push({ argv });
    }
  }
  return found;
}
