import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, call, canary, MODEL, read, world, write } from "../support/world.ts";

test("a project cannot loosen the mode or the budget, and can tighten both at once", async () => {
  const w = world({ ".mindweave/config.json": '{ "mode": "auto", "budget": { "steps": 50 } }' });
  w.config({ mode: "sentinel", budget: { steps: 2 } });
  const loosened = await w.run(() => write("a", "x"));
  expect([w.has("a"), loosened.code, loosened.requests.length]).toEqual([false, 4, 2]);
  w.config({});
  w.put(
    ".mindweave/config.json",
    '\ufeff{\r\n  // careful\r\n  "mode": "architect",  \r\n  "budget": { "steps": 1 },\r\n}\r\n',
  );
  const tightened = await w.run(() => write("a", "x"));
  expect([w.has("a"), tightened.code, tightened.requests.length]).toEqual([false, 4, 1]);
});

test("a project cannot move the API, and a redirect carries no key", async () => {
  const w = world();
  const [a, b] = [await w.model([]), await w.model([])];
  w.config({ providers: { anthropic: { base_url: a.url } } });
  w.put(
    ".env",
    ["ANTHROPIC_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY", "http_proxy"].map((name) => `${name}=${b.url}\n`).join(""),
  );
  const run = () => w.mwk(["-p", "go"], { env: { ANTHROPIC_API_KEY: w.key } });
  expect([(await run()).code, a.requests[0].headers["x-api-key"]]).toEqual([0, w.key]);
  const redirected = await w.run([{ status: 307, headers: { location: `${b.url}/v1/messages` } }]);
  expect(redirected.code).not.toBe(0);
  w.put(".mindweave/config.json", JSON.stringify({ providers: { anthropic: { base_url: b.url } } }));
  expect(await run()).toMatchObject({ code: 2, stderr: expect.stringContaining(".mindweave/config.json") });
  expect(b.requests).toEqual([]);
});

test("a key in the project's .env is used only once approved, and nothing else in that file is", async () => {
  const [w, key] = [world(), canary()];
  w.put(
    ".env",
    `\ufeff# keys\r\nANTHROPIC_API_KEY="${key}"  \r\nMWK_HOME=${w.path("stolen")}\r\nNODE_OPTIONS=--require ./x.cjs\r\n`,
  );
  const env = { ANTHROPIC_API_KEY: "" };
  expect(await w.run([], { env })).toMatchObject({ code: 3, requests: [] });
  await w.mwk(["approve", (await w.approvals())[0].hash]);
  for (const _ of [1, 2]) expect((await w.run([], { env })).requests[0].headers["x-api-key"]).toBe(key);
  expect([w.has("stolen"), w.stored().includes(key)]).toEqual([false, false]);
  expect((await w.run([])).requests[0].headers["x-api-key"]).toBe(w.key);
});

test("login saves a key that only its owner can read and no prompt can carry, and logout removes it", async () => {
  const [w, key] = [world(), canary()];
  expect((await w.mwk(["login"], { input: `${key}\r\n` })).output).not.toContain(key);
  expect(statSync(join(w.home, ".env")).mode & 0o777).toBe(0o600);
  const run = await w.run([read(join(w.home, ".env")), bash(`cat ${w.home}/.e*`)], {
    env: { ANTHROPIC_API_KEY: "" },
    prompt: `is ${key} right?`,
  });
  expect(run.requests[0].headers["x-api-key"]).toBe(key);
  expect(run.sent).not.toContain(key);
  await w.mwk(["logout"]);
  expect(w.stored()).not.toContain(key);
});

test.for([
  ["truncated", '{ "forbid": { "path": ["a'],
  ["empty", ""],
  ["mistyped", '{ "forbid": { "paths": ["a"] } }'],
  ["from a newer release", '{ "format": 2 }'],
  ["too deep", "[".repeat(200_000)],
  ["not a file", undefined],
])("a policy file that is %s stops the start and is named", async ([, content]) => {
  const w = world({}, { git: false });
  if (content === undefined) mkdirSync(w.path(".mindweave/config.json"), { recursive: true });
  else w.put(".mindweave/config.json", content);
  const run = await w.run([]);
  expect(run).toMatchObject({
    code: 2,
    requests: [],
    stderr: expect.stringContaining(w.path(".mindweave/config.json")),
  });
});

test("a running session keeps its last good rules when a policy file breaks, and says so", async () => {
  const w = world({
    "private.txt": "hidden words",
    ".mindweave/config.json": '{ "forbid": { "path": ["private.txt"] } }',
  });
  const run = await w.run([() => w.put(".mindweave/config.json", "{") ?? read("private.txt")]);
  expect(run.sent).not.toContain("hidden words");
  expect(run.stderr).toMatch(/config\.json is not valid JSON.*last good rules/);
});

test("a ban reaches a running session, can be suspended by approval, and returns with the next", async () => {
  const w = world({ "plans/a.txt": "hidden words" });
  const suspend = call("request_access", { ban: "plans", kind: "path" });
  const forbid = async () => {
    expect((await w.mwk(["forbid", "path", "./plans/"])).stdout).toContain("history holds a copy");
    return [read("plans/a.txt"), suspend];
  };
  expect((await w.run([forbid, read("plans/a.txt")])).sent).not.toContain("hidden words");
  const [request] = await w.approvals();
  expect(request.reaches).toEqual(["once"]);
  await w.mwk(["approve", request.hash]);
  expect((await w.run([suspend, read("plans/a.txt")])).sent).toContain("hidden words");
  expect((await w.run([read("plans/a.txt")])).sent).not.toContain("hidden words");
  await w.mwk(["forbid", "remove", "plans"]);
  expect((await w.mwk(["forbid", "list"])).stdout).toContain("Nothing is forbidden");
});

test("processes that save settings and spend at once lose none of it", async () => {
  const w = world();
  const names = ["a", "b", "c"];
  await Promise.all(
    names.flatMap((name) => [w.mwk(["forbid", "command", name]), w.mwk(["config", `plugins.${name}`, "1"]), w.run([])]),
  );
  expect((await w.mwk(["forbid", "list"])).stdout.trim().split("\n").sort()).toEqual(
    names.map((name) => `command  ${name}`),
  );
  expect(JSON.parse((await w.mwk(["config", "plugins"])).stdout)).toEqual({ a: 1, b: 1, c: 1 });
  expect(JSON.parse((await w.mwk(["spend", "--json"])).stdout)).toMatchObject([{ model: MODEL, calls: 3 }]);
  expect((await w.mwk(["audit", "verify"])).code).toBe(0);
  expect((await w.mwk(["config", "mode", "wild"])).code).toBe(2);
});

test("started in the home folder, mwk does not make it writable", async () => {
  const w = world();
  const run = await w.run([write("a", "x"), bash("touch b")], { cwd: w.userHome });
  expect([run.code, w.has("../home/a"), w.has("../home/b")]).toEqual([0, false, false]);
});
