// The process that owns the browser profile. Its socket offers a page's text, and nothing else of the browser.
import * as z from "zod/mini";
import type { Project } from "../../../capabilities/host.ts";
import { pageUrl, sourceFiles } from "../../../capabilities/sources/sites.ts";
import { validate } from "../../../capabilities/validate.ts";
import { untilAborted } from "../../../capabilities/waiting.ts";
import type { Request, Serving } from "../../../sandbox/channel.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { channelOver, connectTo, listenPrivately } from "../../../sandbox/socket.ts";
import { findBrowser } from "./browser.ts";
import { Reader } from "./reader.ts";

const readSchema = z.strictObject({ url: z.string(), origins: z.array(z.url()) });

/** Serves until a signal. */
export async function runSources(project: Project, say: (text: string) => void): Promise<void> {
  findBrowser(project);
  const reader = new Reader(project);
  async function serve({ name, args }: Request, { signal, emit }: Serving): Promise<unknown> {
    if (name === "lend")
      return reader.inTurn(async () => {
        await reader.close();
        await emit("lent");
        await untilAborted(signal);
      });
    if (name !== "read") throw new MwkError("denied", `There is no call "${name.slice(0, 50)}".`);
    const { url, origins } = validate(readSchema, args, "Bad arguments for read");
    // A cancelled read is answered at once, also while it waits for a login to end.
    const cancelled = untilAborted(signal).then(() => Promise.reject(signal.reason));
    return Promise.race([reader.inTurn(() => reader.read(pageUrl(url), origins, signal)), cancelled]);
  }
  const { socket: path } = sourceFiles(project.home);
  const server = await listenPrivately(path, (socket) => channelOver(socket, serve, "The client has gone."));
  if (!server) throw new MwkError("config", '"mwk sources" is already running.');
  say(`The browser is ready on ${path}`);
  await new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve).on("SIGHUP", resolve));
  server.close();
  await reader.close();
}

/** Only one browser can have the profile open, so a running `mwk sources` closes its own for the time of `work`. */
export async function withProfile<T>({ home }: Project, work: () => Promise<T>): Promise<T> {
  const socket = await connectTo(sourceFiles(home).socket);
  if (socket)
    await new Promise((lent) =>
      channelOver(socket, async () => {}, "")
        .call({ token: "", name: "lend", args: {} }, { onEvent: lent })
        .catch(lent),
    );
  return work().finally(() => socket?.destroy());
}
