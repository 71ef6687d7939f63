// The programs through which git in a sandbox asks the kernel to reach a remote or to sign.
import type { Config } from "./config.ts";
import { INSIDE } from "./run.ts";

/** A folder for files: `ID.ask` holds a request, and `ID.answer` the answer to it. */
export const REQUESTS = `${INSIDE}/requests`;
export const TOOLS = `${INSIDE}/tools`;

/**
 * A request is its kind, the git directory and a subject, one to a line, and then a body. An answer is `ok` or
 * `failed` and then a body, in which a line that starts with `! ` is a message.
 */
const ASK = String.raw`#!/usr/bin/env bash
ask() {
  local file directory
  file=$(mktemp ${REQUESTS}/XXXXXXXXXX 2>/dev/null) || { echo "mwk: this sandbox cannot ask to $1" >&2; return 1; }
  directory=$(cd "$(git rev-parse --git-common-dir)" && pwd -P)
  { printf '%s\n' "$1" "$directory" "$2"; cat; } >"$file" && mv "$file" "$file.ask" || return 1
  until [ -e "$file.answer" ]; do sleep 0.03; done
  read -r status <"$file.answer"
  sed -n 's/^! //p' "$file.answer" >&2
  sed '1d; /^! /d' "$file.answer"
  rm -f "$file.answer"
  [ "$status" = ok ]
}
`;

/** See gitremote-helpers(7). Before a push it lists the remote as last fetched, so that nothing is sent unasked. */
const REMOTE = String.raw`${ASK}
remote=$1 url=$2 options=
batch() { local line=$1; while [ -n "$line" ]; do printf '%s\n' "$line"; read -r line; done; }
format() { echo ":object-format $(git rev-parse --show-object-format)"; }
resolved() {
  local verb spec force
  while read -r verb spec; do
    force=; [[ $spec = +* ]] && force=+
    IFS=: read -r from to <<<"$(sed 's/^+//' <<<"$spec")"
    echo "push $force$([ -z "$from" ] || git rev-parse --verify -q "$from"):$to"
  done
}
while read -r line; do
  case $line in
    capabilities) printf 'option\nfetch\npush\nobject-format\n\n' ;;
    'option dry-run true' | 'option atomic true' | 'option cas '* | 'option push-option '*)
      options+=$line$'\n'; echo ok ;;
    'option verbosity '* | 'option progress '* | 'option object-format'*) echo ok ;;
    option*) echo unsupported ;;
    'list for-push')
      format
      git for-each-ref --format='%(objectname) refs/heads/%(refname:lstrip=3)' "refs/remotes/$remote/" | grep -v /HEAD$
      echo ;;
    list) format; ask list "$url" </dev/null || exit 1; echo ;;
    fetch*) batch "$line" | ask fetch "$url" || exit 1; echo ;;
    push*) { printf %s "$options"; batch "$line" | resolved; } | ask push "$url" || exit 1; echo ;;
    *) exit 0 ;;
  esac
done
`;

/** Git takes any signature from the program that stands for gpg, so this serves every format. */
const SIGN = String.raw`${ASK}
[[ " $* " = *" -bsau "* ]] || exec gpg "$@"
ask sign '' && printf '\n[GNUPG:] SIG_CREATED \n' >&2
`;

export const HELPERS = { "git-remote-mwk": REMOTE, "mwk-sign": SIGN };

/** The settings that send git to the helpers. `isOutside`: whether the sandbox cannot reach a URL by itself. */
export function routes(carried: Config, isOutside: (url: string) => boolean): Config {
  const config: Config = new Map([["gpg.program", [`${TOOLS}/mwk-sign`]]]);
  for (const start of ["https://", "http://", "ssh://", "git@"]) config.set(`url.mwk::${start}.pushinsteadof`, [start]);
  for (const [key, urls] of carried) {
    if (/^remote\..+\.url$/.test(key) && urls.every(isOutside)) config.set(key.replace(/url$/, "vcs"), ["mwk"]);
  }
  return config;
}
