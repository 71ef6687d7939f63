import { existsSync, unwatchFile, watchFile } from "node:fs";
import type { Host, PluginInfo } from "../../capabilities/host.ts";
import { sandboxOf } from "../../capabilities/sandbox.ts";
import { startChild } from "../../sandbox/child.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { builtFile } from "../../sandbox/paths.ts";
import type { Runner } from "../../sandbox/runner.ts";
import { pinFile, tampering } from "./pins.ts";

const DEFAULT_MEMORY_MB = 256;
const REMOVAL_CHECK_MS = 250;

export async function start(host: Host, { manifest, installed }: PluginInfo): Promise<Runner> {
  const { name, entry, limits } = manifest;
  const sandbox = sandboxOf(host);
  const status = await sandbox.status();
  if ("problem" in status && !sandbox.unsandboxedAllowed(name))
    throw new MwkError(
      "denied",
      `The plugin ${name} was not started, because there is no sandbox. ${status.problem} ` +
        `To run it without one, add "${name}" to allow_unsandboxed in your config.`,
    );
  const options = {
    bwrap: "bwrap" in status ? status.bwrap : undefined,
    memoryMb: limits?.memoryMb ?? DEFAULT_MEMORY_MB,
    onOutput: (text: string) => host.debug("plugin output", { plugin: name, text }),
  };
  if (!installed) return startChild({ ...options, folder: builtFile("plugins"), entry: `${name}.mjs`, hasSdk: true });
  const { folder, hash } = installed;
  const pin = pinFile(folder);
  if (!existsSync(pin) && !existsSync(folder))
    throw new MwkError("denied", `The plugin ${name} has been removed or updated. Start mwk again.`);
  const difference = tampering(folder, hash);
  if (difference)
    throw new MwkError(
      "denied",
      `The plugin ${name} is blocked, because it is not what was approved: ${difference}. ` +
        `\`mwk plugin update ${name}\` fetches it again.`,
    );
  const child = startChild({ ...options, folder, entry });
  const stopIfRemoved = () => existsSync(pin) || child.stop("has been removed or updated");
  watchFile(pin, { persistent: false, interval: REMOVAL_CHECK_MS }, stopIfRemoved);
  void child.ended.then(() => unwatchFile(pin, stopIfRemoved));
  return child;
}
