import { type CommandResult, definePlugin, fail, type Tool, type ToolOutput } from "../../sdk/index.ts";

interface BashArgs {
  command: string;
  timeout?: number;
  background?: boolean;
  beyond?: "secrets" | "host";
}

interface JobArgs {
  id?: number;
  offset?: number;
  wait?: number;
  stop?: boolean;
}

function headline({ job, status, exitCode, output }: CommandResult): string | undefined {
  if (status === "running")
    return `Running as job ${job}. The job tool reads or stops it: {id, wait?: seconds, stop?}.`;
  if (status === "timeout") return "Timed out, and all its processes were killed. Raise timeout, or set background.";
  if (status === "stopped") return "Stopped before it finished.";
  if (exitCode !== 0) return `Exit code ${exitCode}.`;
  return output ? undefined : "Exit code 0, no output.";
}

function present(result: CommandResult, isError = result.status !== "running" && result.exitCode !== 0): ToolOutput {
  const { job, output, omittedBytes, omittedFrom, notes } = result;
  const more = omittedFrom === undefined ? "" : ` The job tool reads them: {id: ${job}, offset: ${omittedFrom}}.`;
  const lines = [headline(result), omittedBytes > 0 && `${omittedBytes} bytes are omitted.${more}`, ...notes];
  const message = lines.filter(Boolean).join("\n");
  return { ...(message && { message }), ...(output && { data: output }), isError };
}

// Some models send 0 for "not set".
const bash: Tool<BashArgs> = async ({ command, timeout, background, beyond }, context) => {
  const args = { command, timeoutSeconds: timeout || undefined, background, beyond };
  return present(await context.call("commands.run", args, { onEvent: context.emit }));
};

const inspect: Tool<BashArgs> = async ({ command, timeout }, context) => {
  const args = { command, timeoutSeconds: timeout || undefined };
  return present(await context.call("commands.inspect", args, { onEvent: context.emit }));
};

const job: Tool<JobArgs> = async ({ id, offset, wait, stop }, context) => {
  if (id === undefined) {
    if (stop) fail("invalid", "Give the id of the job to stop.");
    const jobs = await context.call("commands.jobs", {});
    if (jobs.length === 0) return { message: "No job is running." };
    return jobs.map((one) => `${one.job}: ${one.command.slice(0, 200)}`).join("\n");
  }
  const result = stop
    ? await context.call("commands.stop", { job: String(id) })
    : await context.call("commands.output", { job: String(id), offset, waitSeconds: wait });
  return present(result, false);
};

export default definePlugin({ tools: { bash, inspect, job } });
