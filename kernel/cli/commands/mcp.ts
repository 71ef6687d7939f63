import type { McpServerInfo } from "../../../capabilities/contract.ts";
import type { Call } from "../../../capabilities/host.ts";
import { findServer, type Server } from "../../../capabilities/mcp/definitions.ts";
import { loginFor } from "../../../capabilities/mcp/http.ts";
import { approveLaunch } from "../../../capabilities/mcp/launch.ts";
import { sharePins } from "../../../capabilities/mcp/pins.ts";
import { connect } from "../../../capabilities/mcp/use.ts";
import { MwkError, toFailure } from "../../../sandbox/errors.ts";
import { APPROVE_OPTION } from "../consent.ts";
import { type AddOptions, addServer, removeServer, saveSecrets } from "../mcp/add.ts";
import { withBrowser } from "../mcp/browser.ts";
import type { Subcommand } from "../subcommands.ts";

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

const stateOf = ({ problem, tools }: McpServerInfo) =>
  problem ?? (tools ? `tools: ${tools.filter(({ off }) => !off).length}` : "not started yet");

export default ((program, cli) => {
  const mcp = program.command("mcp").description("add, list and remove MCP servers");

  function show(servers: McpServerInfo[], everyTool: boolean): void {
    for (const server of servers) {
      cli.print(`${server.name || server.source}: ${stateOf(server)}`);
      if (server.target) cli.print(`  ${server.target}`);
      for (const { name, readOnly, off } of server.tools ?? [])
        if (everyTool || off) cli.print(`  ${name}${readOnly ? " (read-only)" : ""}${off ? `: ${off}` : ""}`);
    }
  }

  async function start(call: Call, server: Server, { reviews = true } = {}): Promise<void> {
    const { name } = server;
    call.session.subscribe((event) => event.type === "notice" && cli.print(event.text), call.signal);
    await (reviews ? call.call("mcp.start", { server: name }) : connect(call, server));
    const listed = await call.call("mcp.list", {});
    show(listed.filter((one) => one.name === name).slice(0, 1), true);
  }

  async function add(call: Call, name: string, words: string[], options: AddOptions & { start: boolean }) {
    const server = await addServer(call.host, name, words, options);
    const share = () => server.isEverywhere && sharePins(call.host, server);
    share();
    cli.print(`\nAdded ${name} to ${server.source}.`);
    if (!options.start) return;
    await start(call, server, { reviews: false }).then(share, (error) => {
      // A question that ended the command has to be the last thing printed.
      if (!call.signal.aborted) cli.print(`${toFailure(error).message}\n"mwk mcp start ${name}" tries it again.`);
    });
  }

  async function login(call: Call, server: Server): Promise<void> {
    const { name, definition } = server;
    // First, so that the person has seen where the secrets will go.
    await approveLaunch(call, server);
    const hasOwnToken = Object.keys(definition.headers ?? {}).some((header) => /^authorization$/i.test(header));
    const saved = await saveSecrets(call.host, server, { again: !definition.oauth });
    if (saved.length > 0) cli.print(`Saved for ${name} alone: ${saved.join(", ")}`);
    if (definition.url && !hasOwnToken)
      await call.borrow("network", async (network) => {
        // Its refusal says how to log in.
        if (!loginFor(network, server).isWanted) await connect(call, server).catch(() => {});
        const flow = loginFor(network, server);
        if (!flow.isWanted && !definition.oauth) return cli.print(`${name} has not asked for a login.`);
        await withBrowser(definition.oauth?.callbackPort ?? 0, cli.print, (browser) => flow.authorize(browser));
        cli.print(`Logged in to ${name}.`);
      });
    await start(call, server);
  }

  mcp
    .command("add <name> <command-or-url...>")
    .usage("[OPTIONS] NAME -- COMMAND… | [OPTIONS] NAME URL")
    .description("add a server, and pin its tools")
    .option("--project <access>", "what it may do with the project: none, read (the default) or write")
    .option("--host <host>", "a host that it may reach", collect)
    .option("--read <path>", "a path outside the project that it may read", collect)
    .option("-e, --env <name[=value]>", "a variable for it alone; without a value, a secret to save", collect)
    .option("-H, --header <header>", 'a header for a URL, as "Name: value"', collect)
    .option("--client-id <id>", "a registered OAuth client")
    .option("--client-secret", "save that client's secret or private key")
    .option("--client-credentials", "log in as that client, with no browser")
    .option("--callback-port <port>", "the port that the client's redirect URL names")
    .option("--scope <scope>", "the OAuth scope to ask for")
    .option("--read-only", "you vouch that none of its tools changes anything")
    .option("--read-only-tool <tool>", "the same for one tool", collect)
    .option("--timeout <seconds>", "how long it may stay silent (120)")
    .option("--here", "for this project only")
    .option("--no-start", "leave it unstarted until its first use")
    .option(...APPROVE_OPTION, collect)
    .action((name: string, words: string[], options: AddOptions & { start: boolean }) =>
      cli.withKernel((call) => add(call, name, words, options), { approve: options.approve }),
    );
  mcp
    .command("list [name]", { isDefault: true })
    .description("show the servers, or one server's tools")
    .option("--json", "print them as JSON")
    .action((name: string | undefined, { json }) =>
      cli.withKernel(async (call) => {
        const servers = (await call.call("mcp.list", {})).filter((server) => !name || server.name === name);
        if (name && servers.length === 0) throw new MwkError("config", `There is no MCP server "${name}".`);
        if (json) cli.printJson(servers);
        else if (servers.length > 0) show(servers, name !== undefined);
        else cli.print("There are no MCP servers. Add one with: mwk mcp add NAME -- COMMAND");
      }),
    );
  for (const [verb, description, work] of [
    ["start", "try a server, and approve it or what it has changed", start],
    ["login", "save a server's secrets, or log in to it with OAuth", login],
  ] as const)
    mcp
      .command(`${verb} <name>`)
      .description(description)
      .option(...APPROVE_OPTION, collect)
      .action((name: string, { approve }) =>
        cli.withKernel((call) => work(call, findServer(call.host, name)), { approve }),
      );
  mcp
    .command("remove <name>")
    .description("remove a server, with its secrets and pins")
    .action((name: string) =>
      cli.withKernel(({ host }) => {
        removeServer(host, name);
        cli.print(`Removed ${name}.`);
      }),
    );
}) satisfies Subcommand;
