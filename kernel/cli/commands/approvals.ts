import { isAlive } from "../../../sandbox/disk.ts";
import { ApprovalStore } from "../../approvals.ts";
import type { Subcommand } from "../subcommands.ts";
import { localTime } from "../time.ts";

export default ((program, cli) =>
  program
    .command("approvals")
    .description("list what waits for approval, or was refused for want of it")
    .option("--json", "print the requests as JSON")
    .action(({ json }) => {
      cli.requirePerson();
      const requests = new ApprovalStore(cli.project.home).open();
      if (json) return cli.printJson(requests);
      if (requests.length === 0) return cli.print("Nothing needs approval.");
      for (const { at, waiter, facts, summary, hash } of requests) {
        cli.table([[localTime(at), waiter && isAlive(waiter) ? "waiting" : "refused", facts.project, summary]]);
        cli.print(`  mwk approve ${hash}`);
      }
    })) satisfies Subcommand;
