// The executable. It starts threads first, so that they boot while the kernel loads.
import { parseArgs } from "node:util";
import { loadCompiled } from "../../sandbox/compiled.ts";
import { builtFile } from "../../sandbox/paths.ts";
import { startWorker } from "../../sandbox/worker.ts";
import { compiledCodeFolder, homeOf } from "../home.ts";
import type { Main } from "./exit.ts";
import { FLAGS, SUBCOMMANDS } from "./flags.ts";

const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`mwk needs Node 20.19 or newer, and this is Node ${process.versions.node}. Get it at nodejs.org.`);
  process.exit(2);
}

const args = process.argv.slice(2);
const { values, positionals } = parseArgs({ args, options: FLAGS, strict: false });
const isSubcommand = values.help || values.version || (!values.print && SUBCOMMANDS.includes(positionals[0] ?? ""));
// A first request needs the agent and a provider; a terminal's first screen needs its front end.
const spareWorkers = isSubcommand ? [] : values.print ? [startWorker(), startWorker()] : [startWorker()];
const bundle = builtFile(isSubcommand ? "subcommands.cjs" : "run.cjs");
const { exports, save } = loadCompiled(bundle, compiledCodeFolder(homeOf(process.env)), require);
(exports as { main: Main }).main(args, spareWorkers).then((code) => {
  if (code === 0) save();
  // Standard output may be a pipe that still holds text.
  process.stdout.write("", () => process.exit(code));
});
