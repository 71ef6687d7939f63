import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { webServer } from "../../support/servers.ts";
import { world } from "./world.ts";

const TOKEN = "canary-7Hq2xW9fLk3Zp0Vb";
const scoped = (...origins) => ({ capabilities: { network: { origins } } });
const bodyOf = ({ body }) => new TextDecoder().decode(body);

/** `/to?URL` redirects; anything else echoes the request, compressed. */
const echo = () =>
  webServer(async (request, response) => {
    const [path, query] = request.url.split("?");
    const body = await text(request);
    if (path === "/loop") response.writeHead(302, { location: "/loop" }).end();
    else if (path === "/to") response.writeHead(307, { location: query }).end();
    else if (path === "/bomb")
      response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(Buffer.alloc(11 << 20)));
    else
      response
        .writeHead(200, { "content-encoding": "gzip", "x-echo": request.headers["x-key"] ?? "" })
        .end(gzipSync(`${request.method} ${request.headers["x-key"]} ${body}`));
  });

test("a plugin reaches its manifest's origins and no others, by redirect either", async () => {
  const { port } = await echo();
  const { as, resolved, asked } = world({ port, answer: () => "once" });
  const get = (url) => as(scoped("http://ok.test", "https://tls.test")).call("network.request", { url });
  expect((await get("http://ok.test/to?/b")).url).toBe("http://ok.test/b");
  for (const url of ["http://notok.test", "http://ok.test.other.test", "http://ok.test:81", "http://tls.test:443"]) {
    await expect(get(url)).rejects.toMatchObject({ code: "denied" });
    await expect(get(`http://ok.test/to?${url}`)).rejects.toMatchObject({ code: "denied" });
  }
  for (const url of ["http://ok.test@other.test/", "file:///etc/hosts", "ok.test", "http://ok.test\0.other.test"])
    await expect(get(url)).rejects.toMatchObject({ code: "invalid" });
  await expect(get("http://ok.test/to?file:///etc/hosts")).rejects.toThrow("not a plain web address");
  await expect(get("http://ok.test/loop")).rejects.toThrow("more than 10 times");
  expect([new Set(resolved), asked]).toEqual([new Set(["ok.test"]), []]);
});

test("a manifest's origin does not cover a private address behind its name", async () => {
  const { as, dialled } = world({ names: { "ok.test": () => ["192.168.1.1"] } });
  await expect(as(scoped("http://ok.test")).call("network.request", { url: "http://ok.test" })).rejects.toThrow(
    "private address",
  );
  expect(dialled).toEqual([]);
});

test("without origins each new host is asked about, after a redirect too", async () => {
  const { port, seen } = await echo();
  const { as, asked } = world({ port, answer: ({ summary }) => summary.includes("ok.test") && "once" });
  const url = "http://ok.test/to?/to";
  expect((await as().call("network.request", { url, redirect: "manual" })).headers.location).toBe("/to");
  await as().call("network.request", { url: "http://ok.test/to?/b" });
  await expect(as().call("network.request", { url: "http://ok.test/to?http://other.test/c" })).rejects.toThrow(
    "said no",
  );
  expect(asked).toEqual([...Array(3).fill("GET http://ok.test/to"), "GET http://other.test/c"]);
  expect(new Set(seen.map(({ headers }) => headers.host))).toEqual(new Set(["ok.test"]));
});

test("a secret goes to its own origin only, and reaches neither the plugin nor the journal", async () => {
  const { port, seen } = await echo();
  const { as, home } = world({ port, secrets: `PLUGIN_TESTER__KEY=${TOKEN}\n` });
  const secrets = [{ name: "PLUGIN_TESTER__KEY", header: "X-Key", origin: "http://ok.test" }];
  const plugin = as({ ...scoped("http://ok.test", "http://other.test"), secrets });
  const headers = { Authorization: "own-header", Host: "other.test" };
  const answer = await plugin.call("network.request", { url: "http://ok.test/a?q=own-query", secret: "KEY", headers });
  expect(seen[0].headers).toMatchObject({ "x-key": TOKEN, host: "ok.test", authorization: "own-header" });
  expect(bodyOf(answer) + JSON.stringify(answer.headers)).not.toContain(TOKEN);
  await plugin.call("network.request", { url: "http://ok.test/to?http://other.test/", secret: "KEY", headers });
  expect(Object.keys(seen[2].headers).sort()).toEqual(["accept-encoding", "connection", "host", "user-agent"]);
  await expect(plugin.call("network.request", { url: "http://ok.test", secret: "OPENAI_API_KEY" })).rejects.toThrow(
    "lists no secret",
  );

  const stored = readdirSync(home, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name !== ".env")
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"))
    .join();
  expect(stored).toContain("GET http://ok.test/a");
  expect(stored).not.toMatch(/own-query|own-header|canary/);
});

test("a POST is a change, and an answer over the limit is refused once unpacked", async () => {
  const { port } = await echo();
  const { as, session } = world({ port });
  const send = (args) => as(scoped("http://ok.test")).call("network.request", { url: "http://ok.test/", ...args });
  const post = { method: "post", body: new TextEncoder().encode("é") };
  expect(bodyOf(await send(post))).toBe("POST undefined é");
  await expect(send({ url: "http://ok.test/bomb" })).rejects.toThrow("over the limit");
  await expect(send({ headers: { a: "b\r\nc: d" } })).rejects.toMatchObject({ code: "invalid" });
  session.setMode("architect");
  await expect(send(post)).rejects.toThrow("architect");
  session.setMode("sentinel");
  await expect(send(post)).rejects.toMatchObject({ code: "consent" });
  expect((await send({})).status).toBe(200);
});

test("a stream delivers each event before the next is sent", async () => {
  let next;
  const { port } = await webServer((_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).write("data: é\n\n");
    next = () => response.end("data: last");
  });
  const events = [];
  await world({ port })
    .as(scoped("http://ok.test"))
    .call("network.stream", { url: "http://ok.test/" }, (event) => events.push(event) === 2 && next());
  expect(events[0]).toMatchObject({ type: "head", status: 200, headers: { "content-type": "text/event-stream" } });
  expect(events[1]).toEqual({ type: "text", text: "data: é\n\n" });
  expect(
    events
      .slice(2)
      .map((event) => event.text)
      .join(""),
  ).toBe("data: last");
});
