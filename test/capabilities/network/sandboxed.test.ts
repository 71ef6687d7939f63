import { once } from "node:events";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { outsideOf } from "../../../capabilities/network/hosts.ts";
import { SandboxNetwork, shellNetworkOf } from "../../../capabilities/network/sandboxed.ts";
import { parseAuthority, rangeOf } from "../../../sandbox/network/addresses.ts";
import { dial } from "../../../sandbox/network/dial.ts";
import { PROXY_PORT } from "../../../sandbox/network/variables.ts";
import { listen, userProxy, webServer } from "../../support/servers.ts";
import { PUBLIC, world } from "./world.ts";

/** A command is running, and the test speaks for it from inside the real namespace. */
async function inside({ hosts = undefined, server = undefined, ...options } = {}) {
  const site = server ?? (await webServer((_, response) => response.end("served")));
  const made = world({ port: site.port, ...options });
  const network = hosts ? new SandboxNetwork(made.kernel, hosts) : shellNetworkOf(made.session);
  if (hosts) onTestFinished(() => network.dispose());
  const begin = () => network.begin(made.as(), "curl");
  const visit = await begin();
  const open = (port = PROXY_PORT) => network.namespace.connect(port);
  const send = async (head) => {
    const socket = await open();
    socket.write(`${head} HTTP/1.1\r\nhost: ok.test\r\nconnection: close\r\n\r\n`);
    const [reply] = await once(socket.resume(), "data");
    return { socket, status: Number(String(reply).slice(9, 12)) };
  };
  const status = async (head) => {
    const reply = await send(head);
    reply.socket.destroy();
    return reply.status;
  };
  return { ...made, site, network, begin, visit, open, send, status };
}

test("an allowed host opens no look-alike, no private address and no redirect", async () => {
  const names = { "inner.wide.test": () => [PUBLIC, "10.0.0.5"], "mapped.wide.test": () => ["::ffff:127.0.0.1"] };
  const server = await webServer((_, response) => response.writeHead(302, { location: "http://other.test/" }).end());
  const { status, resolved, dialled, visit } = await inside({
    server,
    names,
    config: { hosts: ["ok.test", "*.wide.test"] },
  });
  const lookAlikes = ["ok.test.other.test", "notok.test", "wide.test", "notwide.test", "2130706433", "[::1]"];
  for (const host of [...lookAlikes, ...Object.keys(names)])
    expect([host, await status(`CONNECT ${host}:443`), await status(`GET http://${host}/`)]).toEqual([host, 403, 403]);
  expect(await status("CONNECT ok.test:22")).toBe(403);
  for (const host of ["ok.test@other.test", "other.test@ok.test", "ok.test\0.other.test", "ok.test%00.other.test"])
    expect([host, await status(`CONNECT ${host}:443`), await status(`GET http://${host}/`)]).toEqual([host, 400, 400]);
  expect(dialled).toEqual([]);
  expect(new Set(resolved)).toEqual(new Set(Object.keys(names)));
  expect(visit.notes("")[0]).toMatch(/blocked a connection to ok.test.other.test.*mwk approve.*request_access/);

  expect([await status("CONNECT OK.test.:443"), await status("GET http://a.wide.test/")]).toEqual([200, 302]);
  expect(dialled).toEqual([`ok.test:443 at ${PUBLIC}`, `a.wide.test:80 at ${PUBLIC}`]);
  expect(server.seen.map(({ headers }) => headers.host)).toEqual(["a.wide.test"]);
});

test("with no host allowed, nothing is looked up and a listener on this machine sees no connection", async () => {
  const { status, site, open, resolved, dialled } = await inside();
  for (const host of ["ok.test", "localhost", "127.0.0.1"])
    expect(await status(`CONNECT ${host}:${site.port}`)).toBe(403);
  await expect(open(site.port)).rejects.toThrow("ECONNREFUSED");
  expect([resolved, dialled, site.accepted]).toEqual([[], [], 0]);
});

test("a host is asked about and resolved once per command, and a yes for once ends with the command", async () => {
  const answers = [[PUBLIC], ["127.0.0.1"]];
  const names = { "ok.test": () => answers.shift() };
  const answer = ({ summary }) => !summary.includes("private") && "once";
  const { send, status, asked, dialled, visit, begin } = await inside({ names, answer });
  const tunnels = await Promise.all(Array.from({ length: 12 }, () => send("CONNECT ok.test:443")));
  expect(asked).toEqual(["Connect to ok.test"]);
  expect(dialled).toEqual(Array(12).fill(`ok.test:443 at ${PUBLIC}`));
  visit.end();
  await Promise.all(tunnels.map(({ socket }) => once(socket, "end")));
  await begin();
  expect([await status("CONNECT ok.test:443"), await status("CONNECT ok.test:443")]).toEqual([403, 403]);
  expect(asked.slice(1)).toEqual(["Connect to ok.test", "Connect to ok.test at its private address"]);
});

test("a lasting yes outlives the command, and revoking it cuts open connections", async () => {
  const { send, status, asked, visit, begin, kernel } = await inside({ answer: () => "project" });
  const { socket } = await send("CONNECT ok.test:443");
  visit.end();
  expect(await status("GET http://ok.test/")).toBe(200);
  await begin();
  expect([await status("CONNECT ok.test:443"), asked.length, socket.readableEnded]).toEqual([200, 1, false]);
  expect(kernel.settings.decisions.rules).toEqual(["host:ok.test"]);
  kernel.settings.decide(({ rules }) => rules.pop());
  await once(socket, "end");
});

test("revoking the plugin's network capability cuts its connections, even to a listed host", async () => {
  const { send, status, kernel } = await inside({ config: { hosts: ["ok.test"] } });
  const { socket } = await send("CONNECT ok.test:443");
  kernel.settings.decide(({ grants }) => Object.assign(grants, { tester: { network: false } }));
  await once(socket, "end");
  expect(await status("CONNECT ok.test:443")).toBe(403);
});

test("a question closes with its command, and a command cannot raise questions without end", async () => {
  const { status, asked, visit } = await inside({ answer: () => "wait" });
  const replies = Array.from({ length: 21 }, (_, n) => status(`CONNECT h${n}.test:443`));
  expect(await Promise.race(replies)).toBe(403);
  expect(visit.notes("").join()).toContain("More than 20 hosts");
  await vi.waitFor(() => expect([asked.length, visit.isAsking]).toEqual([20, true]), 10_000);
  visit.end();
  expect(new Set(await Promise.all(replies))).toEqual(new Set([403]));
});

test("a name listed in full may be private, but never link-local", async () => {
  const names = { "corp.test": () => ["10.0.0.5"], "link.test": () => ["fe80::7"] };
  const { status, dialled } = await inside({ names, config: { hosts: Object.keys(names) }, answer: () => "once" });
  expect([await status("CONNECT corp.test:443"), await status("CONNECT link.test:443")]).toEqual([200, 403]);
  expect(dialled).toEqual(["corp.test:443 at 10.0.0.5"]);
  const disguised = ["100.64.0.1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "0.0.0.0", "::"];
  expect(disguised.filter((address) => rangeOf(address) === "public")).toEqual([]);
});

test("a server reaches its profile's hosts unasked, and none of the shell's", async () => {
  const { status, asked, session } = await inside({
    hosts: ["api.test"],
    config: { hosts: ["ok.test"] },
    answer: () => "once",
  });
  session.rules.add("host:ok.test");
  expect([await status("CONNECT api.test:443"), await status("CONNECT ok.test:443"), asked]).toEqual([200, 403, []]);
});

test("a granted port of this machine appears inside, and carries half-closed connections", async () => {
  const server = await listen(createServer({ allowHalfOpen: true }, (socket) => socket.pipe(socket)));
  const { as, open, asked } = await inside({ server, answer: () => "once" });
  await as().call("network.allow", { host: String(server.port) });
  const payload = "x".repeat(2 ** 21);
  expect((await text((await open(server.port)).end(payload))).length).toBe(payload.length);
  expect(asked).toEqual([`Connect to localhost:${server.port}`]);
});

test("the proxy chains to the user's own, even for names that only it can resolve", async () => {
  const site = await webServer((_, response) => response.end("served"));
  const proxy = await userProxy(site.port, "ada:secret");
  const address = `http://ada:secret@127.0.0.1:${proxy.port}`;
  const made = world({ env: { HTTPS_PROXY: address }, config: { hosts: ["ok.test"] } });
  Object.assign(outsideOf(made.kernel), { dial, resolve: () => Promise.reject(new Error("unknown")) });
  const network = shellNetworkOf(made.session);
  await network.begin(made.as(), "curl");
  const socket = await network.namespace.connect(PROXY_PORT);
  socket.write("CONNECT ok.test:443 HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\n");
  expect(await text(socket)).toMatch(/^HTTP\/1.1 200 .*served$/s);
  expect(proxy.asked).toEqual(["ok.test:443"]);
  expect(JSON.stringify(await network.entrance())).not.toContain("secret");
});

test("whatever bytes reach the proxy, it dials only the allowed host and keeps serving", async () => {
  const { open, status, dialled } = await inside({ config: { hosts: ["ok.test"] } });
  const noise = fc.string({
    unit: fc.constantFrom(..."@:./\\#?%[] \t\r\n\0é", "ok.test", "no.test", "443", "%2e"),
    maxLength: 3,
  });
  const target = fc.tuple(noise, fc.constantFrom("ok.test", "no.test"), noise).map((parts) => parts.join(""));
  const extra = fc.constantFrom(
    "",
    "host: no.test\r\n",
    "content-length: 9\r\n",
    "transfer-encoding: chunked\r\n",
    "upgrade: x\r\nconnection: upgrade\r\n",
  );
  const message = fc.oneof(
    fc.tuple(target, extra).map(([host, more]) => `CONNECT ${host}:443 HTTP/1.1\r\n${more}\r\n`),
    fc
      .tuple(target, extra, noise)
      .map(([host, more, body]) => `POST http://${host}/ HTTP/1.1\r\nhost: ok.test\r\n${more}\r\n${body}`),
    fc.uint8Array(),
  );
  for (const bytes of fc.sample(message, { seed: 11, numRuns: 400 })) {
    const socket = await open();
    await new Promise((closed) =>
      socket
        .on("error", () => {})
        .on("close", closed)
        .resume()
        .end(bytes),
    );
  }
  expect(await status("GET http://ok.test/")).toBe(200);
  expect(new Set(dialled)).toEqual(new Set([`ok.test:443 at ${PUBLIC}`, `ok.test:80 at ${PUBLIC}`]));
  expect(["0x7f.1:1", "[::FFFF:1.2.3.4]:1"].map((one) => parseAuthority(one).host)).toEqual([
    "127.0.0.1",
    "::ffff:102:304",
  ]);
});
