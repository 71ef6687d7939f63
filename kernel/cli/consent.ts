// How a subcommand gets the person's yes.
import { createInterface } from "node:readline/promises";
import type { ApprovalRequest } from "../../capabilities/contract.ts";
import type { Host } from "../../capabilities/host.ts";
import { visible } from "../../capabilities/visible.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { hashFacts } from "../approvals.ts";

export const APPROVE_OPTION = ["--approve <hash>", "go ahead if the facts still have this hash"] as const;

export const hasTerminal = (): boolean => Boolean(process.stdin.isTTY && process.stdout.isTTY);

export function describeRequest({ facts, agent, summary, reason, detail }: ApprovalRequest): string {
  const who = agent ? `${facts.plugin}, for the sub-agent ${agent},` : facts.plugin;
  const shown = detail?.text.trimEnd().replace(/^/gm, "  | ");
  const lines = [`In ${facts.project}, ${who} asks to: ${summary.replaceAll("\n", "\\n")}`, reason, shown];
  return lines.filter(Boolean).join("\n");
}

export async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const closed = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const answer = await Promise.race([terminal.question(`${question} [y/N] `).catch(() => ""), closed]);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** Whether the person says yes to `text`. Without a terminal or the right hash it throws, for exit code 3. */
async function decide(hash: string, text: string, approve: string | string[] = []): Promise<boolean> {
  const given = [approve].flat();
  const print = (line: string) => process.stdout.write(`${visible(line)}\n`);
  print(text);
  if (given.includes(hash)) return true;
  if (given.length > 0) print("\nThe hash given with --approve is not the hash of these facts.");
  if (hasTerminal()) return confirm("\nGo ahead?");
  print(`\nTo go ahead, repeat the command with:\n--approve ${hash}`);
  // No message: the hash has to be the last thing printed.
  throw new MwkError("consent", "");
}

/** Returns once the person has said yes to `facts`, which `text` puts into words. Returns their hash. */
export async function consent(facts: unknown, text: string, approve?: string | string[]): Promise<string> {
  const hash = hashFacts(facts);
  if (await decide(hash, text, approve)) return hash;
  throw new MwkError("denied", "Declined. Nothing was changed.");
}

/** Makes this command the trust surface. The promise rejects when a request cannot be answered here. */
export function answerApprovals(
  host: Host,
  signal: AbortSignal,
  approve?: string | string[],
  onUnanswered?: (request: ApprovalRequest) => void,
): Promise<never> {
  let queue: Promise<unknown> = Promise.resolve();
  return new Promise((_, reject) => {
    host.broker.listen((event) => {
      if (event.type !== "request") return;
      const { request } = event;
      queue = queue.then(async () => {
        const allow = await decide(request.hash, describeRequest(request), approve).catch((error) => {
          onUnanswered?.(request);
          throw error;
        });
        host.broker.answer(request.hash, allow ? { allow, reach: "once" } : { allow });
      });
      queue.catch(reject);
    }, signal);
  });
}
