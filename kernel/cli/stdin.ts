import { fstatSync } from "node:fs";
import { MwkError } from "../../sandbox/errors.ts";

const MAX_BYTES = 10 * 2 ** 20;
const SOCKET_PATIENCE_MS = 250;

/** What was piped in. With `optional`, a socket that stays silent counts as nothing: programs leave one open by default. */
export async function readPipedInput(optional: boolean): Promise<string> {
  const input = fstatSync(0);
  if (input.isCharacterDevice()) return "";
  const { stdin } = process;
  const silence = optional && input.isSocket() ? setTimeout(() => stdin.push(null), SOCKET_PATIENCE_MS) : undefined;
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of stdin) {
    clearTimeout(silence);
    length += chunk.length;
    if (length > MAX_BYTES)
      throw new MwkError("config", "Standard input is over 10 MiB. Save it in the project, and name the file instead.");
    chunks.push(chunk);
  }
  clearTimeout(silence);
  return new TextDecoder().decode(Buffer.concat(chunks));
}
