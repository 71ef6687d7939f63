import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { webServer } from "../../support/servers.ts";
import { bash, call, canary, MODEL, read, until, write } from "../../support/world.ts";
import { flowWorld, ref, sh } from "./support.ts";

const get = (port) => `exec 3<>/dev/tcp/127.0.0.1/${port} && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3 && tail -n1 <&3`;

test("a node reaches only the files, hosts and tools that its plan lists", async () => {
  const other = await webServer((_, response) => response.end("other"));
  const site = await webServer(({ url }, response) =>
    url === "/away"
      ? response.writeHead(302, { location: `http://127.0.0.1:${other.port}/` }).end()
      : response.end("listed"),
  );
  const origin = `http://127.0.0.1:${site.port}`;
  const secret = canary();
  const optional = true;
  const w = flowWorld(
    {
      model: MODEL,
      domains: [origin],
      inputs: { name: { default: "../escaped" }, url: { default: `http://127.0.0.1:${other.port}/` } },
      nodes: {
        path: { use: "write", path: `out/${ref("inputs.name")}`, content: "x", optional },
        url: { use: "http", url: ref("inputs.url"), optional },
        redirect: { use: "http", url: `${origin}/away`, optional },
        env: { use: "read", path: ".env", optional },
        blind: sh(`ls -A . /code; ${get(site.port)}; true`, { format: "text" }),
        reader: sh("cat .env a.txt; touch made || true", { project: "read", format: "text" }),
        online: sh(`(${get(site.port)}); (${get(other.port)}) || true`, { domains: [origin], format: "text" }),
        agent: { use: "agent", prompt: "go", tools: ["read", "write"], paths: ["docs"] },
      },
      outputs: Object.fromEntries(
        ["path", "url", "redirect", "env", "blind", "reader", "online"].map((id) => [id, ref(`nodes.${id}`)]),
      ),
    },
    { "a.txt": "plain" },
  );
  w.put(".env", `TOKEN=${secret}\n`);
  // What the person allows their own sessions is not the flow's.
  w.config({ hosts: [`localhost:${other.port}`] });
  const calls = [
    write("docs/ok.md", "x"),
    write("no.md", "x"),
    read("a.txt"),
    bash("touch no"),
    call("web_fetch", { url: origin }),
  ];
  const model = await w.model([calls]);
  const run = await w.first([], { env: model.env });
  expect(run.outputs, run.output).toMatchObject({ path: null, url: null, redirect: null, env: null, online: "listed" });
  expect(run.outputs.blind).not.toMatch(/a\.txt|listed/);
  expect(run.outputs.reader).toContain("plain");
  expect(model.results.map(({ isError }) => isError)).toEqual([false, true, true, true, true]);
  expect(w.sh("git status --short")).toBe("?? .env\n?? docs/\n?? flow.yaml\n");
  expect(other.accepted).toBe(0);
  w.expectNoLeak(run, secret);
});

test("no script sees what an earlier one left in its sandbox", async () => {
  const look = "ls -A /tmp ~ /code; find /etc | sort | cksum; cat /etc/passwd /etc/os-release";
  const script = `${look}; touch /tmp/left ~/left; touch /etc/left || true; sleep 60 &`;
  // Enough of them that the later ones get /etc as a copy.
  const litter = sh(script, { map: [...Array(20).keys()], format: "text" });
  const w = flowWorld({ parallel: 1, nodes: { litter }, outputs: { seen: ref("nodes.litter") } });
  const { outputs, output } = await w.first();
  expect(outputs?.seen[0], output).toContain("/code:\nrun");
  expect(outputs.seen).toEqual(Array(20).fill(outputs.seen[0]));
});

test("a sealed run has no network, memory, sessions or stored results", async () => {
  const site = await webServer((_, response) => response.end("listed"));
  const origin = `http://127.0.0.1:${site.port}`;
  const w = flowWorld({
    model: MODEL,
    nodes: {
      random: sh("echo 1$RANDOM$RANDOM", { deterministic: true }),
      agent: { use: "agent", prompt: "go", tools: ["bash", "web_fetch", "web_search"] },
    },
  });
  const note = canary();
  w.config({ hosts: [`localhost:${site.port}`] });
  w.put(`${w.home}/AGENTS.md`, note);
  await w.run([call("remember", { text: note })]);
  const tries = [
    ...[bash(get(site.port)), bash(get(site.port), { beyond: "host" }), call("web_fetch", { url: origin })],
    ...[call("web_search", { query: "x" }), call("search_sessions", { query: "go" }), call("remember", { text: "x" })],
  ];
  const model = await w.model(({ results }) => (results.length ? "done" : tries));
  await w.approve({ env: model.env });
  const [one, two] = [await w.again(["--sealed"], { env: model.env }), await w.again(["--sealed"], { env: model.env })];
  expect(one.code, one.output).toBe(0);
  expect(one.artifacts.random).not.toBe(two.artifacts.random);
  expect(model.results.slice(1).map(({ isError }) => isError)).toEqual(Array(5).fill(true));
  expect([site.accepted, model.requests.length, model.sent.includes(note)]).toEqual([0, 4, false]);

  const refusals = [
    [{ a: { use: "http", url: origin, domains: [origin] } }, "uses the network"],
    [{ a: { use: "agent", model: MODEL, prompt: "x", tools: ["search_sessions"] } }, "the node a uses"],
    [
      { a: { use: "model", model: MODEL, prompt: "x" }, b: { use: "model", model: "openai/gpt-5", prompt: "x" } },
      "Name one",
    ],
  ];
  for (const [nodes, message] of refusals) {
    w.save({ nodes });
    expect((await w.again(["--sealed"])).stderr).toContain(message);
  }
});

test("a credential and a signed URL work, and appear in no artifact, record, log, request to the model or report", async () => {
  const [token, signature, given, keyId] = [canary(), `${canary()}/+=`, canary(), "ASIAQ7B2M9X4K1P8Z3W6"];
  const query = `X-Amz-Credential=${keyId}%2Fus-east-1&page=2&X-Amz-Signature=${encodeURIComponent(signature)}`;
  const site = await webServer(({ url, headers }, response) => {
    if (url.startsWith("/broken")) return response.writeHead(403).end(`Refused ${url}`);
    response.writeHead(200, { "content-type": "application/json" });
    const answer = { link: `${origin}/file?${query}`, asked: url, echo: headers.authorization };
    response.end(JSON.stringify(answer).replaceAll("&", "\\u0026"));
  });
  const origin = `http://127.0.0.1:${site.port}`;
  const w = flowWorld({
    model: MODEL,
    domains: [origin],
    secrets: { FLOW_TOKEN: { origin } },
    inputs: { url: { type: "string" } },
    nodes: {
      list: { use: "http", url: `${origin}/list`, secret: "FLOW_TOKEN" },
      picked: sh("cat", { with: { url: ref("nodes.list.link") } }),
      file: { use: "http", url: ref("nodes.picked.url") },
      broken: { use: "http", url: ref("inputs.url"), optional: true },
      told: { use: "model", prompt: `${ref("nodes.list")} ${ref("nodes.file")} ${ref("inputs.url")}` },
      saved: { use: "write", path: "out.json", content: [ref("nodes.list"), ref("nodes.file"), ref("inputs.url")] },
    },
    outputs: { list: ref("nodes.list") },
  });
  w.put(`${w.home}/.env`, `FLOW_TOKEN=${token}\n`);
  const model = await w.model();
  const run = await w.first(["--verbose", "--record", "tape", "-i", `url=${origin}/broken?token=${given}`], {
    env: model.env,
  });
  expect(run.code, run.output).toBe(0);
  expect(site.seen.map(({ url, headers }) => [url, headers.authorization]).sort()).toEqual([
    [`/broken?token=${given}`, undefined],
    [`/file?${query}`, undefined],
    ["/list", `Bearer ${token}`],
  ]);
  expect(run.outputs.list.link).toContain("page=2");
  await w.mwk(["audit", "--html", "report.html"]);
  w.sh(`rm ${w.home}/.env`);
  const output = run.output + ["report.html", "out.json", "tape"].map(w.text).join();
  for (const secret of [token, signature.slice(0, -3), given, keyId])
    w.expectNoLeak({ output, sent: model.sent }, secret);
});

const MCP_SERVER = `require("readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "sums", version: "1" } },
    "tools/list": { tools: [{ name: "double", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: String(2 * params?.arguments?.n) }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "no" } }) }));
});`;

test("an MCP tool is an adapter, whose server is part of the plan and has no place in a sealed run", async () => {
  const twice = { use: "tool", tool: "mcp__sums__double", map: [1, 2], with: { n: ref("item") }, format: "json" };
  const w = flowWorld({ nodes: { twice }, outputs: { twice: ref("nodes.twice") } }, { "server.cjs": MCP_SERVER });
  const add = (...more) => w.consenting(["mcp", "add", "sums", "--", "node", "server.cjs", ...more]);
  await add();
  const run = await w.first();
  expect(run.outputs, run.output).toEqual({ twice: [2, 4] });
  expect((await w.again(["--sealed"])).stderr).toContain("uses mcp");
  await w.mwk(["mcp", "remove", "sums"]);
  await add("other");
  expect((await w.again()).stdout).toMatch(/\+ +mcp__sums__double comes from/);
});

test("links that differ only in their signatures fetch their own pages, and a sample link is copied as it is", async () => {
  const tokens = [canary(), canary(), canary()];
  const site = await webServer(({ url }, response) => {
    const links = tokens.map((token) => `${origin}/file?token=${token}`);
    response.end(JSON.stringify(url === "/list" ? links : links.indexOf(origin + url)));
  });
  const origin = `http://127.0.0.1:${site.port}`;
  const manual = "Call https://example.org/v1?api_key=YOUR_API_KEY first.\n";
  const nodes = {
    list: { use: "http", url: `${origin}/list`, format: "json" },
    files: { use: "http", map: ref("nodes.list"), url: ref("item"), format: "json" },
    manual: { use: "read", path: "manual.md" },
    copy: { use: "write", path: "copy.md", content: ref("nodes.manual") },
  };
  const outputs = { list: ref("nodes.list"), files: ref("nodes.files") };
  const w = flowWorld({ domains: [origin], nodes, outputs }, { "manual.md": manual });
  const run = await w.first();
  expect([run.outputs?.files, w.text("copy.md")], run.output).toEqual([[0, 1, 2], manual]);
  for (const token of tokens) expect(run.output).not.toContain(token);
});

const descendantsOf = (pid) =>
  readdirSync(`/proc/${pid}/task`)
    .flatMap((task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [])
    .flatMap((child) => [child, ...descendantsOf(child)]);

test("operators run in a bubblewrap child, and without a sandbox only if allowed", async () => {
  const site = await webServer(() => {});
  const origin = `http://127.0.0.1:${site.port}`;
  const w = flowWorld({ domains: [origin], nodes: { page: { use: "http", url: origin } } });
  await w.approve();
  const { child, done } = w.start(["flow", "run", "flow.yaml"]);
  await until(() => site.seen.length === 1);
  const operators = descendantsOf(child.pid).find((pid) =>
    /^[^\0]*node\0.*operators\.mjs/s.test(readFileSync(`/proc/${pid}/cmdline`, "utf8")),
  );
  for (const kind of ["net", "mnt", "pid"])
    expect(readlinkSync(`/proc/${operators}/ns/${kind}`)).not.toBe(readlinkSync(`/proc/${child.pid}/ns/${kind}`));
  const sees = (path) => existsSync(`/proc/${operators}/root${path}`);
  expect(["/plugin", w.cwd, w.home].map(sees)).toEqual([true, false, false]);
  child.kill("SIGINT");
  expect((await done).code).toBe(130);

  w.save({ nodes: { save: { use: "write", path: "marker", content: "x" } } });
  w.put("../bin/bwrap", "#!/bin/sh\nexit 1\n");
  w.sh("chmod +x ../bin/bwrap");
  const broken = { env: { PATH: `${w.root}/bin:${w.env.PATH}` } };
  expect([(await w.first([], broken)).stderr, w.has("marker")]).toEqual([
    expect.stringContaining("allow_unsandboxed"),
    false,
  ]);
  w.config({ allow_unsandboxed: ["operators"] });
  expect([(await w.again([], broken)).code, w.has("marker")]).toEqual([0, true]);
});
