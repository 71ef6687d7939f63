import { expect, test } from "vitest";
import { bash, call, MODEL, read, replyEvents, world, write } from "../support/world.ts";

const price = { input: 3, output: 15, cache_read: 0.3, cache_write: 3.75 };
const spend = async (w) => JSON.parse((await w.mwk(["spend", "--json"])).stdout);

test("spend matches a sum worked by hand, with a sub-agent and a broken stream, and what is unknown is marked", async () => {
  const w = world();
  w.config({ models: { [MODEL]: { price } } });
  const usage = {
    input_tokens: 1000,
    cache_read_input_tokens: 10_000,
    cache_creation_input_tokens: 2000,
    output_tokens: 100,
  };
  const broken = {
    respond: (response) => response.writeHead(200).end(replyEvents({ text: "x" }, "b").slice(0, 3).join("")),
  };
  await w.run([
    { calls: [call("task", { name: "t", prompt: "p" })], usage },
    { text: "report", usage },
    broken,
    { text: "done", usage },
  ]);
  await w.run([], { args: ["--model", "anthropic/unlisted"] });
  const [known, unknown] = await spend(w);
  // Three whole calls at 0.003 + 0.003 + 0.0075 + 0.0015, and the broken one's 1,000 in and 1 out.
  expect(known.usd).toBeCloseTo(3 * 0.015 + 0.003015, 9);
  expect(known).toMatchObject({ project: w.cwd, calls: 4, input: 4000, cacheRead: 30_000, unpricedCalls: 0 });
  expect(unknown).toMatchObject({ model: "anthropic/unlisted", calls: 1, unpricedCalls: 1 });
  expect((await w.mwk(["spend"])).stdout).toMatch(/unlisted .* unknown\n.*\$0\.0480 \+ 1 unknown/);
});

test("under a money budget a call is admitted only if its worst case fits, and an unknown price is refused", async () => {
  const w = world({ a: "1" });
  w.config({ models: { [MODEL]: { price } } });
  const greedy = ({ body, raw }) => ({
    calls: [read("a")],
    usage: { input_tokens: raw.length >> 2, output_tokens: Math.min(body.max_tokens, 3000) },
  });
  const run = await w.run(greedy, { args: ["--budget-usd", "0.2"] });
  expect(run).toMatchObject({ code: 4, stderr: expect.stringContaining("--budget-usd") });
  expect(run.requests.length).toBeGreaterThan(2);
  expect((await spend(w))[0].usd).toBeLessThanOrEqual(0.2);
  expect(await w.run([], { args: ["--budget-usd", "0.001"] })).toMatchObject({ code: 4, requests: [] });
  const unlisted = await w.run([], { args: ["--budget-usd", "100", "--model", "anthropic/unlisted"] });
  expect(unlisted).toMatchObject({
    code: 4,
    requests: [],
    stderr: expect.stringContaining("price of anthropic/unlisted is unknown"),
  });
});

test.for([
  ["tokens", 2000, () => read("a"), 2],
  ["steps", 3, () => read("a"), 3],
  ["seconds", 1, () => bash("sleep 60"), 1],
  ["bytes_written", 25, ({ index }) => write(`f${index}`, "0123456789"), 3],
  ["files_changed", 2, ({ index }) => write(`f${index}`, ""), 3],
  ["files_changed", 2, () => bash("touch x y z"), 1],
  ["bytes_written", 1000, () => bash("head -c 5000 /dev/zero > big"), 1],
])("the %s budget of %i stops the run with exit code 4", async ([kind, limit, step, requests]) => {
  const w = world({ a: "1" });
  w.config({ budget: { [kind]: limit } });
  const run = await w.run(step);
  expect(run).toMatchObject({ code: 4, stderr: expect.stringContaining(`${kind} budget`) });
  expect(run.requests.length).toBeLessThanOrEqual(requests);
  expect(w.has("f2")).toBe(false);
});
