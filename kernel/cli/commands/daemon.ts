import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import type { Project } from "../../../capabilities/host.ts";
import { readText } from "../../../sandbox/disk.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { choicesOf } from "../choices.ts";
import type { Cli } from "../cli.ts";
import { attach } from "../daemon/attach.ts";
import { connectToDaemon, type DaemonClient } from "../daemon/client.ts";
import { hostSession } from "../daemon/host.ts";
import { daemonFiles, type RunView } from "../daemon/protocol.ts";
import { changeSchedules, nextTime, readSchedules } from "../daemon/schedules.ts";
import { runDaemon } from "../daemon/server.ts";
import { FLAGS } from "../flags.ts";
import { typedInputs } from "../flow/inputs.ts";
import { approvedFlows } from "../flow/run.ts";
import { startKernel } from "../start.ts";
import type { Subcommand } from "../subcommands.ts";
import { localTime } from "../time.ts";

async function asPerson(cli: Cli, work: (daemon: DaemonClient) => Promise<unknown>): Promise<void> {
  cli.requirePerson();
  const { home } = cli.project;
  const daemon = await connectToDaemon(home, readText(daemonFiles(home).key));
  await work(daemon).finally(daemon.close);
}

const withChoices = (command: Command) =>
  command
    .option("--model <id>", FLAGS.model.help)
    .option("--mode <mode>", FLAGS.mode.help)
    .option("--budget-usd <n>", FLAGS["budget-usd"].help);

const openRun = (cli: Cli, daemon: DaemonClient, { mode, model, budgetUsd }: Record<string, string | undefined>) =>
  daemon.call("open", { cwd: cli.project.cwd, choices: choicesOf({ mode, model, "budget-usd": budgetUsd }) });

function describeJob({ job }: RunView): string {
  if (!job) return "(a session)";
  return "flow" in job ? `flow ${job.flow}` : job.prompt.slice(0, 60);
}

function sessionCommands(daemon: Command, cli: Cli): void {
  withChoices(daemon.command("run <prompt...>"))
    .description("start a turn that outlives this terminal, and print its session's id")
    .action((words: string[], options) =>
      asPerson(cli, async (client) => {
        const { id } = await openRun(cli, client, options);
        await client.call("start", { id, job: { prompt: words.join(" ") } });
        cli.print(id);
      }),
    );
  withChoices(daemon.command("attach [id]"))
    .description("work in a hosted session, or a new one; quitting leaves it running")
    .option("--ui <name>", FLAGS.ui.help)
    .action((given: string | undefined, options) =>
      asPerson(cli, async (client) => {
        const [run] = given ? await client.call("list", { id: given }) : [await openRun(cli, client, options)];
        const { id, cwd } = run as RunView;
        const kernel = await startKernel({ cwd });
        const ui = options.ui ?? kernel.settings.user.ui ?? "tui";
        cli.exitCode = await attach(kernel, client, id, ui).finally(() => kernel.close());
        process.stderr.write(`Detached. To attach again: mwk daemon attach ${id}\n`);
      }),
    );
  daemon
    .command("wait <id>")
    .description("wait for a session's job, print its answer and exit with its code")
    .option("--json", "print its events, one on each line")
    .action((id: string, { json }) =>
      asPerson(cli, async (client) => {
        const { result } = await client.call(
          "watch",
          { id },
          { onEvent: (events) => json && cli.printJson(...events) },
        );
        if (result?.error) throw new MwkError(result.error.code, result.error.message);
        if (!json && result?.text) cli.print(result.text);
        cli.exitCode = result?.exitCode ?? 0;
      }),
    );
  daemon
    .command("cancel <id>")
    .description("interrupt a session's job")
    .action((id: string) => asPerson(cli, (client) => client.call("cancel", { id })));
  daemon
    .command("list")
    .description("show the hosted sessions")
    .option("--json", "print them as JSON")
    .action(({ json }) =>
      asPerson(cli, async (client) => {
        const runs = await client.call("list", {});
        if (json) return cli.printJson(runs);
        if (runs.length === 0) return cli.print("The daemon hosts no sessions.");
        cli.table(runs.map((run) => [run.id, localTime(run.startedAt), run.state, run.cwd, describeJob(run)]));
      }),
    );
}

/** Checked now, because nobody is there when the time comes. */
function inputsFor(project: Project, flow: string, pairs: string[]): Record<string, unknown> {
  const approved = approvedFlows(project).find(({ file }) => file === flow);
  if (!approved) throw new MwkError("config", `${flow} is not an approved flow. Approve it with "mwk flow plan".`);
  const { properties, required } = approved.inputs as { properties: Record<string, unknown>; required: string[] };
  const inputs = typedInputs(pairs, properties);
  const unknown = Object.keys(inputs).find((name) => !Object.hasOwn(properties, name));
  if (unknown) throw new MwkError("config", `${approved.name} has no input "${unknown}". Leave it out.`);
  const missing = required.find((name) => !Object.hasOwn(inputs, name));
  if (missing) throw new MwkError("config", `${approved.name} needs an input. Add --input ${missing}=VALUE.`);
  return inputs;
}

function scheduleCommands(daemon: Command, cli: Cli): void {
  const pathOf = (file: string) => {
    const path = resolve(cli.project.cwd, file);
    return existsSync(path) ? realpathSync(path) : path;
  };
  daemon
    .command("schedule [flow] [cron]")
    .description('run an approved flow at times such as "0 3 * * *"; alone, list the schedules')
    .option("-i, --input <name=value>", "the value of an input", (pair, all: string[] = []) => [...all, pair])
    .action((file: string | undefined, cron = "", { input = [] }) => {
      cli.requirePerson();
      const { home, cwd } = cli.project;
      if (file) {
        nextTime(cron);
        const flow = pathOf(file);
        const inputs = inputsFor(cli.project, flow, input);
        changeSchedules(home, (all) => [...all.filter((other) => other.flow !== flow), { flow, cwd, cron, inputs }]);
      }
      const rows = readSchedules(home).map((one) => [
        one.cron,
        `next ${localTime(nextTime(one.cron).toISOString())}`,
        one.flow,
      ]);
      if (rows.length > 0) cli.table(rows);
      else cli.print("Nothing is scheduled.");
    });
  daemon
    .command("unschedule <flow>")
    .description("stop running a flow on a schedule")
    .action((file: string) => {
      cli.requirePerson();
      changeSchedules(cli.project.home, (all) => {
        const rest = all.filter(({ flow }) => flow !== pathOf(file));
        if (rest.length === all.length)
          throw new MwkError("config", `${file} is not scheduled. See "mwk daemon schedule".`);
        return rest;
      });
    });
}

export default ((program, cli) => {
  const daemon = program.command("daemon").description("host sessions and flows that outlive a terminal");
  daemon
    .command("start", { isDefault: true })
    .description("run the daemon in the foreground")
    .option("--until-idle", "stop once it has no client and no work")
    .action(({ untilIdle }) => {
      cli.requirePerson();
      return runDaemon(cli.project.home, (text) => cli.print(text), untilIdle);
    });
  daemon
    .command("stop")
    .description("stop the daemon; its unfinished jobs resume when it next starts")
    .action(() => asPerson(cli, (client) => client.call("stop", {}).then(() => client.closed)));
  daemon.command("host", { hidden: true }).action(() => {
    cli.requirePerson();
    return hostSession();
  });
  sessionCommands(daemon, cli);
  scheduleCommands(daemon, cli);
}) satisfies Subcommand;
