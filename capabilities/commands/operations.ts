import * as z from "zod/mini";
import { commandRules, withinPrefixes } from "../command-rules.ts";
import type { Call } from "../host.ts";
import { type Action, ask, deny, type Family, type Operation, plain, type Verdict } from "../operation.ts";
import { sandboxOf } from "../sandbox.ts";
import type { CommandOperations, CommandRequest } from "./contract.ts";
import { type Order, shellOf } from "./shell.ts";
import { within } from "./wait.ts";

const DEFAULT_SECONDS = 120;
const MAX_SECONDS = 86_400;

interface CommandFacts {
  command: string;
  cwd: string;
  access: Order["access"];
  /** The folders that it can change, when it is in a sandbox. */
  writable?: string[];
  background: boolean;
  /** Why there is no sandbox on this machine. */
  noSandbox?: string;
}

const PLACES = {
  write: "in the sandbox",
  read: "read-only",
  secrets: "with real secret files",
  host: "OUTSIDE the sandbox",
};
const UNCONFINED = "It can read and change all that you can, secrets included, and reach any host.";

function confinement({ access, noSandbox }: CommandFacts): Verdict[] {
  if (noSandbox && access === "read")
    return [deny("no-sandbox", `A read-only shell needs the sandbox, so use the other tools. ${noSandbox}`)];
  if (noSandbox) return [ask("no-sandbox", `There is no sandbox. ${UNCONFINED} ${noSandbox}`)];
  if (access === "host") return [ask("beyond-sandbox", `This command would run outside the sandbox. ${UNCONFINED}`)];
  if (access !== "secrets") return [];
  const risk =
    "Its output is redacted, but it could copy them into the project, or send them to a host that you allow.";
  return [ask("real-secrets", `This command would see the project's real secret files. ${risk}`)];
}

const action: Omit<Action<CommandFacts>, "capability"> = {
  // A command cannot be held to some of the project's paths.
  // Nor can one that leaves the sandbox be held to some hosts.
  within: ({ command, access }, { prefixes, paths, origins }) =>
    !paths && !(origins && access === "host") && (!prefixes || withinPrefixes(command, prefixes)),
  rules(facts, policy) {
    const reach = facts.access === "host" || facts.access === "secrets" ? facts.access : "sandbox";
    return [...commandRules(facts.command, policy, reach), ...confinement(facts)];
  },
  describe: ({ command, access, background }) =>
    `Run ${PLACES[access]}${background ? ", in the background" : ""}: ${command}`,
};

async function plan(request: CommandRequest & { background?: boolean }, wanted: Order["access"], call: Call<string>) {
  const { command, background = false, timeoutSeconds = background ? undefined : DEFAULT_SECONDS } = request;
  const { cwd, writable } = call.host.project;
  const status = await sandboxOf(call.host).status();
  const noSandbox = "problem" in status ? status.problem : undefined;
  const access = noSandbox && wanted !== "read" ? "host" : wanted;
  const facts: CommandFacts = {
    command,
    cwd,
    access,
    background,
    ...((access === "write" || access === "secrets") && { writable }),
    ...(noSandbox && { noSandbox }),
  };
  const isOneOff = !noSandbox && access !== "write";
  const order = {
    command,
    access,
    background,
    isOneOff,
    timeoutSeconds: timeoutSeconds && Math.min(timeoutSeconds, MAX_SECONDS),
  };
  return {
    facts,
    // What it will write is unknown, so this only asks whether the budget is already spent.
    cost: {},
    detail: () => ({ kind: "command", text: command }) as const,
    perform: () => shellOf(call.session).run(call, order),
  };
}

const request = {
  command: z.string().check(z.regex(/\S/, "must not be empty")),
  timeoutSeconds: z.optional(z.number().check(z.positive())),
};
const job = z.string().check(z.maxLength(20));

const run: Operation<"commands.run", CommandFacts> = {
  ...action,
  capability: "commands",
  args: z.strictObject({
    ...request,
    background: z.optional(z.boolean()),
    beyond: z.optional(z.enum(["secrets", "host"])),
  }),
  resolve: (args, call) => plan(args, args.beyond ?? "write", call),
};

const inspect: Operation<"commands.inspect", CommandFacts> = {
  ...action,
  capability: ["commands.read", "commands"],
  mutates: () => false,
  args: z.strictObject(request),
  resolve: (args, call) => plan(args, "read", call),
};

const onJobs: typeof plain = (capability, args, perform) => ({
  ...plain(capability, args, perform),
  mutates: () => false,
});

export default {
  "commands.run": run,
  "commands.inspect": inspect,
  "commands.output": onJobs<"commands.output">(
    inspect.capability,
    z.strictObject({
      job,
      offset: z.optional(z.int().check(z.nonnegative())),
      waitSeconds: z.optional(z.number().check(z.nonnegative())),
    }),
    async ({ job: id, offset, waitSeconds }, call) => {
      const shell = shellOf(call.session);
      const found = shell.find(call, id);
      if (waitSeconds) await within(found.done, Math.min(waitSeconds, MAX_SECONDS) * 1000, call.signal);
      return shell.result(call, found, offset);
    },
  ),
  "commands.stop": onJobs<"commands.stop">(inspect.capability, z.strictObject({ job }), async ({ job: id }, call) => {
    const shell = shellOf(call.session);
    const found = shell.find(call, id);
    await shell.stop(found);
    return shell.result(call, found);
  }),
  "commands.jobs": onJobs<"commands.jobs">(inspect.capability, z.strictObject({}), (_, call) =>
    shellOf(call.session).list(call),
  ),
} as Family<CommandOperations>;

/** Builds the sandbox while the model first thinks. */
export async function warm(call: Call): Promise<void> {
  if (sandboxOf(call.host).program("bwrap"))
    await shellOf(call.session).warm(call, call.session.mode === "architect" ? "read" : "write");
}
