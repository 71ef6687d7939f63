import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { MwkError } from "../../sandbox/errors.ts";
import { readPipedInput } from "./stdin.ts";

/** A secret typed without echo, or piped in. It is never an argument, which other processes could read. */
export async function readSecret(label: string): Promise<string> {
  const secret = (process.stdin.isTTY ? await typeHidden(label) : await readPipedInput(false)).trim();
  if (!secret) throw new MwkError("config", `No ${label} was given. Type it when asked, or pipe it in.`);
  return secret;
}

async function typeHidden(label: string): Promise<string> {
  const nowhere = new Writable({ write: (_, __, done) => done() });
  const terminal = createInterface({ input: process.stdin, output: nowhere, terminal: true });
  process.stderr.write(`${label} (hidden): `);
  try {
    return await terminal.question("");
  } finally {
    terminal.close();
    process.stderr.write("\n");
  }
}
