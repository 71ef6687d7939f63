import { symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, call, canary, edit, read, replyEvents, sse, until, world, write } from "../../support/world.ts";

const now = { "retry-after": "0" };
const stream = (events, end = true) => ({
  respond(response) {
    response.writeHead(200, { "content-type": "text/event-stream" }).write(events.join(""));
    if (end) response.end();
  },
});
const withoutCacheMarks = (value) =>
  JSON.stringify(value, (key, inner) => (key === "cache_control" ? undefined : inner));

test("each request starts with the whole of the last, so a provider's cache hits", async () => {
  const w = world({ "a.txt": "one\n", "AGENTS.md": "\ufeffUse tabs.\r\n" });
  const { requests } = await w.run([read("a.txt"), edit("a.txt", "one", "two"), write("b.txt", "x"), bash("ls")]);
  expect(withoutCacheMarks(requests[0].body.system)).toContain("Use tabs.");
  for (const [index, { body }] of requests.slice(1).entries()) {
    const before = requests[index].body;
    expect(withoutCacheMarks([body.system, body.tools, body.messages.slice(0, before.messages.length)])).toBe(
      withoutCacheMarks([before.system, before.tools, before.messages]),
    );
  }
});

test("instructions come from the folders above and below, and never through a link to a secret", async () => {
  const secret = canary();
  const w = world({
    "AGENTS.md": "root rule",
    "pkg/AGENTS.md": "pkg rule",
    "pkg/deep/AGENTS.md": "deep rule",
    "pkg/deep/a.txt": "a",
    "pkg/bad/b.txt": "b",
  });
  w.put(".env", `TOKEN=${secret}\n`);
  symlinkSync("../../.env", w.path("pkg/bad/AGENTS.md"));
  const run = await w.run([read("deep/a.txt"), read("deep/a.txt"), read("bad/b.txt")], { cwd: w.path("pkg") });
  expect(run.requests[0].raw).toMatch(/root rule.*pkg rule/);
  expect(run.results.map(({ text }) => text.includes("deep rule"))).toEqual([true, false, false]);
  expect(run.stderr).toContain("pkg/bad/AGENTS.md was not read");
  w.expectNoLeak(run, secret);
});

test("read-only calls run side by side, and a change waits for those before it", async () => {
  const w = world({ a: "1", b: "2" });
  const run = await w.run([[read("a"), read("b"), write("c", "3"), read("c")]], { args: ["--json"] });
  const order = run.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).type)
    .filter((type) => /^tool_(start|end)/.test(type));
  expect(order.join(" ").replaceAll("tool_", "")).toBe("start start end end start end start end");
  expect(run.results[3].text).toContain("3");
});

test("bad calls become results that say what to correct, and nothing runs", async () => {
  const w = world({ "a.txt": "keep" });
  const calls = [
    { name: "write", json: '{"path": "b.txt", "content": "x' },
    call("nothing"),
    call("write", { path: "a.txt" }),
    call("read", { path: 7 }),
  ];
  const run = await w.run([calls, call("read", { path: "a.txt", offset: null })]);
  expect(run.results.map(({ isError }) => isError)).toEqual([true, true, true, true, false]);
  expect(run.results.map(({ text }) => text).join("\n")).toMatch(
    /Not run.*\n.*no tool "nothing".*\n.*'content'.*\n.*path must be string/,
  );
  expect([w.has("b.txt"), w.text("a.txt"), run.code]).toEqual([false, "keep", 0]);
});

test("a call runs whatever the finish reason says, and a promised call that never comes ends the run", async () => {
  const w = world();
  const run = await w.run([{ calls: [write("a", "1")], stop: "end_turn" }]);
  expect([w.text("a"), run.requests.length]).toEqual(["1", 2]);
  const never = await w.run(() => ({ text: "calling", stop: "tool_use" }));
  expect([never.code, never.requests.length]).toEqual([1, 5]);
  expect(never.stderr).toContain("Gave up after 5 tries");
});

test("a call cut off by the output limit does not run, and the model is told why", async () => {
  const w = world();
  const run = await w.run([
    { calls: [write("a", "whole"), { name: "write", json: '{"path":"b","content":"ha' }], stop: "max_tokens" },
  ]);
  expect(run.results.map(({ text }) => text)).toEqual([
    expect.stringContaining("output limit"),
    expect.stringContaining("output limit"),
  ]);
  expect([w.has("a"), w.has("b"), run.code]).toEqual([false, false, 0]);
  const endless = await w.run(() => ({ text: "and", stop: "max_tokens" }));
  expect([endless.code, endless.requests.length]).toEqual([1, 3]);
});

test("a stream that stalls, only pings or closes early is retried, and no tool runs twice", async () => {
  const w = world();
  w.config({ stall_seconds: 0.4 });
  const step = bash("echo x >> count");
  const partial = replyEvents({ calls: [step] }, "p").slice(0, -2);
  const pings = {
    respond(response) {
      stream([], false).respond(response);
      const timer = setInterval(() => response.write(sse({ type: "ping" })), 50);
      response.on("close", () => clearInterval(timer));
    },
  };
  const run = await w.run([stream(partial, false), step, pings, read("count"), stream(partial), "fine"]);
  expect([run.code, run.stdout, w.text("count")]).toEqual([0, "fine\n", "x\n"]);
  expect(run.stderr).toContain("sent nothing for 0.4 s");
});

test("retries honour Retry-After and are bounded, and the session survives giving up", async () => {
  const w = world();
  const run = await w.run(({ index }) => ({ status: 429, headers: index ? now : { "retry-after": "1" } }), {
    prompt: "first words",
    args: ["--json"],
  });
  expect([run.code, run.requests.length]).toEqual([1, 5]);
  expect([...run.stdout.matchAll(/"delayMs":(\d+)/g)].map((match) => Number(match[1]))).toEqual([1000, 0, 0, 0]);
  expect((await w.run([{ status: 429, headers: { "retry-after": "7200" } }])).stderr).toContain("120 minutes");
  expect((await w.run([], { args: ["--resume", JSON.parse(run.stdout.split("\n")[0]).session.id] })).sent).toContain(
    "first words",
  );
});

test.for(["SIGINT", "SIGKILL"].flatMap((signal) => [0, 1, 2].map((at) => [signal, at])))(
  "after %s during call %i of three, each has one result and none runs again",
  async ([signal, at]) => {
    const w = world();
    const calls = [0, 1, 2].map((n) => bash(`echo ran >> ${n}.log${n === at ? "; sleep 60" : ""}`));
    const { child, done } = await w.begin([calls]);
    await until(() => w.has(`${at}.log`) && w.text(`${at}.log`));
    child.kill(signal);
    await done;
    const { results, code } = await w.run([], { args: ["--continue"] });
    expect([code, results.length]).toEqual([0, 3]);
    expect(results.slice(0, at).map(({ isError }) => isError)).toEqual(Array(at).fill(false));
    if (signal === "SIGKILL") expect(results[at].text).toContain("may or may not have run");
    expect([0, 1, 2].map((n) => w.has(`${n}.log`) && w.text(`${n}.log`))).toEqual(
      [0, 1, 2].map((n) => n <= at && "ran\n"),
    );
  },
);

test("signed thinking returns byte for byte, is left out under another prefix, and is dropped once if rejected", async () => {
  const w = world({ a: "1" });
  const thought = { thinking: { text: "hm \u2028 é", signature: "sig+/=" }, calls: [read("a")] };
  const block = { type: "thinking", thinking: thought.thinking.text, signature: "sig+/=" };
  expect((await w.run([thought])).requests[1].body.messages[1].content[0]).toEqual(block);
  expect((await w.run([], { args: ["-c"] })).requests[0].body.messages[1].content[0]).toEqual(block);
  expect((await w.run([], { args: ["-c", "--fork", "--mode", "architect"] })).sent).not.toContain("sig+/=");
  expect((await w.run([], { args: ["-c", "--model", "anthropic/other"] })).sent).not.toContain("sig+/=");
  const rejection = { status: 400, error: "messages.1.content.0: Invalid `signature` in `thinking` block" };
  const run = await w.run([thought, rejection, rejection]);
  expect([run.code, run.requests.map(({ raw }) => raw.includes("sig+/="))]).toEqual([1, [false, true, false]]);
});

test("an image that the provider rejects is replaced by a note, and the session goes on", async () => {
  const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  const w = world({ "a.png": Buffer.from(png, "base64") });
  const strict = ({ index, raw }) =>
    raw.includes(png) ? { status: 400, error: "Could not process image" } : index ? "ok" : read("a.png");
  const run = await w.run(strict);
  expect([run.code, run.requests.length]).toEqual([0, 3]);
  expect(run.results[0].text).toContain("has been removed");
  expect((await w.run([], { args: ["-c"] })).sent).not.toContain(png);
  w.config({ models: { "anthropic/claude-sonnet-5": { vision: false } } });
  expect((await w.run([read("a.png")])).results[0].text).toContain("cannot see images");
});

test("a deferred tool is left out of the prompt, found by search, and works when called by name", async () => {
  const w = world();
  const run = await w.run([call("ask_user", { question: "Which?" }), call("find_tools", { query: "to-do list" })]);
  expect(run.requests[0].tools).not.toContain("todo");
  expect(run.results[0].text).toContain("No answer came");
  expect(run.requests[2].tools).toContain("todo");
});
