import { constants } from "node:os";
import { approvePlan, describePlan } from "../../../capabilities/flow/approval.ts";
import type { FlowResult } from "../../../capabilities/flow/execute.ts";
import { makePlan } from "../../../capabilities/flow/plan.ts";
import { asText } from "../../../capabilities/flow/template.ts";
import type { Call } from "../../../capabilities/host.ts";
import { visible } from "../../../capabilities/visible.ts";
import { MwkError, toFailure } from "../../../sandbox/errors.ts";
import { quote } from "../../../sandbox/syntax/quote.ts";
import { choicesOf } from "../choices.ts";
import type { Cli } from "../cli.ts";
import { APPROVE_OPTION } from "../consent.ts";
import { FLAGS } from "../flags.ts";
import { benchmarkTable } from "../flow/describe.ts";
import { typedInputs } from "../flow/inputs.ts";
import { approvedFlows, isKnownRun, runFlow } from "../flow/run.ts";
import { recordsOf } from "../records.ts";
import type { Subcommand } from "../subcommands.ts";
import { localTime } from "../time.ts";

interface Options {
  input: string[];
  approve: string[];
  model?: string;
  resume?: string;
  sealed?: boolean;
  record?: string;
  replay?: string;
  json?: boolean;
}

const MODEL_OPTION = ["--model <id>", "the model for nodes that name none"] as const;
const collect = (value: string, all: string[] = []) => [...all, value];
const aside = (text: string) => process.stderr.write(`${visible(text)}\n`);

function printResult(cli: Cli, { outputs, benchmark }: FlowResult): void {
  for (const [name, value] of Object.entries(outputs)) cli.print(`${name}: ${asText(value)}`);
  if (benchmark.length > 0) cli.table(benchmarkTable(benchmark));
}

async function run(cli: Cli, call: Call, file: string, options: Options): Promise<void> {
  const { input = [], resume, sealed, record, replay, json } = options;
  if (resume !== undefined && !isKnownRun(call.host.project, resume))
    throw new MwkError("config", `This project has no run "${resume}". See "mwk flow runs".`);
  call.session.subscribe((event) => {
    if (event.type === "notice") aside(event.text);
    else if (event.type === "tool_start" && event.agent) aside(`  ${event.agent} · ${event.name}`);
  }, call.session.signal);
  const interrupt = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"] as const)
    process.on(name, () => {
      if (interrupt.signal.aborted) process.exit(128 + constants.signals[name]);
      interrupt.abort(new MwkError("cancelled", "Interrupted."));
    });
  let hint = "";
  const onStart = (id: string) => {
    aside(`run ${id}${replay ? ", with recorded replies, whose cost and time are those of the recording" : ""}`);
    hint = `\nTo go on from there: ${quote(["mwk", "flow", "run", file, "--resume", id])}`;
  };
  const inputs = (schemas: Record<string, unknown>) => typedInputs(input, schemas);
  const request = { file, inputs, runId: resume, sealed, record, replay, onStart };
  const result = await runFlow(call.lease({ signal: interrupt.signal }), request).catch((error) => {
    const { code, message } = toFailure(error);
    throw new MwkError(code, message + (code === "budget" ? "" : hint));
  });
  if (json) cli.printJson(result);
  else printResult(cli, result);
}

export default ((program, cli) => {
  const flow = program.command("flow").description("plan, approve and run repeatable workflows");
  flow
    .command("plan <file>")
    .description("show what a flow can do and what has changed, and approve it")
    .option(...MODEL_OPTION)
    .option(...APPROVE_OPTION)
    .action((file: string, { approve, model }: Options) =>
      cli.withKernel(
        async (call) => {
          const plan = await makePlan(call, file);
          if (await approvePlan(call, plan)) cli.print(describePlan(plan));
          cli.print(`The plan ${plan.hash.slice(0, 12)} of ${plan.flow.name} is approved.`);
        },
        { approve, leaveOpen: true, choices: choicesOf({ model }) },
      ),
    );
  flow
    .command("run <file>")
    .description("run a flow, once its plan is approved")
    .option("-i, --input <name=value>", "the value of an input", collect)
    .option("--resume <run>", "go on with a run, without repeating its finished nodes")
    .option("--sealed", "with no network, stores, memory, sessions or logged-in sources")
    .option("--record <file>", FLAGS.record.help)
    .option("--replay <file>", FLAGS.replay.help)
    .option("--json", "print the outputs, artifact hashes and benchmark as JSON")
    .option(...MODEL_OPTION)
    .option(...APPROVE_OPTION, collect)
    .action((file: string, options: Options) =>
      cli.withKernel((call) => run(cli, call, file, options), {
        approve: options.approve,
        leaveOpen: true,
        choices: choicesOf({ model: options.model }),
      }),
    );
  flow
    .command("list")
    .description("list the approved flows")
    .action(() => {
      const rows = approvedFlows(cli.project).map(({ name, file, description }) => [name, file, description]);
      if (rows.length === 0) cli.print('No flow is approved in this project. See "mwk flow plan FILE".');
      cli.table(rows);
    });
  flow
    .command("runs")
    .description("list this project's runs")
    .action(() => {
      const { home, root } = cli.project;
      const runs = new Map<unknown, string[]>();
      const filter = { project: root, containing: '"type":"flow.', onDamage: cli.warnOfDamage };
      for (const { type, step, at, name, outcome } of recordsOf(home, filter)) {
        if (type === "flow.start") runs.set(step, [String(step), localTime(at), String(name)]);
        runs.get(step)?.splice(3, 1, String(outcome ?? "not ended"));
      }
      if (runs.size === 0) cli.print("No flow has run in this project.");
      cli.table([...runs.values()]);
    });
}) satisfies Subcommand;
