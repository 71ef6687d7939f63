import { spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { cpSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import type { SessionEvent } from "../../../capabilities/contract.ts";
import { builtFile } from "../../../sandbox/paths.ts";
import type { Cli } from "../cli.ts";
import type { Subcommand } from "../subcommands.ts";

const PROMPT = "Fix the failing test.";
const SHOWN_LINES = 8;
const INTRODUCTION = `The model in this demo is a replay: a fixed list of replies, with no key and no network.
The kernel and the tools are real, and work on a temporary copy of a small project.`;

export default ((program, cli) => {
  program
    .command("demo")
    .description("watch mwk fix a failing test, with no key or network")
    .action(async () => {
      const folder = realpathSync(mkdtempSync(join(tmpdir(), "mwk-demo-")));
      // Ctrl-C reaches the session too, and the copy is removed once that has ended.
      process.on("SIGINT", () => {});
      try {
        cli.exitCode = await demonstrate(cli, folder);
      } finally {
        rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
      }
    });
}) satisfies Subcommand;

async function demonstrate(cli: Cli, folder: string): Promise<number> {
  const cwd = join(folder, "split-bill");
  cpSync(builtFile("demo"), cwd, { recursive: true });
  writeFileSync(join(cwd, ".env"), `PAYMENTS_API_KEY=${randomBytes(20).toString("hex")}\n`);
  // A home of its own leaves the person's settings, sessions and journal out of it.
  const PATH = [process.env.PATH ?? [], dirname(process.execPath)].flat().join(delimiter);
  const env = { ...process.env, PATH, MWK_HOME: join(folder, "home") };

  cli.print(INTRODUCTION);
  const args = [builtFile("mwk.cjs"), "-p", PROMPT, "--json", "--model", "replay/demo"];
  const session = spawn(process.execPath, args, { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
  const narrate = narrator();
  createInterface({ input: session.stdout }).on("line", (line) => {
    const text = narrate(JSON.parse(line));
    if (text) cli.print(text);
  });
  const [code] = await once(session, "close");
  // A command that was refused for want of a sandbox ends the run with 3.
  if (code !== 0 && code !== 3) return code ?? 130;

  // The replay would claim the same whatever happened, so the verdict comes from the tests. All their code is mwk's own.
  const passed = spawnSync(process.execPath, ["--test"], { cwd, env: {}, stdio: "ignore" }).status === 0;
  cli.print(`\nChecked outside the session: the project's tests ${passed ? "now pass" : "still fail"}.`);
  cli.print(passed ? 'To work with a real model, run "mwk login", then "mwk".' : 'Run "mwk doctor" to find out why.');
  return passed ? 0 : 1;
}

function narrator() {
  const headings = new Map<string, string>();
  return (event: SessionEvent): string | undefined => {
    switch (event.type) {
      case "session": {
        const { noSandbox } = event.session;
        const commands = noSandbox
          ? `There is no sandbox here, so the replay's commands will be refused. ${noSandbox}`
          : "Its commands run in the sandbox.";
        return `${commands}\n\n> ${PROMPT}`;
      }
      case "text":
        return `\n${event.text}`;
      case "tool_start":
        return void headings.set(event.id, `  · ${event.name} ${Object.values(event.args)[0]}`);
      case "tool_end": {
        const lines = (event.diff ?? event.text).split("\n").filter((line) => line.trim());
        const more = lines.length > SHOWN_LINES + 1 ? [`… ${lines.splice(SHOWN_LINES).length} more lines`] : [];
        return [headings.get(event.id) ?? `  · ${event.name}`, ...lines, ...more].join("\n      ");
      }
    }
  };
}
