// `mwk` without a subcommand: one session under one front end.
import { constants } from "node:os";
import { parseArgs } from "node:util";
import { savedSessions } from "../../capabilities/conversation/log.ts";
import { mcpTools } from "../../capabilities/mcp/tools.ts";
import { chosenModel, providersOf } from "../../capabilities/model/providers.ts";
import { tapeOf } from "../../capabilities/model/tape.ts";
import { createSequel, openSession } from "../../capabilities/session/open.ts";
import { failedTurn } from "../../capabilities/session/outcome.ts";
import { agentOf, turnsOf } from "../../capabilities/session/turn.ts";
import { frame } from "../../capabilities/tools/frame.ts";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { builtFile } from "../../sandbox/paths.ts";
import type { KernelCall } from "../call.ts";
import type { Kernel } from "../kernel.ts";
import type { LiveSession } from "../session.ts";
import { choicesOf, usageError } from "./choices.ts";
import { reportingErrors } from "./exit.ts";
import { FLAGS, VERSION } from "./flags.ts";
import { COMMAND_LINE, frontendNamed, startKernel } from "./start.ts";
import { readPipedInput } from "./stdin.ts";

function readFlags(args: string[]) {
  try {
    return parseArgs({ args, options: FLAGS, allowPositionals: true });
  } catch (error) {
    throw usageError(`${toFailure(error).message.split(/\.\s/)[0]}.`);
  }
}
type Flags = ReturnType<typeof readFlags>["values"];

async function promptOf(words: string[], flags: Flags): Promise<string> {
  const typed = words
    .filter((word) => word !== "-")
    .join(" ")
    .trim();
  if (!flags.print) return typed;
  const piped = (await readPipedInput(typed !== "")).trim();
  if (!typed && !piped) throw usageError("-p needs a prompt, as an argument or on standard input.");
  return typed && piped ? `${typed}\n\n${frame(piped)}` : typed || piped;
}

function sessionFor(kernel: Kernel, flags: Flags) {
  const id = flags.resume ?? (flags.continue ? savedSessions(kernel.project)[0]?.id : undefined);
  if (flags.continue && !id)
    throw new MwkError("config", "This project has no session to continue. Leave out --continue.");
  if (flags.fork && !id) throw usageError("--fork needs --continue or --resume.");
  return openSession(kernel, flags.fork ? { fork: id } : { resume: id }) as Promise<LiveSession>;
}

/** Starts the two plugins of the first request side by side, rather than each when it is first called. */
function startForRequest(cli: KernelCall): void {
  const name = chosenModel(cli)?.split("/")[0];
  const provider = providersOf(cli.host).find(({ manifest }) => manifest.name === name)?.plugin;
  const starting = [agentOf(cli.host), provider].map(
    async (plugin) => plugin && (await cli.host.supervisor.start(plugin)).ready(),
  );
  // Once these two have started, a core is free.
  Promise.allSettled(starting).then(() => cli.host.startWarmPlugins());
  // This thread has little to do while they start.
  setImmediate(() => mcpTools(cli.host));
}

/** Runs the launch prompt, which may be a plugin's slash command. */
async function submit(cli: KernelCall, typed: string): Promise<void> {
  const [, name = "", input = ""] = /^\/([\w:.-]+)(?:\s+(.*))?$/s.exec(typed) ?? [];
  const isCommand = name && (await cli.call("session.commands", {})).some((command) => command.name === name);
  const { prompt, text = "" } = isCommand ? await cli.call("session.command", { name, input }) : { prompt: typed };
  if (prompt) await cli.call("session.prompt", { content: [{ type: "text", text: prompt }] });
  else cli.session.publish({ type: "turn_end", stop: "done", text, exitCode: 0 });
}

/** Resolves with an exit code when a signal should end the run. The first Ctrl-C only interrupts the turn. */
function untilSignalled(session: LiveSession): Promise<number> {
  let interrupted = false;
  return new Promise((resolve) => {
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const)
      process.on(name, () => {
        if (name !== "SIGINT" || interrupted || !turnsOf(session).busy) resolve(128 + constants.signals[name]);
        interrupted = true;
        turnsOf(session).interrupt();
      });
  });
}

export const main = reportingErrors(async (args, spareWorkers) => {
  const { values: flags, positionals } = readFlags(args);
  if (flags.json && !flags.print && !flags.ui) throw usageError("--json needs -p.");
  const choices = choicesOf(flags);
  const prompt = await promptOf(positionals, flags);
  let onWarm = () => {};
  const warm = new Promise<void>((resolve) => {
    onWarm = resolve;
  });
  const verbose = flags.verbose ? (flags.print ? "stderr" : "file") : undefined;
  const kernel = await startKernel({
    cwd: flags.cwd,
    addDirs: flags["add-dir"],
    verbose,
    choices,
    spareWorkers,
    onWarm,
  });
  try {
    const name = flags.ui ?? (flags.print ? "print" : (kernel.settings.user.ui ?? "tui"));
    const frontend = frontendNamed(kernel, name);
    if (name !== "print") kernel.broker.unattended = "wait";
    const session = await sessionFor(kernel, flags);
    if (flags.record || flags.replay) {
      const tape = tapeOf(kernel).load(flags);
      if (!flags.model) session.model = tape.firstModel ?? session.model;
    }
    const signalled = untilSignalled(session);
    if (prompt) {
      const cli = kernel.actAs(COMMAND_LINE, session);
      startForRequest(cli);
      const turn = submit(cli, prompt);
      // A front end that only prints can wait for the plugins that do the work.
      if (name === "print") await Promise.race([warm, turn]);
      else turn.catch((error) => session.publish({ type: "turn_end", ...failedTurn(toFailure(error)) }));
    }
    const launch = { prompted: prompt !== "", json: flags.json ?? false, version: VERSION };
    const code = await Promise.race([kernel.launchFrontend(frontend, session, launch), signalled]);
    if (kernel.resources.use(createSequel).demo) {
      const { spawnSync } = await import("node:child_process");
      return spawnSync(process.execPath, [builtFile("mwk.cjs"), "demo"], { stdio: "inherit" }).status ?? 1;
    }
    return Number.isInteger(code) ? (code as number) : 1;
  } finally {
    await kernel.close();
  }
});
