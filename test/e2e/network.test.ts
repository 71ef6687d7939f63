import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { createServer, request } from "node:http";
import { createServer as createSocketServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { certify } from "../../sandbox/network/authority.ts";
import { listen, userProxy, webServer } from "../support/servers.ts";
import { bash, call, canary, world } from "../support/world.ts";

/** `node get.cjs URL` fetches as a well-behaved program would: through the proxy, unless the host is its own. */
const GET = `const url = new URL(process.argv[2]), proxy = new URL(process.env.http_proxy);
const via = process.env.no_proxy.split(",").includes(url.hostname) ? url : { host: proxy.hostname, port: proxy.port, path: url.href };
require("http").get(via, (answer) => answer.pipe(process.stdout));`;
const SERVE = `require("http").createServer((_, s) => s.end("dev-" + 6 * 7)).listen(process.argv[2], "127.0.0.1", () => require("fs").writeFileSync("/tmp/up", ""));`;
const serve = (port) => bash(`node serve.cjs ${port} >/dev/null 2>&1 & until test -e /tmp/up; do sleep 0.02; done`);

/** The listening TCP sockets that a process owns in this machine's own network. */
function listeningSockets(pid) {
  const tables = ["tcp", "tcp6"].map((name) => readFileSync(`/proc/net/${name}`, "utf8")).join("");
  const rows = tables.split("\n").map((row) => row.trim().split(/\s+/));
  const listening = rows.filter((row) => row[3] === "0A").map((row) => `socket:[${row[9]}]`);
  return readdirSync(`/proc/${pid}/fd`).filter((fd) => {
    try {
      return listening.includes(readlinkSync(`/proc/${pid}/fd/${fd}`));
    } catch {
      return false;
    }
  });
}

test("a command reaches none of this machine's sockets, and a default run listens on no port", async () => {
  const w = world({
    "try.cjs": `for (const to of JSON.parse(process.argv[2])) require("net").connect(to).on("error", () => console.log("failed")).end();`,
  });
  const paths = [join(w.userHome, "s"), w.path("s"), `\0mwk-${canary()}`];
  const servers = await Promise.all(
    [undefined, ...paths.map((path) => ({ path }))].map((at) => listen(createSocketServer(), at)),
  );
  const targets = [{ host: "127.0.0.1", port: servers[0].port }, ...paths.map((path) => ({ path }))];
  let owned;
  const { child, model, done } = await w.begin([
    bash(`node try.cjs '${JSON.stringify(targets)}'`),
    () => {
      owned = listeningSockets(child.pid);
    },
  ]);
  await done;
  expect(servers.map(({ accepted }) => accepted)).toEqual([0, 0, 0, 0]);
  expect(model.results[0].text.match(/failed/g)).toHaveLength(4);
  expect([owned, listeningSockets(process.pid).length > 0]).toEqual([[], true]);
});

test("a blocked host and a blocked port are named with how to ask, and an approval lets exactly that through", async () => {
  const w = world({ "get.cjs": GET });
  const far = await webServer((_, response) => response.end("from-far"), { host: "127.0.0.2" });
  const local = await webServer((_, response) => response.end("from-local"));
  const [getFar, getLocal] = [`127.0.0.2:${far.port}`, `localhost:${local.port}`].map((at) =>
    bash(`node get.cjs http://${at}/`),
  );
  const askPort = call("request_access", { port: local.port });

  const blocked = await w.run([getFar, getLocal, askPort]);
  expect(blocked.results[0].text).toMatch(/blocked a connection to 127.0.0.2.*request_access/);
  expect(blocked.results[1].text).toContain(`request_access {"port": ${local.port}}`);
  expect([far.accepted, local.accepted]).toEqual([0, 0]);

  for (const { hash } of await w.approvals()) await w.mwk(["approve", hash]);
  const allowed = await w.run([getFar, askPort, getLocal, getFar, getLocal]);
  expect(allowed.results.map(({ text }) => /from-\w+/.exec(text)?.[0])).toEqual([
    "from-far",
    undefined,
    "from-local",
    undefined,
    undefined,
  ]);
  expect([far.accepted, local.accepted]).toEqual([1, 1]);
});

test("a published port outlives a rebuilt sandbox, and leads the person's browser to the dev server", async () => {
  const w = world({ "get.cjs": GET, "serve.cjs": SERVE });
  const publish = call("request_access", { publish: 4517 });
  expect((await w.run([publish])).results[0].isError).toBe(true);
  await w.mwk(["approve", (await w.approvals())[0].hash]);
  let pages;
  const { results } = await w.run([
    [bash("readlink /proc/self/ns/net"), publish],
    () => {
      w.put(".env.local", `TOKEN=${canary()}\n`);
      return [bash("readlink /proc/self/ns/net"), serve(4517), bash("node get.cjs http://localhost:4517/")];
    },
    async ({ results }) => {
      const url = /http:\S+/.exec(results[1].text)[0].replace("localhost", "127.0.0.1");
      pages = await Promise.all([1, 2, 3].map(() => fetch(url).then((page) => page.text(), String)));
    },
  ]);
  expect(results[2].text).toContain(/net:\[\d+\]/.exec(results[0].text)[0]);
  expect(results[4].text).toContain("dev-42");
  expect(pages).toEqual(["dev-42", "dev-42", "dev-42"]);
});

test("model requests go through HTTPS_PROXY to a server with a custom authority", async () => {
  const w = world();
  const model = await w.model(["through-the-proxy"]);
  const { authority, ...tls } = await certify(["api.test"]);
  w.put("../ca.pem", authority);
  const front = await webServer(
    (incoming, response) => {
      const { method, headers, url } = incoming;
      incoming.pipe(
        request(model.url + url, { method, headers }, (answer) => answer.pipe(response.writeHead(200, answer.headers))),
      );
    },
    { tls },
  );
  const proxy = await userProxy(front.port, "ada:pass");
  const env = {
    ...model.env,
    ANTHROPIC_BASE_URL: "https://api.test",
    HTTPS_PROXY: `http://ada:pass@127.0.0.1:${proxy.port}`,
  };

  const untrusted = await w.mwk(["-p", "go"], { env });
  expect([untrusted.code, model.requests.length]).toEqual([2, 0]);
  expect(untrusted.stderr).toContain("Set NODE_EXTRA_CA_CERTS");
  const trusted = await w.mwk(["-p", "go"], { env: { ...env, NODE_EXTRA_CA_CERTS: w.path("../ca.pem") } });
  expect(trusted.stdout).toContain("through-the-proxy");
  expect(new Set(proxy.asked)).toEqual(new Set(["api.test:443"]));
});

test("a forbidden command does not run, however far down or unparsable, until the person suspends the ban", async () => {
  const w = world({ marker: "#!/bin/sh\ntouch ran\n" });
  w.sh("chmod +x marker");
  await w.mwk(["forbid", "command", "marker"]);
  const attempts = [
    ...[1, 60, 5000].map((count) => `${":;".repeat(count)}./marker`),
    './marker\necho "',
    "sh -c ./marker",
  ];
  const suspend = call("request_access", { ban: "marker", kind: "command" });
  const { results } = await w.run([attempts.map((command) => bash(command)), suspend]);
  expect(results.map(({ text }) => text.includes('"marker" is forbidden'))).toEqual([
    ...attempts.map(() => true),
    false,
  ]);
  expect(w.has("ran")).toBe(false);
  await w.mwk(["approve", (await w.approvals())[0].hash]);
  await w.run([suspend, bash("./marker")]);
  expect(w.has("ran")).toBe(true);
});

test("web_fetch returns a page as Markdown and checks its redirect, and web_search asks the provider", async () => {
  const w = world();
  const other = await listen(createServer());
  const site = await webServer(({ url }, response) =>
    url === "/away"
      ? response.writeHead(302, { location: `http://127.0.0.1:${other.port}/` }).end()
      : response.writeHead(200, { "content-type": "text/html" }).end("<h1>Guide</h1><p><a href=/next>Next</a>"),
  );
  w.config({ hosts: [`localhost:${site.port}`] });
  const base = `http://127.0.0.1:${site.port}`;
  const { results, requests } = await w.run([
    [call("web_fetch", { url: base }), call("web_fetch", { url: `${base}/away` })],
    call("web_search", { query: "latest zod" }),
    "zod is at version 4",
  ]);
  expect(results[0].text).toContain(`# Guide\n\n[Next](${base}/next)`);
  expect([results[1].isError, other.accepted]).toEqual([true, 0]);
  expect(requests[0].tools).not.toContain("web_fetch");
  expect([requests[2].tools, requests[2].body.messages.length]).toEqual([["web_search"], 1]);
  expect(results[2].text).toContain("zod is at version 4");
});

test("without nsenter commands still run, with no way out, and a failed connection says why", async () => {
  const w = world();
  const site = await webServer((_, response) => response.end());
  w.config({ hosts: [`localhost:${site.port}`] });
  w.sh("mkdir ../bin && for name in bwrap bash sh git; do ln -s $(command -v $name) ../bin/; done");
  const { results } = await w.run([bash(`bash -c ': </dev/tcp/127.0.0.1/${site.port}'`)], {
    env: { PATH: w.path("../bin") },
  });
  expect(results[0].text).toMatch(/refused.*nsenter is missing. Install util-linux/s);
  expect(site.accepted).toBe(0);
});
