import { once } from "node:events";
import { connect } from "node:net";
import type { Duplex } from "node:stream";
import { Channel } from "../../../sandbox/channel.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { pipePort } from "../../../sandbox/pipe.ts";
import { type CallArgs, type CallEvent, type CallName, type CallOutcomes, daemonFiles } from "./protocol.ts";

/** A channel that closes with its stream, and fails its calls with `gone`. */
export function channelOver(stream: Duplex, handle: ConstructorParameters<typeof Channel>[1], gone: string): Channel {
  const drop = () => void stream.destroy();
  const channel = new Channel(pipePort(stream, stream, drop), handle, drop);
  stream.on("end", drop).on("close", () => channel.close(new MwkError("failed", gone)));
  return channel;
}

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
  const socket = connect(daemonFiles(home).socket);
  await once(socket, "connect").catch(() => {
    throw new MwkError("not_found", 'No daemon is running. Start one with "mwk daemon".');
  });
  const channel = channelOver(socket, async () => {}, "The daemon has stopped.");
  return {
    call: (name, args, options) => channel.call({ token: key, name, args }, options) as Promise<never>,
    closed: new Promise((resolve) => socket.on("close", resolve)),
    close: () => void socket.destroy(),
  };
}
