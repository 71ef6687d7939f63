import type { Command } from "commander";
import type { ApprovalRequest } from "../../capabilities/contract.ts";
import type { Project } from "../../capabilities/host.ts";
import { jsonLine, visible } from "../../capabilities/visible.ts";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { ApprovalStore } from "../approvals.ts";
import type { KernelCall } from "../call.ts";
import type { Kernel } from "../kernel.ts";
import { findProject } from "../project.ts";
import { answerApprovals } from "./consent.ts";
import { COMMAND_LINE, type StartOptions, startKernel } from "./start.ts";

/** What every subcommand has to hand. */
export class Cli {
  exitCode = 0;

  constructor(private readonly program: Command) {}

  get project(): Project {
    return findProject(process.env, this.program.opts().cwd ?? ".");
  }

  /** Prints a line, with anything that could act on a terminal shown as an escape. */
  print(text = ""): void {
    process.stdout.write(`${visible(text)}\n`);
  }

  /** Prints each value on a line of its own. */
  printJson(...values: unknown[]): void {
    process.stdout.write(values.map(jsonLine).join(""));
  }

  readonly warnOfDamage = (where: string): void => {
    process.stderr.write(`mwk: left out a damaged record at ${visible(where)}. Run "mwk audit verify".\n`);
  };

  /** Prints rows with their columns lined up. */
  table(rows: string[][]): void {
    const cells = rows.map((row) => row.map((cell) => visible(cell).replace(/\s/g, " ")));
    const widths: number[] = [];
    for (const row of cells)
      for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
    const lines = cells.map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    );
    if (lines.length > 0) process.stdout.write(`${lines.join("\n")}\n`);
  }

  /** For whatever approves or loosens: a command that mwk runs is not the person. */
  requirePerson(): void {
    if (process.env.MWK_SESSION !== undefined)
      throw new MwkError("denied", "This cannot run inside an mwk session. Run it in a terminal of your own.");
  }

  /**
   * Runs `work` with the project's kernel, and a call that holds the person's authority. What the guard asks is
   * asked in the terminal, or answered by the hashes in `approve`; otherwise the command ends with exit code 3.
   * With `leaveOpen`, `mwk approve` can then answer the request for the next try.
   */
  async withKernel<T>(
    work: (call: KernelCall, kernel: Kernel) => Promise<T> | T,
    { approve, leaveOpen, ...options }: StartOptions & { approve?: string | string[]; leaveOpen?: boolean } = {},
  ): Promise<T> {
    this.requirePerson();
    const { cwd, verbose } = this.program.opts();
    const kernel = await startKernel({ cwd, verbose: verbose ? "stderr" : undefined, ...options });
    const open: ApprovalRequest[] = [];
    try {
      const session = kernel.openSession();
      const unanswered = answerApprovals(kernel, session.signal, approve, (request) => open.push(request));
      return await Promise.race([work(kernel.actAs(COMMAND_LINE, session), kernel), unanswered]);
    } catch (error) {
      const { code, message } = toFailure(error);
      throw new MwkError(code === "invalid" ? "config" : code, kernel.redactor.text(message));
    } finally {
      await kernel.close();
      if (leaveOpen) for (const request of open) new ApprovalStore(kernel.project.home).raise(request);
    }
  }
}
