// Stored state names its project by path, so a fixture is made and opened at one fixed path, inside bubblewrap.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { MODEL, startModel } from "../support/model.ts";

const MWK = join(dirname(fileURLToPath(import.meta.url)), "../../dist/mwk.cjs");

/** Returns a way to run shell commands in /srv/app, where `mwk` talks to a scripted model. */
export const at = (folder) =>
  async function run(commands, script = []) {
    const model = await startModel(script);
    const shell = `mwk() { "${process.execPath}" "${MWK}" "$@"; }; set -e; ${commands}`;
    const env = {
      HOME: "/srv/home",
      PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
      ANTHROPIC_BASE_URL: model.url,
      MODEL,
    };
    const argv = ["--dev-bind", "/", "/", "--bind", folder, "/srv", "--chdir", "/srv/app", "bash", "-c", shell];
    const child = spawn("bwrap", argv, { env, stdio: ["ignore", "pipe", "pipe"] });
    const [out, err, [code]] = await Promise.all([
      child.stdout.toArray(),
      child.stderr.toArray(),
      once(child, "close"),
    ]);
    model.close();
    if (code !== 0) throw new Error(`${commands}\nexited with ${code}:\n${out.join("")}${err.join("")}`);
    return { output: out.join(""), model };
  };
