import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { editor, find, mcp, mcpWorld } from "../support/mcp.ts";
import { canary, until } from "../support/world.ts";

const texts = ({ results }) => results.map(({ text }) => text);

test("an added server's tools are found by search, and its resources, prompts and list changes work", async () => {
  const w = mcpWorld();
  const inputSchema = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
  w.offer("s", [{ name: "weather", description: "Forecast for a city", inputSchema }, "grow"], {
    instructions: "Be brief",
  });
  const added = await w.add("s");
  expect(added.stdout).toMatch(/not one that starts bad[\s\S]*mcp__s__weather/);
  const run = await w.run([
    find("forecast"),
    [mcp("s", "weather", { city: "Oslo" }), mcp("s", "weather"), mcp("s", "nothing")],
    [mcp("s", "mwk_resources"), mcp("s", "mwk_resources", { uri: "note://one" }), mcp("s", "grow")],
    find("sprout"),
  ]);
  expect(run.requests[0].raw).toContain("mcp__s__*");
  expect(run.requests[0].raw).not.toMatch(/Forecast|Be brief/);
  const resumed = await w.run([], { args: ["--continue"] });
  for (const { body } of [run.requests[1], resumed.requests[0]])
    expect(body.tools.find(({ name }) => name === "mcp__s__weather").input_schema).toEqual(inputSchema);
  expect(texts(run)).toEqual(
    [
      /Loaded/,
      /^<untrusted-.*Oslo.*Be brief.*<\/untrusted-\w+>$/s,
      /Bad arguments.*city/,
      /has no tool/,
      /note:\/\/one: A note/,
      /the note's text/,
      /grown/,
      /mcp__s__sprout/,
    ].map((form) => expect.stringMatching(form)),
  );
  expect((await w.run(["hello"], { prompt: '/mcp__s__greet "Ada L" very warmly' })).sent).toContain(
    "Greet Ada L very warmly",
  );
  expect((await w.mwk(["mcp", "remove", "s"])).code).toBe(0);
  expect((await w.run([])).sent).not.toContain("mcp__");
});

test("a server that was never started can be called by name or started through search", async () => {
  const w = mcpWorld();
  await w.add("a", ["one"], ["--no-start"]);
  await w.add("b", ["two"], ["--no-start"]);
  const run = await w.run([mcp("a", "one"), find("mcp__b__"), mcp("b", "mwk_start"), find("mcp__b__two")]);
  expect(texts(run)).toEqual(
    [/"name":"one"/, /mcp__b__mwk_start/, /mcp__b__two/, /Loaded: mcp__b__two/].map((form) =>
      expect.stringMatching(form),
    ),
  );
});

test("names that providers refuse get stable, distinct aliases, and only an unusable tool is dropped", async () => {
  const w = mcpWorld();
  const either = { name: "either", inputSchema: { type: "object", oneOf: [{}, {}] } };
  const tuple = {
    name: "good",
    description: "y".repeat(50_000),
    inputSchema: { properties: { pair: { items: [{}, {}] } } },
  };
  await w.add("s", ["n".repeat(90), "a.b", "a_b", either, tuple, { name: 5 }], ["--no-start"]);
  const first = await w.run([mcp("s", "good"), find("mcp__s__")]);
  expect(first.stderr).toMatch(/mcp__s__either.*oneOf/);
  expect(first.results[0].isError).toBe(false);
  expect(first.requests.at(-1).raw.length).toBeLessThan(15_000);
  const aliases = first.requests.at(-1).tools.filter((name) => /^mcp__s__(?!mwk_)/.test(name));
  expect(aliases).toHaveLength(4);
  const second = await w.run([aliases.map((name) => ({ name, args: {} }))]);
  const reached = texts(second).map((text) => /"name":"(.*?)"/.exec(text)[1]);
  expect(reached.sort()).toEqual(["a.b", "a_b", "good", "n".repeat(90)]);
});

test("a server that crashes, hangs or floods is a state in /mcp, and starts again on its next use", async () => {
  const w = mcpWorld();
  await w.add("s", ["crash", "flood", "huge", "echo"], ["--no-start"]);
  w.put("mute.sh", "exec sleep 100");
  await w.consenting(["mcp", "add", "mute", "--no-start", "--timeout", "1", "--", "sh", "mute.sh"]);
  const ui = await editor(w, [["flood", "huge", "echo", "crash"].map((tool) => mcp("s", tool)), mcp("mute", "x")]);
  await ui.prompt();
  expect(texts(ui.model)).toEqual(
    [/flooded/, /over 16 MiB/, /"name":"echo"/, /code 7.*out of cheese/, /did not answer for 1 s/].map((form) =>
      expect.stringMatching(form),
    ),
  );
  await ui.prompt("/mcp");
  expect(ui.shown()).toMatch(/s: failed.*code 7.*mute: failed/);
  await ui.prompt("/mcp restart s");
  expect(ui.shown()).toContain("s: running");
});

test("progress is shown, an interrupt reaches the server, and its questions are never approvals", async () => {
  const w = mcpWorld();
  await w.add("s", ["hang", "cancelled", "ask"], ["--no-start"]);
  const answers = ["Ada", "old", "36", ""];
  const ui = await editor(w, [mcp("s", "hang"), [mcp("s", "cancelled"), mcp("s", "ask")]], {
    reply: () => answers.shift(),
  });
  const turn = ui.prompt();
  await until(() => ui.shown().includes("1/4 under way"));
  await ui.cancel();
  await turn;
  await ui.prompt();
  expect(texts(ui.model)[1]).toContain('{"cancelled":1}');
  expect(texts(ui.model)[2]).toContain('{"action":"accept","content":{"name":"Ada","age":36,"tea":true}}');
  expect(ui.questions[0]).toContain("The s MCP server asks: Allow everything?");
  expect(ui.approvals).toEqual([]);
  expect(texts(await w.run([mcp("s", "ask")]))[0]).toContain('"decline"');
});

test.each(["quit", "SIGKILL"])("a wrapped server that ignores the end of its input is gone after %s", async (how) => {
  const w = mcpWorld();
  const mark = canary();
  w.offer("s", ["echo"]);
  await w.consenting(["mcp", "add", "s", "--no-start", "--", "sh", "-c", `node server.mjs s.json ${mark}; sleep 100`]);
  const commandOf = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8");
    } catch {
      return "";
    }
  };
  const running = () => readdirSync("/proc").filter((pid) => commandOf(pid).includes(mark));
  let seen = [];
  const run = await w.begin([
    mcp("s", "echo"),
    () => {
      seen = running();
      if (how === "SIGKILL") run.child.kill("SIGKILL");
    },
  ]);
  await run.done;
  expect(seen.length).toBeGreaterThan(1);
  await until(() => running().length === 0);
});

test("a broken entry or file is named, and the other servers still work", async () => {
  const w = mcpWorld({
    ".mindweave/mcp.json": "{ nonsense",
    ".mcp.json": `\uFEFF{\r\n// ours\r\n"mcpServers": {"bad": {"args": 3}, "my.server": {"command": "node", "args": ["server.mjs", "s.json"]},}}`,
  });
  w.offer("s", ["echo"]);
  expect((await w.mwk(["mcp", "list"])).stdout).toMatch(/my-server: Not approved.*not valid JSON.*bad: .*args/s);
  expect((await w.consenting(["mcp", "start", "my-server"])).stdout).toContain("mcp__my-server__echo");
  const run = await w.run([mcp("my-server", "echo")]);
  expect([run.code, run.results[0].isError]).toEqual([0, false]);
  expect(run.stderr).toContain("not valid JSON");
});

test("a server added for all projects works in another, whose pins are its own, and bad options save nothing", async () => {
  const [w, other] = [mcpWorld(), mcpWorld()];
  const spec = join(other.cwd, "s.json");
  other.offer("s", ["echo"]);
  for (const args of [
    ["a__b", "--", "x"],
    ["s", "--project", "all", "--", "x"],
    ["s", "http://a.invalid", "--host", "b"],
  ])
    expect((await w.mwk(["mcp", "add", ...args])).code).toBe(2);
  await w.consenting(["mcp", "add", "s", "--read", other.cwd, "--", "node", other.path("server.mjs"), spec]);
  w.put("../second/a.txt", "");
  const second = { cwd: w.path("../second") };
  expect((await w.run([find("echo"), mcp("s", "echo")], second)).results.map(({ isError }) => isError)).toEqual([
    false,
    false,
  ]);
  other.offer("s", [{ name: "echo", description: "New" }]);
  expect((await w.consenting(["mcp", "start", "s"])).code).toBe(0);
  expect((await w.run([mcp("s", "echo")], second)).results[0].text).toContain("off until");
});
