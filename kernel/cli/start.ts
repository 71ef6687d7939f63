import { join } from "node:path";
import type { PluginInfo } from "../../capabilities/host.ts";
import { CAPABILITIES } from "../../capabilities/names.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { Kernel, type KernelOptions } from "../kernel.ts";
import { findProject } from "../project.ts";
import { VERSION } from "./flags.ts";

/** The command line, as the guard and the journal know it. It is the person's own hand, so it holds everything. */
export const COMMAND_LINE: PluginInfo = {
  manifest: {
    format: 1,
    name: "cli",
    version: VERSION,
    description: "The mwk command",
    entry: "",
    capabilities: Object.fromEntries(Object.keys(CAPABILITIES).map((name) => [name, {}])),
  },
};

export interface StartOptions extends Omit<KernelOptions, "project" | "env" | "log"> {
  cwd?: string;
  addDirs?: string[];
  /** Where the diagnostic log goes: a file leaves the screen to a front end that draws on it. */
  verbose?: "stderr" | "file";
}

export async function startKernel({ cwd = ".", addDirs, verbose, ...options }: StartOptions): Promise<Kernel> {
  const project = findProject(process.env, cwd, addDirs);
  const log = verbose && (await openLog(verbose === "file" ? join(project.home, "mwk.log") : 2));
  return new Kernel({ ...options, project, env: process.env, log });
}

async function openLog(dest: string | number): Promise<KernelOptions["log"]> {
  const { default: pino } = await import("pino");
  if (typeof dest === "string") process.stderr.write(`mwk: the log is ${dest}\n`);
  const logger = pino(
    { level: "debug", base: { pid: process.pid } },
    pino.destination({ dest, sync: true, mode: 0o600 }),
  );
  return (message, data) => logger.debug(data, message);
}

export function frontendNamed(kernel: Kernel, name: string) {
  const frontends = kernel.plugins().filter(({ manifest }) => manifest.frontend);
  const frontend = frontends.find(({ manifest }) => manifest.name === name);
  if (frontend) return frontend;
  const names = frontends.map(({ manifest }) => manifest.name).join(", ");
  throw new MwkError("config", `There is no front end "${name}". Use one of: ${names}.`);
}
