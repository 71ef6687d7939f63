import { isAlive } from "../../sandbox/disk.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { ApprovalStore } from "../approvals.ts";
import { Journal } from "../journal.ts";
import type { Cli } from "./cli.ts";
import { confirm, describeRequest, hasTerminal } from "./consent.ts";

/** Shows a request again and answers it. A whole hash is a yes in itself; the start of one is asked about. */
export async function answerRequest(cli: Cli, given: string, allow: boolean): Promise<void> {
  cli.requirePerson();
  const { home } = cli.project;
  const store = new ApprovalStore(home);
  const [request, ...others] = store.open().filter(({ hash }) => hash.startsWith(given.toLowerCase()));
  if (!request || others.length > 0) {
    const problem = request ? "Several requests have hashes that start so" : "No open request has that hash";
    throw new MwkError("config", `${problem}. "mwk approvals" lists them.`);
  }
  const { hash, facts, summary, session, waiter } = request;
  cli.print(describeRequest(request));
  if (allow && given.length < hash.length) {
    if (!hasTerminal()) {
      cli.print(`\nTo go ahead, give the whole hash:\nmwk approve ${hash}`);
      throw new MwkError("consent", "");
    }
    if (!(await confirm("\nAllow it once?"))) throw new MwkError("denied", "Left unanswered.");
  }
  const journal = new Journal(home, facts.project, (text) => text);
  const record = { session, plugin: "cli", action: "approval.answer", summary: `answer: ${summary}` };
  journal.append("decision", { ...record, allowed: allow, by: "command line", approval: hash });
  journal.dispose();
  store.answer(hash, allow);
  const next =
    waiter && isAlive(waiter)
      ? "The run goes on."
      : "Run the task again within the hour, and exactly this goes through.";
  cli.print(allow ? `\nApproved once. ${next}` : "\nDenied.");
}
