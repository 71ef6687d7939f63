import { answerRequest } from "../answer.ts";
import type { Subcommand } from "../subcommands.ts";

export default ((program, cli) =>
  program
    .command("approve <hash>")
    .description("show a request again and let exactly that through once")
    .action((hash) => answerRequest(cli, hash, true))) satisfies Subcommand;
