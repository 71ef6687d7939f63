import { existsSync, unwatchFile, watchFile } from "node:fs";
import type { Host, PluginInfo } from "../../capabilities/host.ts";
import { sandboxOf } from "../../capabilities/sandbox.ts";
import { startChild } from "../../sandbox/child.ts";
import { MwkError } from "../../sandbox/errors.ts";
import type { Runner } from "../../sandbox/runner.ts";
import { pinFile, tampering } from "./pins.ts";

const DEFAULT_MEMORY_MB = 256;
const REMOVAL_CHECK_MS = 250;

export async function start(host: Host, { manifest, installed }: PluginInfo): Promise<Runner> {
  const { name, entry, limits } = manifest;
  if (!installed) throw new MwkError("failed", `${name} is not an installed plugin.`);
  const { folder, hash } = installed;
  const sandbox = sandboxOf(host);
  const status = await sandbox.status();
  if ("problem" in status && !sandbox.unsandboxedAllowed(name))
    throw new MwkError(
      "denied",
      `The plugin ${name} was not started, because there is no sandbox. ${status.problem} ` +
        `To run it without one, add "${name}" to allow_unsandboxed in your config.`,
    );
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
  const child = startChild({
    bwrap: "bwrap" in status ? status.bwrap : undefined,
    folder,
    entry,
    memoryMb: limits?.memoryMb ?? DEFAULT_MEMORY_MB,
    onOutput: (text) => host.debug("plugin output", { plugin: name, text }),
  });
  const stopIfRemoved = () => existsSync(pin) || child.stop("has been removed or updated");
  watchFile(pin, { persistent: false, interval: REMOVAL_CHECK_MS }, stopIfRemoved);
  void child.ended.then(() => unwatchFile(pin, stopIfRemoved));
  return child;
}
