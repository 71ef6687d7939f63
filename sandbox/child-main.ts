// The first code in an installed plugin's process. The channel is descriptor 3, so printing cannot disturb it.
import { Socket } from "node:net";
import { pathToFileURL } from "node:url";
import { toFailure } from "./errors.ts";
import { pipePort } from "./pipe.ts";
import { type Plugin, servePlugin } from "./serve.ts";

function die(problem: unknown): void {
  // The kernel reports the last line, and logs the rest.
  process.stderr.write(`${Object(problem).stack ?? ""}\n${toFailure(problem).message}\n`, () => process.exit(1));
}

async function main(entry: string): Promise<void> {
  const socket = new Socket({ fd: 3 }).on("close", () => process.exit(0));
  const { default: plugin } = (await import(pathToFileURL(entry).href)) as { default?: Plugin };
  if (typeof plugin?.handle !== "function") return die("Its entry must have `export default definePlugin({…})`.");
  servePlugin(plugin, pipePort(socket, socket, die));
}

process.on("uncaughtException", die);
main(String(process.argv[2])).catch(die);
