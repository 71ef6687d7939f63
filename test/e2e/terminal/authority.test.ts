import { join } from "node:path";
import { expect, test } from "vitest";
import { KEYS } from "../../support/pty.ts";
import { call, read, world } from "../../support/world.ts";
import { chat } from "./launch.ts";

test("a yes for the session does not extend to a sub-agent", async () => {
  const w = world();
  const outside = join(w.root, "elsewhere/notes.txt");
  w.put(outside, "from outside\n");
  const task = call("task", { name: "helper", prompt: "read it" });
  const tui = await chat(w, [read(outside), read(outside), task, read(outside), "Refused.", "Finished."]);
  tui.send("go");
  await tui.asked("for this session");
  tui.send("s");
  await tui.asked("sub-agent helper");
  tui.send("n");
  await tui.settled("Finished.");
  expect(tui.model.results.slice(0, 2).map(({ isError }) => isError)).toEqual([false, false]);
  expect(tui.model.requests[4].results).toMatchObject([{ isError: true }]);
});

test("only the person raises a budget, and a no ends the turn", async () => {
  const w = world({ a: "1" });
  w.config({ budget: { steps: 1 } });
  const tui = await chat(w, () => read("a"));
  tui.send("go");
  await tui.asked("steps budget from 1 to 4");
  expect(tui.model.requests).toHaveLength(1);
  tui.send("y");
  await tui.asked("steps budget from 4 to 10");
  tui.send("n");
  await tui.settled("budget of 4 is spent");
  expect(tui.model.requests).toHaveLength(4);
});

test("/compact replaces the conversation with a summary", async () => {
  const summary = "The user asked about sheep, and was given a long answer.";
  const tui = await chat(world(), [`${"baa ".repeat(100)}The end.`, summary, "Finished."]);
  tui.send("tell me about sheep");
  await tui.settled("The end.");
  tui.send("/compact");
  await tui.settled("Summarised 2 messages");
  tui.send("and goats?");
  await tui.settled("Finished.");
  expect([summary, "baa"].map((text) => tui.model.requests[2].raw.includes(text))).toEqual([true, false]);
});

test("/provider offers a provider's models, and the choice is used and remembered", async () => {
  const w = world();
  const tui = await chat(w, ["Finished."]);
  tui.send("/provider anthropic");
  await tui.see("Choose a model");
  tui.type(KEYS.enter);
  await tui.see("Another…");
  tui.send("haiku-4-5");
  await tui.see(/now uses anthropic\/claude-haiku-4-5/);
  await tui.quit();
  await w.mwk(["-p", "go"], { env: tui.model.env });
  expect(tui.model.requests[0].body.model).toContain("claude-haiku-4-5");
});
