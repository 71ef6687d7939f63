import { savedSessions, summarise } from "../../../capabilities/conversation/log.ts";
import type { Subcommand } from "../subcommands.ts";
import { localTime } from "../time.ts";

export default ((program, cli) =>
  program
    .command("sessions")
    .description("list this project's saved sessions, newest first")
    .option("--json", "print them as JSON")
    .action(({ json }) => {
      const sessions = savedSessions(cli.project).map(summarise);
      if (json) return cli.printJson(sessions);
      if (sessions.length === 0) return cli.print("This project has no saved sessions.");
      cli.table(
        sessions.map(({ id, updatedAt, inUse, title }) => [id, localTime(updatedAt), (inUse ? "(open) " : "") + title]),
      );
    })) satisfies Subcommand;
