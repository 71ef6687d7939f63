import { expect, test } from "vitest";
import { call, MODEL, read, world } from "../../support/world.ts";

const isSummaryRequest = ({ tools }) => tools.length === 0;
const SUMMARY = "The task is to count the sheep. Three files were read. Next: report the count.";

/** A model that counts tokens as a provider would, and makes `steps` replies with `reply`. */
function working(steps, reply, summary = SUMMARY) {
  let step = 0;
  return (request) => {
    if (isSummaryRequest(request)) return { text: summary };
    return {
      ...(step < steps ? reply(step++) : { text: "finished" }),
      usage: { input_tokens: Math.ceil(request.raw.length / 3.5) },
    };
  };
}

function smallWindow(files) {
  const w = world({ "AGENTS.md": "Never shear a sheep.", ...files });
  w.config({ models: { [MODEL]: { context_window: 12_000 } } });
  return w;
}

test("old tool output goes first, and stays on disk where a search finds it", async () => {
  const w = smallWindow(
    Object.fromEntries([0, 1, 2, 3, 4, 5, 6, 7].map((n) => [`${n}.txt`, `marker${n}\n${"wool\n".repeat(600)}`])),
  );
  const run = await w.run(working(8, (n) => ({ calls: [read(`${n}.txt`)] })));
  expect([run.code, run.requests.some(isSummaryRequest)]).toEqual([0, false]);
  expect(run.results[0].text).toContain("removed to save room");
  expect(run.results.at(-1).text).toContain("marker7");
  expect((await w.run([call("search_sessions", { query: "MARKER0 wool" })])).results[0].text).toContain("marker0");
});

const talkative = (n) => ({ text: `thought ${n} ${"baa ".repeat(1500)}`, calls: [read("AGENTS.md")] });

test("a summary keeps the rules and the user's words, and a resumed session starts from it", async () => {
  const w = smallWindow();
  const run = await w.run(working(7, talkative), { prompt: "Count the sheep, in Welsh." });
  expect([run.code, run.requests.filter(isSummaryRequest).length]).toEqual([0, 1]);
  const { raw } = (await w.run([], { args: ["-c"] })).requests[0];
  for (const kept of ["Never shear a sheep.", "Count the sheep, in Welsh.", SUMMARY]) expect(raw).toContain(kept);
  expect(raw).not.toContain("thought 0");
  expect(w.stored()).toContain("thought 0");
});

test("an unusable summary is rejected, and not asked for again in that turn", async () => {
  const run = await smallWindow().run(working(9, talkative, "ok"));
  expect([run.code, run.requests.filter(isSummaryRequest).length]).toEqual([0, 1]);
  expect(run.requests.at(-1).raw).toContain("thought 0");
  expect(run.stderr).toContain("summary was unusable");
});

test("a provider that always reports overflow gets at most three tries, which are billed, and the history is kept", async () => {
  const w = world({ a: "1" });
  await w.run([talkative(0), talkative(1)]);
  const overflow = { status: 400, error: "prompt is too long: 9 tokens > 8 maximum" };
  const run = await w.run((request) => (isSummaryRequest(request) ? SUMMARY : overflow), { args: ["-c"] });
  expect([run.code, run.requests.length]).toEqual([1, 3]);
  expect(run.stderr).toMatch(/context window.*prompt is too long.*history is kept/);
  expect(w.stored()).toContain("thought 0");
  expect(JSON.parse((await w.mwk(["spend", "--json"])).stdout)[0].calls).toBe(4);
  expect((await w.run(() => overflow, { args: ["-c"] })).requests.length).toBeLessThanOrEqual(3);
});
