// Channels between mwk's own processes, over Unix sockets in its home folder.
import { once } from "node:events";
import { chmodSync, rmSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import { dirname } from "node:path";
import type { Duplex } from "node:stream";
import { Channel } from "./channel.ts";
import { tryLock } from "./disk.ts";
import { MwkError } from "./errors.ts";
import { pipePort } from "./pipe.ts";

const MAX_PATH_BYTES = 103;

/** A channel that closes with its stream, and fails its calls with `gone`. */
export function channelOver(stream: Duplex, handle: ConstructorParameters<typeof Channel>[1], gone: string): Channel {
  const drop = () => void stream.destroy();
  const channel = new Channel(pipePort(stream, stream, drop), handle, drop);
  stream.on("end", drop).on("close", () => channel.close(new MwkError("failed", gone)));
  return channel;
}

/** Undefined when nothing listens there. */
export async function connectTo(path: string): Promise<Socket | undefined> {
  // A longer path would be cut short, and so name another place.
  if (Buffer.byteLength(path) > MAX_PATH_BYTES)
    throw new MwkError("config", `${path} is too long for a socket. Set MWK_HOME to a shorter path.`);
  const socket = connect(path);
  return once(socket, "connect").then(
    () => socket,
    () => undefined,
  );
}

/**
 * Listens where only this user can connect. Undefined when another process already does: only an answer shows
 * that, because after a reboot the id in a lock file may be any process's.
 */
export async function listenPrivately(path: string, accept: (socket: Socket) => void): Promise<Server | undefined> {
  const unlock = tryLock(path);
  if (!unlock) return undefined;
  try {
    if ((await connectTo(path))?.destroy()) return undefined;
    chmodSync(dirname(path), 0o700);
    rmSync(path, { force: true });
    const server = createServer(accept);
    await once(server.listen(path), "listening");
    chmodSync(path, 0o600);
    return server;
  } finally {
    unlock();
  }
}
