import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { certify } from "../../../sandbox/network/authority.ts";
import { request } from "../../../sandbox/network/client.ts";
import { upstreamFor } from "../../../sandbox/network/upstream.ts";
import { userProxy, webServer } from "../../support/servers.ts";

test("reuses its connection and follows no redirect", async () => {
  const site = await webServer((_, response) => response.writeHead(302, { location: "/next" }).end("moved"));
  for (const body of ["é", undefined]) {
    const response = await request({ url: `http://127.0.0.1:${site.port}/a?b`, method: "POST", body, env: {} });
    expect([response.statusCode, await text(response)]).toEqual([302, "moved"]);
  }
  expect([site.accepted, site.seen.map(({ url }) => url)]).toEqual([1, ["/a?b", "/a?b"]]);
});

test("tunnels through the user's proxy, and trusts only the named authority and host", async () => {
  const { authority, ...tls } = await certify(["api.test"]);
  const folder = mkdtempSync(join(tmpdir(), "mwk-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "ca.pem"), authority);
  const site = await webServer((_, response) => response.end("inside"), { tls });
  const proxy = await userProxy(site.port, "ada:p@ss");
  const HTTPS_PROXY = `http://ada:p%40ss@127.0.0.1:${proxy.port}`;
  const env = { HTTPS_PROXY, SSL_CERT_FILE: join(folder, "ca.pem") };
  const url = "https://api.test/v1?key=hidden";

  await expect(request({ url, env: { HTTPS_PROXY } })).rejects.toThrow(/not trusted. Set NODE_EXTRA_CA_CERTS/);
  await expect(request({ url, env: { HTTPS_PROXY: `127.0.0.1:${proxy.port}` } })).rejects.toThrow(/407.*password/);
  await expect(request({ url: "https://other.test/", env })).rejects.toThrow(/names another host/);
  expect(site.seen).toEqual([]);
  expect(await text(await request({ url, env }))).toBe("inside");
  expect(proxy.asked.at(-1)).toBe("api.test:443");
  expect(site.seen[0].headers).not.toHaveProperty("proxy-authorization");

  expect(await text(await request({ url: "http://api.test/x", env: { http_proxy: HTTPS_PROXY } }))).toBe(
    "from the proxy",
  );
  expect(proxy.asked.at(-1)).toBe("http://api.test/x");
});

test("NO_PROXY exempts names, domains, ports and ranges, and nothing that only looks alike", () => {
  const env = { https_proxy: "proxy.test:8080", NO_PROXY: "Corp.test, .lan.test,one.test:8443,10.0.0.0/8,fd00::1" };
  const isDirect = (host, port = 443) => !upstreamFor({ host, port }, true, env);
  expect(
    ["corp.test", "a.corp.test", "b.lan.test", "10.1.2.3", "fd00::1", "localhost"].filter((host) => !isDirect(host)),
  ).toEqual([]);
  expect(["notcorp.test", "corp.test.other.test", "one.test", "11.0.0.1"].filter((host) => isDirect(host))).toEqual([]);
  expect(isDirect("one.test", 8443)).toBe(true);
  expect(() => upstreamFor({ host: "a.test", port: 443 }, true, { ALL_PROXY: "socks5://p.test" })).toThrow(
    /ALL_PROXY must be/,
  );
});

test("an unreachable server is named with the remedy, and without the URL's query", async () => {
  const { server, port } = await webServer(() => {});
  server.close();
  const error = await request({ url: `http://127.0.0.1:${port}/v1?key=hidden`, env: {} }).catch((thrown) => thrown);
  expect(error.code).toBe("retryable");
  expect(error.message).toMatch(new RegExp(`^Cannot reach 127.0.0.1:${port}: nothing is listening there. Start`));
  expect(error.message).not.toContain("hidden");
});

test("aborting ends a request that is waiting and a body that is streaming", async () => {
  const waiting = new AbortController();
  const site = await webServer(({ url }, response) =>
    url === "/body" ? response.write("a") : waiting.abort(new Error("stop")),
  );
  await expect(request({ url: `http://127.0.0.1:${site.port}/`, env: {}, signal: waiting.signal })).rejects.toThrow(
    "stop",
  );
  const streaming = new AbortController();
  const body = text(await request({ url: `http://127.0.0.1:${site.port}/body`, env: {}, signal: streaming.signal }));
  streaming.abort(new Error("enough"));
  await expect(body).rejects.toThrow("enough");
});
