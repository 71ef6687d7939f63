// Runs the commands that a config attaches to edits and to the end of a turn.
import picomatch from "picomatch";
import * as z from "zod/mini";
import { type CommandResult, definePlugin, type Failure, fail, type HookAnswer, type Kernel } from "../sdk/index.ts";

const hook = z.strictObject({ run: z.string(), files: z.optional(z.string()), timeout: z.optional(z.number()) });
const settingsSchema = z.partial(z.strictObject({ after_edit: z.array(hook), before_stop: z.array(hook) }));
type Settings = z.infer<typeof settingsSchema>;

const SHAPE = '{ "after_edit": [{ "run": "COMMAND", "files": "GLOB" }], "before_stop": [{ "run": "COMMAND" }] }';
const EDITING_TOOLS = ["edit", "write"];

const quote = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

function read(given: unknown, whose: string): Settings {
  return (
    settingsSchema.safeParse(given ?? {}).data ??
    fail("config", `plugins.hooks in ${whose} config must look like ${SHAPE}`)
  );
}

function createHooks() {
  const declined = new Set<string>();

  /** The person's own hooks, and the project's once they have approved exactly those. */
  async function hooksFor(kernel: Kernel, point: keyof Settings) {
    const { user, project } = await kernel.call("policy.settings", {});
    const [own, shared] = [read(user, "your"), read(project, "the project's")];
    const content = JSON.stringify(shared, null, 2);
    if (!shared[point]?.length || declined.has(content)) return own[point] ?? [];
    try {
      await kernel.call("policy.trust", { subject: "the hook commands in .mindweave/config.json", content });
      return [...(own[point] ?? []), ...shared[point]];
    } catch (error) {
      if (!["denied", "consent"].includes((error as Failure).code)) throw error;
      declined.add(content);
      return own[point] ?? [];
    }
  }

  /** What the hooks that failed printed. */
  async function run(kernel: Kernel, point: keyof Settings, file?: string): Promise<string> {
    const failures: string[] = [];
    for (const { run, files, timeout } of await hooksFor(kernel, point)) {
      if (file && files && !picomatch([files, `**/${files}`], { dot: true })(file.replace(/^\.\//, ""))) continue;
      const command = file ? `FILE=${quote(file.replace(/^-/, "./-"))}; export FILE\n${run}` : run;
      const result: CommandResult = await kernel.call("commands.run", { command, timeoutSeconds: timeout });
      if (result.exitCode !== 0)
        failures.push(`\`${run}\` failed (${result.exitCode ?? result.status}):\n${result.output}`);
    }
    return failures.join("\n\n");
  }

  return definePlugin({
    async hook(call, kernel): Promise<HookAnswer> {
      try {
        if (call.point === "before_stop") return { veto: await run(kernel, "before_stop") };
        if (call.point !== "after_tool" || call.isError || !EDITING_TOOLS.includes(call.name)) return {};
        return { context: await run(kernel, "after_edit", String(call.args.path)) };
      } catch (error) {
        // In architect mode nothing has changed, and no command may run.
        if ((error as Failure).code === "denied") return {};
        throw error;
      }
    },
  });
}

export default createHooks();
