// One ripgrep finds files worth opening. A second, which touches no file, matches the text that `files.read` would
// give for each: so a result can tell nothing that reading would not.
import { isUtf8 } from "node:buffer";
import { accessSync, constants } from "node:fs";
import { createInterface } from "node:readline";
import { setImmediate as pause } from "node:timers/promises";
import { MwkError } from "../../sandbox/errors.ts";
import type { ArgsOf, ResultOf } from "../contract.ts";
import type { Pin } from "../files/pin.ts";
import { type Place, shownPath } from "../files/rules.ts";
import { sieveOf } from "../files/sieve.ts";
import { textOf } from "../files/view.ts";
import type { Call } from "../host.ts";
import { ripgrep } from "./ripgrep.ts";
import { leadsIn } from "./walk.ts";

const MAX_LINE_BYTES = 400;
const NEWLINE = 10;

interface Fed {
  path: string;
  bytes: Buffer;
  /** Where it starts in all that was fed. */
  offset: number;
  /** Lines are counted as far as the last match. */
  counted: number;
  line: number;
}

/** UTF-8 without a BOM, ending with a newline; undefined for a binary file. */
function searchable(bytes: Buffer): Buffer | undefined {
  const text = bytes[0] !== 0xef && isUtf8(bytes) ? bytes : Buffer.from(textOf(bytes));
  if (!text.length || text.includes(0)) return undefined;
  return text.at(-1) === NEWLINE ? text : Buffer.concat([text, Buffer.of(NEWLINE)]);
}

function lineAt(file: Fed, start: number, column: number) {
  const { path, bytes } = file;
  for (; file.counted < start; file.line++) file.counted = bytes.indexOf(NEWLINE, file.counted) + 1;
  const end = bytes.indexOf(NEWLINE, start);
  let from = Math.max(start, Math.min(start + column - MAX_LINE_BYTES / 4, end - MAX_LINE_BYTES));
  let to = Math.min(end, from + MAX_LINE_BYTES);
  const continuesCharacter = (at: number) => (bytes[at] ?? 0) >> 6 === 0b10;
  while (continuesCharacter(from)) from++;
  while (continuesCharacter(to)) to--;
  const text = bytes.toString("utf8", from, to).replace(/\r$/, "");
  return { path, line: file.line, text: `${from > start ? "…" : ""}${text}${to < end ? "…" : ""}` };
}

export async function grep(
  { pattern, glob, limit = 100 }: ArgsOf<"search.grep">,
  call: Call,
  place: Place,
  pin: Pin,
): Promise<ResultOf<"search.grep">> {
  const { host, signal } = call;
  // What cannot be read further down is passed over, but not the very thing that was asked for.
  accessSync(pin.handle, constants.R_OK);
  const expression = ["--crlf", `--regexp=${pattern}`];
  const output = ["--column", "--byte-offset", "--max-columns=1", "--line-buffered", `--max-count=${limit + 1}`];
  const { child, done } = ripgrep(host, [...expression, ...output, "--encoding=none", "--text", "-"], signal);
  const result: ResultOf<"search.grep"> = { matches: [], truncated: false, tooLarge: [] };
  const fed: Fed[] = [];
  createInterface({ input: child.stdout }).on("line", (line) => {
    const [, column = 1, offset = 0] = line.split(":", 3).map(Number);
    while (fed[1] && fed[1].offset <= offset) fed.shift();
    if (result.matches.length === limit) result.truncated = true;
    else if (fed[0]) result.matches.push(lineAt(fed[0], offset - fed[0].offset, column - 1));
  });
  try {
    const sieve = sieveOf(call, place);
    const leads = place.type === "file" ? [pin.path] : await leadsIn(call, pin.path, ["-l", ...expression], glob);
    let offset = 0;
    for (const lead of leads) {
      if (result.truncated || !child.stdin.writable) break;
      const content = sieve.read(lead);
      const path = host.redactor.text(shownPath(lead, host.project));
      if (content === "too large") result.tooLarge.push(path);
      const bytes = content instanceof Buffer && searchable(content);
      if (!bytes) continue;
      fed.push({ path, bytes, offset, counted: 0, line: 1 });
      offset += bytes.length;
      await new Promise((written) => child.stdin.write(bytes, written));
      await pause();
    }
  } finally {
    child.stdin.end();
  }
  const { failed, stderr } = await done;
  if (failed) {
    const cause = stderr.replace(/^rg: /, "").split("\n\n")[0]?.trim();
    throw new MwkError("invalid", `${cause}\nUse Rust regex syntax within one line, and escape ( [ { . * with \\.`);
  }
  return result;
}
