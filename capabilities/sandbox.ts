import { rmSync } from "node:fs";
import { join } from "node:path";
import { probe, type SandboxStatus } from "../sandbox/bubblewrap/probe.ts";
import { findProgram } from "../sandbox/bubblewrap/programs.ts";
import type { Host } from "./host.ts";

/** What this machine offers for running foreign code. */
export interface Sandbox {
  /** Probed once. */
  status(): Promise<SandboxStatus>;
  /** Has the next `status` start a real sandbox, whatever an earlier one found. */
  doubt(): void;
  /** Whether the person lets this plugin, server or operator run where there is no sandbox. */
  unsandboxedAllowed(name: string): boolean;
  /** A helper program on PATH that no sandbox can have written. */
  program(name: string): string | undefined;
}

function createSandbox(host: Host): Sandbox {
  const search = { path: host.env.PATH ?? host.env.Path, writable: [...host.project.writable, host.project.state] };
  const memo = join(host.project.home, "cache", "sandbox");
  let status: Promise<SandboxStatus> | undefined;
  return {
    status: () => (status ??= probe(search, memo)),
    doubt() {
      status = undefined;
      rmSync(memo, { force: true });
    },
    unsandboxedAllowed(name) {
      const allowed = host.settings.user.allow_unsandboxed;
      return Array.isArray(allowed) ? allowed.includes(name) : allowed === true;
    },
    program: (name) => findProgram(name, search),
  };
}

export const sandboxOf = (host: Host): Sandbox => host.resources.use(createSandbox);
