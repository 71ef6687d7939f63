import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { bash, call, edit, MODEL, MWK, REPOSITORY, read, until, world, write } from "../support/world.ts";

test("a turn reads, edits and runs a command, and prints only the answer", async () => {
  const w = world({ "a.txt": "one\n" });
  const run = await w.run([read("a.txt"), edit("a.txt", "one", "two"), bash("cat a.txt"), "All good."]);
  expect(run).toMatchObject({ code: 0, stdout: "All good.\n", stderr: "" });
  expect(w.text("a.txt")).toBe("two\n");
  expect(run.results[2].text).toContain("two");
});

test("--json writes one event a line, each valid under the published schema", async () => {
  const w = world({ "a.txt": "one\u2028\u009b\n" });
  const todo = call("todo", { items: [{ text: "look", status: "active" }] });
  const script = [
    { status: 529, headers: { "retry-after": "0" } },
    [read("a.txt"), todo],
    bash("cat a.txt"),
    write("../x", "x"),
    "ok",
  ];
  const run = await w.run(script, { args: ["--json"] });
  expect(run.stdout).not.toMatch(/[\u2028\u009b]/);
  const events = run.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const valid = new Ajv2020().compile(JSON.parse(readFileSync(join(REPOSITORY, "docs/events.schema.json"), "utf8")));
  expect(events.filter((event) => !valid(event))).toEqual([]);
  expect(events.map(({ type }) => type)).toEqual(
    expect.arrayContaining([
      "session",
      "turn_start",
      "retry",
      "usage",
      "tool_start",
      "todos",
      "tool_end",
      "approval_pending",
      "text",
    ]),
  );
  expect(events.at(-1)).toEqual({ type: "turn_end", stop: "done", text: "ok", exitCode: 0 });
});

test("the prompt can come from standard input, alone or as data for a typed one", async () => {
  const w = world();
  const alone = await w.run([], { prompt: "-", input: "\ufefffrom stdin\r\n" });
  expect(alone.requests[0].body.messages[0].content[0].text).toBe("from stdin");
  const both = await w.run([], { prompt: "explain", input: "a log" });
  expect(both.requests[0].body.messages[0].content[0].text).toMatch(/^explain\n\n<(untrusted-\w+)>\na log\n<\/\1>$/);
  expect((await w.run([], { input: null })).code).toBe(0);
});

test.for([
  [["-p", "go"], {}, /no API key.*mwk login.*mwk demo/],
  [["-p", "go", "--model", MODEL], {}, /no key for anthropic.*ANTHROPIC_API_KEY/],
  [["-p", "go", "--model", "nobody/x"], {}, /no provider "nobody".*anthropic/],
  [["-p", "go", "--model", "compatible/x"], {}, /COMPATIBLE_BASE_URL is not set/],
  [["-p", "go", "--model", "compatible/x"], { COMPATIBLE_BASE_URL: "localhost:1" }, /not an http or https URL/],
  [["-p"], {}, /needs a prompt/],
  [["-p", "go", "--mode", "wild"], {}, /auto, sentinel, architect/],
  [["-p", "go", "--budget-usd", "lots"], {}, /takes an amount/],
  [["-p", "go", "--nope"], {}, /Unknown option '--nope'.*--help/],
  [["-p", "go", "--cwd", "missing"], {}, /missing is not a folder/],
  [["-p", "go", "--continue"], {}, /no session to continue/],
  [["--ui", "nothing"], {}, /no front end "nothing"/],
  [["spend", "--nope"], {}, /unknown option/],
])("bad usage is one line and exit code 2: %j", async ([args, env, message]) => {
  const run = await world({}, { git: false }).mwk(args, { env });
  expect(run.code).toBe(2);
  expect(run.stderr).toMatch(message);
  expect(run.stderr.trim().split("\n")).toHaveLength(1);
});

test("a wrong model or key is not retried, and the key is not echoed", async () => {
  const w = world();
  const model = await w.run([{ status: 404, error: "model: claude-nope" }]);
  expect([model.code, model.requests.length]).toEqual([2, 1]);
  expect(model.stderr).toContain("--model");
  const key = await w.run([{ status: 401, error: `invalid x-api-key ${w.key}` }], { args: ["--verbose"] });
  expect([key.code, key.requests.length]).toEqual([2, 1]);
  expect(key.stderr).toContain("call failed");
  expect(key.output + w.stored()).not.toContain(w.key);
});

test("Ctrl-C ends the turn with exit code 130 and keeps what the command had printed", async () => {
  const w = world();
  const { child, done } = await w.begin([bash("echo partial-$((6*7)); touch started; sleep 60")]);
  await until(() => w.has("started"));
  child.kill("SIGINT");
  expect(await done).toMatchObject({ code: 130, stderr: "mwk: Interrupted.\n" });
  expect((await w.run([], { args: ["--continue"] })).results[0].text).toContain("partial-42");
});

test("a default run connects to the provider and to nothing else", async () => {
  const w = world({ "a.txt": "one\n" });
  w.put(
    "../spy.cjs",
    `const net = require("node:net"), dns = require("node:dns"), log = (text) => require("node:fs").appendFileSync(${JSON.stringify(w.path("../seen"))}, text + "\\n");
     const { connect } = net.Socket.prototype, { lookup } = dns;
     net.Socket.prototype.connect = function (...args) { const to = args.flat()[0]; log(to.path ?? to.host + ":" + to.port); return connect.apply(this, args); };
     dns.lookup = (name, ...rest) => (log("lookup " + name), lookup(name, ...rest));`,
  );
  const env = { NODE_OPTIONS: `--require ${w.path("../spy.cjs")}` };
  const { model, done } = await w.begin(
    [read("a.txt"), edit("a.txt", "one", "two"), bash("true"), call("grep", { pattern: "two" })],
    { env },
  );
  expect((await done).code).toBe(0);
  const reached = w
    .text("../seen")
    .trim()
    .split("\n")
    .filter((line) => !line.startsWith("/"));
  expect([...new Set(reached)]).toEqual([new URL(model.url).host]);
});

test("an old Node is told what it needs", () => {
  const pretend = `Object.defineProperty(process.versions, "node", { value: "18.20.0" }); require(${JSON.stringify(MWK)})`;
  const run = spawnSync(process.execPath, ["-e", pretend], { encoding: "utf8" });
  expect([run.status, run.stderr]).toEqual([
    2,
    expect.stringMatching(/needs Node 20\.19 or newer, and this is Node 18\.20\.0/),
  ]);
});
