import { MwkError } from "../../../sandbox/errors.ts";
import { channelOver, connectTo } from "../../../sandbox/socket.ts";
import { type CallArgs, type CallEvent, type CallName, type CallOutcomes, daemonFiles } from "./protocol.ts";

export interface DaemonClient {
  call<Name extends CallName>(
    name: Name,
    args: CallArgs<Name>,
    options?: { signal?: AbortSignal; onEvent?(event: CallEvent<Name>): unknown },
  ): Promise<CallOutcomes[Name]["result"]>;
  closed: Promise<unknown>;
  close(): void;
}

/** Without the `key`, the connection is a service's: it can raise an approval, and never answer one. */
export async function connectToDaemon(home: string, key = ""): Promise<DaemonClient> {
  const socket = await connectTo(daemonFiles(home).socket);
  if (!socket) throw new MwkError("not_found", 'No daemon is running. Start one with "mwk daemon".');
  const channel = channelOver(socket, async () => {}, "The daemon has stopped.");
  return {
    call: (name, args, options) => channel.call({ token: key, name, args }, options) as Promise<never>,
    closed: new Promise((resolve) => socket.on("close", resolve)),
    close: () => void socket.destroy(),
  };
}
