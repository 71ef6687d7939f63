import type { Call } from "../../../capabilities/host.ts";
import { chosenModel, describeProvider, findModel } from "../../../capabilities/model/providers.ts";
import { shellNetworkOf } from "../../../capabilities/network/sandboxed.ts";
import { sandboxOf } from "../../../capabilities/sandbox.ts";
import { ripgrep } from "../../../capabilities/search/ripgrep.ts";
import { toFailure } from "../../../sandbox/errors.ts";
import type { Subcommand } from "../subcommands.ts";

/** `note` is something to know, `FAIL` something that weakens or stops mwk. */
interface Finding {
  status: "ok" | "note" | "FAIL";
  text: string;
}

const ok = (text: string): Finding => ({ status: "ok", text });
const note = (text: string): Finding => ({ status: "note", text });
const fail = (text: string): Finding => ({ status: "FAIL", text });

const WITHOUT_SANDBOX =
  "Until then every command asks first and runs with your authority: secret files, forbidden paths, git's files and the network are open to it. Architect mode has no shell, and installed plugins and servers need allow_unsandboxed.";

async function sandbox(call: Call): Promise<Finding> {
  sandboxOf(call.host).doubt();
  const status = await sandboxOf(call.host).status();
  if ("problem" in status) return fail(`There is no sandbox. ${status.problem} ${WITHOUT_SANDBOX}`);
  // With this project's real mounts and masks, and inside the network namespace.
  const { shellOf } = await import("../../../capabilities/commands/shell.ts");
  const order = { command: "echo $((6 * 7))", access: "write", isOneOff: true, background: false } as const;
  const { output } = await shellOf(call.session).run(call as Call<string>, { ...order, timeoutSeconds: 30 });
  return output === "42\n"
    ? ok(`${status.bwrap} runs commands in this project`)
    : fail(`A command in the sandbox printed ${JSON.stringify(output)}. Check that bash works.`);
}

async function network({ host, session }: Call): Promise<Finding> {
  if ("problem" in (await sandboxOf(host).status())) return note("Without a sandbox, commands reach any host.");
  if (await shellNetworkOf(session).entrance()) return ok("commands share one network, whose way out is the proxy");
  return fail("Commands cannot reach any host. Install util-linux, for `nsenter`.");
}

function project({ host: { project } }: Call): Finding {
  if (project.writable.includes(project.root)) return ok(project.root);
  return note(`${project.root} is or holds your home folder, so it is not writable. Start mwk in a project's folder.`);
}

function program({ host }: Call, name: string, without: string): Finding {
  const path = sandboxOf(host).program(name);
  return path ? ok(path) : fail(`${name} is not on PATH, so ${without}. Install it.`);
}

async function search({ host, signal }: Call): Promise<Finding> {
  const { child, done } = ripgrep(host, ["--version"], signal);
  child.stdout.resume();
  await done;
  return child.exitCode === 0 ? ok(child.spawnfile) : fail(`${child.spawnfile} does not run. Reinstall mwk.`);
}

async function model(call: Call): Promise<Finding> {
  if (!chosenModel(call)) return note('There is no API key yet. Run "mwk login"; "mwk demo" needs none.');
  const found = await findModel(call);
  const { ready, keyName } = describeProvider(call.host, found.provider);
  return ready ? ok(found.model.id) : fail(`${found.model.id} lacks its ${keyName ?? "address"}. Run "mwk login".`);
}

const CHECKS: Record<string, (call: Call) => Finding | Promise<Finding>> = {
  node: () => ok(process.version),
  project,
  git: (call) => program(call, "git", "commands cannot commit"),
  bash: (call) => program(call, "bash", "no command can run"),
  sandbox,
  network,
  search,
  model,
};

export default ((command, cli) =>
  command
    .command("doctor")
    .description("check the sandbox and the rest of the set-up, and say what to fix")
    .option("--json", "print the findings as JSON")
    .action(({ json }) =>
      cli.withKernel(async (call) => {
        const findings: (Finding & { check: string })[] = [];
        for (const [check, examine] of Object.entries(CHECKS)) {
          try {
            findings.push({ check, ...(await examine(call)) });
          } catch (error) {
            findings.push({ check, ...fail(toFailure(error).message) });
          }
        }
        if (json) cli.print(JSON.stringify(findings));
        else cli.table(findings.map(({ status, check, text }) => [status, check, text]));
        if (findings.some(({ status }) => status === "FAIL")) cli.exitCode = 1;
      }),
    )) satisfies Subcommand;
