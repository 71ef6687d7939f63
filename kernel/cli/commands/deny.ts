import { answerRequest } from "../answer.ts";
import type { Subcommand } from "../subcommands.ts";

export default ((program, cli) =>
  program
    .command("deny <hash>")
    .description("refuse a request")
    .action((hash) => answerRequest(cli, hash, false))) satisfies Subcommand;
