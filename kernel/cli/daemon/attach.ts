import { Channel, type Port } from "../../../sandbox/channel.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import type { Kernel } from "../../kernel.ts";
import { frontendNamed } from "../start.ts";
import type { DaemonClient } from "./client.ts";

/**
 * Runs a front end here for a session that the daemon hosts. Its calls go to that session's kernel, under that
 * kernel's tokens, except those for the terminal, which is this process's. Returns its exit code.
 */
export async function attach(kernel: Kernel, daemon: DaemonClient, id: string, ui: string): Promise<number> {
  const plugin = frontendNamed(kernel, ui);
  const here = kernel.actAs(plugin, kernel.openSession());
  const runner = await kernel.launch(plugin);
  let fromSession = (_: unknown) => {};
  const relayed: Port = {
    send: (message) => void daemon.call("relay", { id, message }).catch(() => {}),
    listen(receive) {
      fromSession = receive;
    },
  };
  const session: Channel = new Channel(relayed, (request, { signal, emit }) =>
    frontend.call(request, { signal, onEvent: emit }),
  );
  const frontend: Channel = new Channel(
    runner.port,
    async (request, { signal, emit }) => {
      if (!request.name.startsWith("terminal.")) return session.call(request, { signal, onEvent: emit });
      const call = here.lease({ signal });
      return call.call(request.name as "terminal.read", request.args as object, emit).finally(() => call.end());
    },
    runner.kill,
  );
  runner.ended.then((how) => frontend.close(new MwkError("failed", `The ${ui} plugin ${how}.`)));
  try {
    return Number(await daemon.call("attach", { id, ui }, { onEvent: (message) => fromSession(message) })) || 0;
  } finally {
    runner.kill();
  }
}
