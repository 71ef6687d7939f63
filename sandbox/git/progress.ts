// The files in which git records a merge, rebase, cherry-pick or bisection that is under way.
import { formatConfig, tryConfig } from "./config.ts";
import { isRefName, linesOf } from "./refs.ts";

export const PROGRESS_FOLDERS = ["rebase-merge", "rebase-apply", "sequencer"];

export const PROGRESS_FILE =
  /^((ORIG|FETCH|MERGE|REBASE|REVERT|CHERRY_PICK|BISECT)_HEAD|MERGE_(MSG|MODE|AUTOSTASH)|SQUASH_MSG|AUTO_MERGE|BISECT_(START|LOG|TERMS|NAMES|EXPECTED_REV|ANCESTORS_OK))$/;

const STEP =
  /^\s*(#|$|(p|pick|r|reword|e|edit|s|squash|f|fixup|d|drop|b|break|l|label|t|reset|m|merge|revert|noop)(\s|$)|(u|update-ref) refs\/heads\/)/;
/** Any other strategy is the name of a program. */
const STRATEGY = /^(ort|recursive|resolve|octopus|ours|subtree)\n?$/;
const QUOTED = String.raw`'(?:[^'\n]|'\\['!]')*'`;
const AUTHOR_SCRIPT = new RegExp(`^(GIT_AUTHOR_(NAME|EMAIL|DATE)=${QUOTED}\n){3}$`);

const only = (test: (text: string) => boolean) => (text: string) => (test(text) ? text : undefined);
const matching = (pattern: RegExp) => only((text) => pattern.test(text));
const isBranch = (name: string) => name.startsWith("refs/heads/") && isRefName(name);
const withoutCommands = (text: string) =>
  text
    .split("\n")
    .filter((line) => STEP.test(line))
    .join("\n");

function plainOptions(text: string): string | undefined {
  const options = tryConfig(Buffer.from(text, "latin1").toString());
  const isPlain = options && (options.get("options.strategy") ?? []).every((name) => STRATEGY.test(name));
  return isPlain ? formatConfig(options).toString("latin1") : undefined;
}

const FILTERS: [RegExp, (text: string) => string | undefined][] = [
  [/^(git-rebase-todo(\.backup)?|done|todo)$/, withoutCommands],
  [/^strategy$/, matching(STRATEGY)],
  [/^opts$/, plainOptions],
  [/^author-script$/, matching(AUTHOR_SCRIPT)],
  [/^apply-opt$/, matching(/^( '(--whitespace=[a-z-]+|--ignore-whitespace|-[Cp]\d+|-q)')*\n?$/)],
  [/^head-name$/, only((text) => /^detached HEAD\n?$/.test(text) || isBranch(text.trimEnd()))],
  [/^update-refs$/, only((text) => linesOf(text).every((line, at) => at % 3 || isBranch(line)))],
  [/^refs-to-delete$/, only((text) => linesOf(text).every((line) => line.startsWith("refs/rewritten/")))],
  [/^BISECT_START$/, matching(/^[^-]/)],
  [/^BISECT_NAMES$/, matching(/^\s*$/)],
  [PROGRESS_FILE, (text) => text],
  [
    /^(\d+|onto|head|orig-head|msgnum|end|interactive|quiet|verbose|signoff|amend|autostash|patch|message(-squash|-fixup)?|current-fixups|squash-onto|stopped-sha|rewritten(-list|-pending)?|strategy_opts|allow_rerere_autoupdate|(drop|keep)_redundant_commits|(no-)?reschedule-failed-exec|cdate_is_adate|ignore_date|abort-safety|next|last|info|msg|final-commit|original-commit|applying|rebasing|keep|messageid|quoted-cr|scissors|sign|threeway|utf8|dirtyindex)$/,
    (text) => text,
  ],
];

/** What the person's git may be given of a file that a sandbox wrote: nothing that names a program. */
export const asData = (fileName: string, text: string): string | undefined =>
  FILTERS.find(([name]) => name.test(fileName))?.[1](text);
