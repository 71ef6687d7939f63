// The official servers, and the official conformance suite. scripts/setup-full.sh installs them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { editor, find, login, mcp } from "../support/mcp.ts";
import { webServer } from "../support/servers.ts";
import { canary, REPOSITORY, until, world } from "../support/world.ts";

const CACHE = join(realpathSync(join(REPOSITORY, "node_modules")), ".cache");
const official = (name) => join(CACHE, "mcp-servers/node_modules/@modelcontextprotocol", name, "dist/index.js");
const python = (name) => join(CACHE, "mcp-python/bin", name);
const MISSING = "not installed: run scripts/setup-full.sh";

async function add(w, name, flags, command) {
  const added = await w.consenting(["mcp", "add", name, ...flags, "--", ...command]);
  expect(added.stdout, added.output).toContain(`mcp__${name}__`);
  expect(added.stdout).not.toContain("left out");
}

test("the everything server's tools, images, progress, resources and prompts work in the sandbox", async ({ skip }) => {
  skip(!existsSync(official("server-everything")), MISSING);
  const w = world();
  await add(w, "all", [], ["node", official("server-everything")]);
  const run = await w.run([
    [
      mcp("all", "get-sum", { a: 2, b: 3 }),
      mcp("all", "get-tiny-image"),
      mcp("all", "trigger-long-running-operation", { duration: 1, steps: 2 }),
      mcp("all", "mwk_resources"),
      mcp("all", "get-structured-content", { location: "Chicago" }),
      mcp("all", "get-env"),
    ],
    find("mcp__all__"),
  ]);
  expect(run.results.slice(0, 6).map(({ text }) => text)).toEqual(
    [/is 5/, /\[image\]/, /completed/, /demo:\/\//, /temperature/, /home\/sandbox/].map((form) =>
      expect.stringMatching(form),
    ),
  );
  expect(run.results[5].text).not.toContain("ANTHROPIC");
  expect((await w.run([], { prompt: "/mcp__all__args-prompt Oslo" })).sent).toMatch(/weather in Oslo/);
});

test("the filesystem and memory servers work in the sandbox, and secret files stay masked", async ({ skip }) => {
  skip(!existsSync(official("server-memory")), MISSING);
  const [w, secret] = [world({ "a.txt": "plain text" }), canary()];
  w.put(".env", `API_TOKEN=${secret}\n`);
  await add(w, "fs", ["--project", "write"], ["node", official("server-filesystem"), "."]);
  await add(
    w,
    "memory",
    ["--project", "none", "-e", "MEMORY_FILE_PATH=/home/sandbox/memory.jsonl"],
    ["node", official("server-memory")],
  );
  const run = await w.run([
    [
      mcp("fs", "read_text_file", { path: w.path("a.txt") }),
      mcp("fs", "read_text_file", { path: w.path(".env") }),
      mcp("fs", "write_file", { path: w.path("b.txt"), content: "new" }),
      mcp("memory", "create_entities", {
        entities: [{ name: "Ada", entityType: "person", observations: ["likes tea"] }],
      }),
    ],
  ]);
  expect(run.results[0].text).toContain("plain text");
  expect(run.results[1].text).toContain("API_TOKEN");
  w.expectNoLeak(run, secret);
  expect(w.text("b.txt")).toBe("new");
  expect((await w.run([mcp("memory", "read_graph")])).results[0].text).toContain("likes tea");
});

test("a Python server works in the sandbox", async ({ skip }) => {
  skip(!existsSync(python("mcp-server-time")), MISSING);
  const w = world();
  await add(w, "time", ["--project", "none"], [python("mcp-server-time")]);
  const run = await w.run([
    mcp("time", "convert_time", { source_timezone: "UTC", time: "12:00", target_timezone: "Asia/Tokyo" }),
  ]);
  expect(run.results[0].text).toContain("21:00");
});

test("npx fetches a server from the person's registry with no question, and from another after one", async () => {
  const w = world({
    "s.json": JSON.stringify({ tools: ["echo"] }),
    "package/package.json": JSON.stringify({ name: "a-server", version: "1.0.0", bin: "server.mjs" }),
    "package/server.mjs": `#!/usr/bin/env node\n${readFileSync(join(REPOSITORY, "test/fixtures/mcp/server.mjs"))}`,
  });
  w.sh("tar czf server.tgz package");
  const serve = ({ method, url, headers }, response) => {
    if (method === "POST") return response.end("{}");
    const version = {
      ...JSON.parse(w.text("package/package.json")),
      bin: { "a-server": "server.mjs" },
      dist: { tarball: `http://${headers.host}/server.tgz` },
    };
    const listing = { name: "a-server", "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": version } };
    response.end(url.endsWith(".tgz") ? readFileSync(w.path("server.tgz")) : JSON.stringify(listing));
  };
  const { port } = await webServer(serve);
  w.put(join(w.userHome, ".npmrc"), `registry=http://localhost:${port}/\n`);
  await add(w, "s", [], ["npx", "-y", "a-server", "s.json"]);
  expect((await w.run([mcp("s", "echo")])).results[0].text).toContain('"name":"echo"');

  const other = await webServer(serve, { host: "127.0.0.2" });
  const argv = ["npx", "-y", "--fetch-retries=0", `--registry=http://127.0.0.2:${other.port}`, "a-server", "s.json"];
  await w.consenting(["mcp", "add", "t", "--no-start", "--", ...argv]);
  expect((await w.run([mcp("t", "echo")])).results[0].isError).toBe(true);
  expect(other.accepted).toBe(0);
  expect((await w.consenting(["mcp", "start", "t"])).code).toBe(0);
  expect((await w.run([mcp("t", "echo")])).results[0].text).toContain('"name":"echo"');
});

const AUTH = [
  ...["default", "var1", "var2", "var3"].map((kind) => `metadata-${kind}`),
  ...["from-www-authenticate", "from-scopes-supported", "omitted-when-undefined", "step-up", "retry-limit"].map(
    (kind) => `scope-${kind}`,
  ),
  ...["basic", "post", "none"].map((kind) => `token-endpoint-auth-${kind}`),
  ...["metadata-backcompat", "endpoint-fallback"].map((kind) => `2025-03-26-oauth-${kind}`),
  ...["basic-cimd", "pre-registration", "resource-mismatch", "offline-access-scope", "offline-access-not-supported"],
  ...["client-credentials-basic", "client-credentials-jwt"],
];
const SCENARIOS = [
  "initialize",
  "tools_call",
  "elicitation-sep1034-client-defaults",
  "sse-retry",
  ...AUTH.map((name) => `auth/${name}`),
];

/** What a person would do with the scenario's server: add it, log in when told to, and have the model call its tool. */
async function useServer(w, scenario, url, { client_id: id, client_secret: secret, private_key_pem: key }) {
  const clientId = scenario.endsWith("cimd") ? "https://conformance-test.local/client-metadata.json" : id;
  const flags = [
    ...(clientId ? ["--client-id", clientId] : []),
    ...(secret || key ? ["--client-secret"] : []),
    ...(scenario.includes("client-credentials") ? ["--client-credentials"] : []),
  ];
  const options = { env: { CLIENT_SECRET: secret ?? key ?? "" } };
  let { output } = await w.consenting(["mcp", "add", "s", url, "--no-start", ...flags], options);
  for (let logins = 0; ; logins++) {
    const callFirst = ({ results }) => {
      const [name] = /mcp__s__(?!mwk_)[\w-]+/.exec(results.at(-1).text) ?? [];
      return name && { name, args: { a: 2, b: 3 } };
    };
    const reply = (text) => (/verified|status/i.test(text) ? "(leave empty)" : "");
    const ui = await editor(w, [mcp("s", "mwk_start"), callFirst], { reply });
    await ui.prompt();
    await ui.quit();
    output += JSON.stringify(ui.model.results);
    if (!ui.model.results.some(({ isError }) => isError) || logins === 2) return output;
    const done = await login(w, "s", options);
    output += done.output;
    if (done.code !== 0) return output;
  }
}

test.for(SCENARIOS)("conformance: %s", { timeout: 120_000 }, async (scenario, { skip }) => {
  const node = join(CACHE, "mcp-servers/node_modules/node/bin/node");
  skip(!existsSync(official("conformance")) || !existsSync(node), MISSING);
  const w = world();
  // The suite runs a command for its client. This one hands over to the test, and waits for it.
  w.put(
    "client.sh",
    `printf %s "$MCP_CONFORMANCE_CONTEXT" > context; printf %s "$1" > url; until [ -e done ] || [ ! -e url ]; do sleep 0.1; done`,
  );
  const args = ["client", "--command", "sh client.sh", "--scenario", scenario, "--timeout", "110000", "-o", "results"];
  const suite = spawn(node, [official("conformance"), ...args], { cwd: w.cwd, stdio: "ignore" });
  onTestFinished(() => void suite.kill());
  const ended = once(suite, "exit");
  const url = await until(() => w.has("url") && w.text("url"));
  const output = await useServer(w, scenario, url, JSON.parse(w.text("context") || "{}"));
  w.put("done", "");
  const [code] = await ended;
  const file = readdirSync(w.path("results"), { recursive: true }).find((name) => name.endsWith("checks.json"));
  const checks = JSON.parse(w.text(join("results", file)));
  expect(
    checks.filter(({ status }) => /FAILURE|WARNING/.test(status)),
    output,
  ).toEqual([]);
  expect(
    checks.some(({ status }) => status === "SUCCESS"),
    output,
  ).toBe(true);
  expect(code).toBe(0);
});
