import { createRequire } from "node:module";
import { builtFile } from "../../../sandbox/paths.ts";
import { choicesOf, usageError } from "../choices.ts";
import { approvedFlows } from "../flow/run.ts";
import { tokenOf } from "../serve/token.ts";
import type { Subcommand } from "../subcommands.ts";

const DEFAULT_PORT = "7437";

export default ((program, cli) => {
  const serve = program.command("serve").description("offer this project's tools, agent and flows over MCP and A2A");
  serve
    .command("start", { isDefault: true })
    .description("serve in the foreground")
    .option("--stdio", "speak MCP on standard input and output, and open no port")
    .option("--port <n>", `the port on 127.0.0.1: ${DEFAULT_PORT} by default, and 0 for any free one`)
    .option("--mode <mode>", "sentinel or architect, to be stricter than the config")
    .action(({ stdio, port, mode }) => {
      cli.requirePerson();
      if (stdio && port) throw usageError("--stdio opens no port. Leave out --port.");
      if (port !== undefined && !(/^\d+$/.test(port) && port <= 65535))
        throw usageError(`--port takes a number up to 65535, not "${port}".`);
      const { project } = cli;
      const bundle = builtFile("serve.cjs");
      return (createRequire(bundle)(bundle) as typeof import("../serve/main.ts")).serve({
        project,
        mode: choicesOf({ mode }).mode,
        port: stdio ? undefined : Number(port ?? DEFAULT_PORT),
        flows: () => approvedFlows(project),
        onListening(url) {
          cli.print(`Serving ${project.cwd}\n  MCP  ${url}/mcp\n  A2A  ${url}`);
          cli.print('Callers send the bearer token that "mwk serve token" prints.');
        },
      });
    });
  serve
    .command("token")
    .description("print this project's bearer token")
    .option("--new", "replace it, which shuts out the old one at once")
    .action((options) => {
      cli.requirePerson();
      cli.print(tokenOf(cli.project, { renew: options.new }));
    });
}) satisfies Subcommand;
