// Loopback servers that close when their test ends.
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect } from "node:net";
import { onTestFinished } from "vitest";

/** `seen` holds each request, `accepted` counts connections. */
export async function listen(server, address: object = { host: "127.0.0.1", port: 0 }) {
  const sockets = new Set<{ destroy(): void }>();
  const state = { server, port: 0, accepted: 0, seen: [] as { method; url; headers }[] };
  server.on("connection", (socket) => {
    state.accepted++;
    sockets.add(socket.on("error", () => {}));
  });
  server.prependListener("request", ({ method, url, headers }) => state.seen.push({ method, url, headers }));
  await once(server.listen(address), "listening");
  state.port = server.address().port;
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return state;
}

export const webServer = (handler, { host = "127.0.0.1", tls = undefined } = {}) =>
  listen(tls ? createSecureServer(tls, handler) : createServer(handler), { host, port: 0 });

/** A user's own proxy. Whatever it is asked for, it tunnels to `port` on loopback. */
export async function userProxy(port, login?) {
  const asked: string[] = [];
  const server = createServer(({ url }, response) => {
    asked.push(url);
    response.end("from the proxy");
  }).on("connect", ({ url, headers }, socket) => {
    if (login && headers["proxy-authorization"] !== `Basic ${btoa(login)}`)
      return socket.end("HTTP/1.1 407 No\r\n\r\n");
    asked.push(url);
    const far = connect(port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    far.on("error", () => socket.destroy());
    socket
      .on("close", () => far.destroy())
      .pipe(far)
      .pipe(socket);
  });
  return { asked, port: (await listen(server)).port };
}
