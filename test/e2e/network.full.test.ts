import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { certify } from "../../sandbox/network/authority.ts";
import { webServer } from "../support/servers.ts";
import { bash, call, canary, world } from "../support/world.ts";

function need(skip, ...programs) {
  for (const name of programs)
    if (spawnSync("sh", ["-c", `command -v ${name}`]).status) skip(`${name} is not installed`);
}

/** An npm registry that holds one package, `greeting`. */
async function registry(w, { token = undefined, ...options } = {}) {
  w.put("../package/package.json", '{"name":"greeting","version":"1.0.0"}');
  w.put("../package/index.js", 'module.exports = "hello-" + 6 * 7;');
  w.sh("tar -czf ../greeting.tgz -C .. package");
  const server = await webServer(({ url, headers }, response) => {
    const version = { name: "greeting", version: "1.0.0", dist: { tarball: `${base}/greeting.tgz` } };
    if (token && headers.authorization !== `Bearer ${token}`) response.writeHead(401).end("{}");
    else if (url === "/greeting.tgz") response.end(readFileSync(w.path("../greeting.tgz")));
    else if (url !== "/greeting") response.writeHead(404).end("{}");
    else
      response.end(
        JSON.stringify({ name: "greeting", "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": version } }),
      );
  }, options);
  const base = `${options.tls ? "https" : "http"}://${options.host ?? "127.0.0.1"}:${server.port}`;
  w.put(`${w.userHome}/.npmrc`, `registry=${base}/\n`);
  return { base, seen: server.seen };
}

const APP = {
  "package.json": '{"name":"app","scripts":{"dev":"node server.js"},"dependencies":{"greeting":"1"}}',
  "server.js": 'require("http").createServer((_, s) => s.end(require("greeting"))).listen(3000);',
  ".gitignore": "node_modules\n",
};

test.for(["127.0.0.2", "127.0.0.1"])(
  "npm install from %s, a dev server, then curl: one prompt",
  async (host, { skip }) => {
    need(skip, "npm", "curl");
    const w = world(APP);
    await registry(w, { host });
    await w.run([bash("npm install --fetch-retries 0")]);
    const prompts = await w.approvals();
    expect(prompts.map(({ summary }) => summary)).toEqual([expect.stringMatching(/^Connect to /)]);
    await w.mwk(["approve", prompts[0].hash]);
    const { results } = await w.run([
      bash("npm install"),
      bash("npm run dev --no-update-notifier", { background: true }),
      bash("curl -s --retry 8 --retry-delay 1 --retry-connrefused http://localhost:3000/"),
    ]);
    expect(results[2].text).toContain("hello-42");
    expect(await w.approvals()).toEqual([]);
  },
);

test("a private registry gets its token for reading, and the sandbox never holds it", async ({ skip }) => {
  need(skip, "npm", "curl");
  const w = world(APP);
  const token = canary();
  const { authority, ...tls } = await certify(["127.0.0.2"]);
  w.put("../ca.pem", authority);
  const { base, seen } = await registry(w, { host: "127.0.0.2", tls, token });
  w.config({ registries: { [new URL(base).host]: { secret: "CORP_TOKEN" } } });
  const run = await w.run(
    [
      bash(`npm install && node -p 'require("greeting")'`),
      bash(`curl -sS -X PUT -d x -w '%{http_code}' ${base}/greeting; env | rev`),
    ],
    { env: { CORP_TOKEN: token, NODE_EXTRA_CA_CERTS: w.path("../ca.pem") } },
  );
  expect(run.results[0].text).toContain("hello-42");
  expect(run.results[1].text).toContain("{}401");
  expect(seen.at(-1).headers).not.toHaveProperty("authorization");
  w.expectNoLeak(run, token);
});

test("screenshot shows a page served in the sandbox, with its console's errors", async ({ skip }) => {
  need(skip, "chromium");
  const noise =
    "const c = document.querySelector('canvas').getContext('2d'), d = c.createImageData(300, 150); d.data.forEach((_, i) => d.data[i] = Math.random() * 256); c.putImageData(d, 0, 0);";
  const w = world({
    "it's.html": `<h1>Hello</h1><canvas></canvas><script>${noise} console.error("broken-" + 6 * 7)</script>`,
    "serve.cjs": `require("http").createServer((_, s) => s.setHeader("content-type", "text/html").end(require("fs").readFileSync("it's.html"))).listen(3000, () => require("fs").writeFileSync("/tmp/up", ""));`,
  });
  const { results, requests } = await w.run([
    bash("node serve.cjs >/dev/null 2>&1 & until test -e /tmp/up; do sleep 0.02; done"),
    call("screenshot", { url: "http://localhost:3000", width: 640 }),
    call("screenshot", { url: "it's.html" }),
    call("screenshot", { url: "http://localhost:3001" }),
  ]);
  for (const { text } of results.slice(1, 3)) expect(text).toMatch(/broken-42.*\[image\]/s);
  expect(results[3].text).toContain("ERR_CONNECTION_REFUSED");
  const png = Buffer.from(/"data":"(iVBOR[^"]+)"/.exec(requests.at(-1).raw)[1], "base64");
  expect([png.readUInt32BE(16), png.length > 100_000]).toEqual([640, true]);
  expect([await w.approvals(), w.sh("git status --porcelain")]).toEqual([[], ""]);
});
