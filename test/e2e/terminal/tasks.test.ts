import { expect, test } from "vitest";
import { bash, call, world } from "../../support/world.ts";
import { chat } from "./launch.ts";

test("the to-do list, a question and a sub-agent's work are shown, and the sub-agent's own text is not", async () => {
  const w = world();
  const items = [
    { text: "Look around", status: "done" },
    { text: "Pick a database", status: "active" },
  ];
  const tui = await chat(w, [
    call("todo", { items }),
    call("ask_user", { question: "Which database?", options: ["Postgres", "SQLite"] }),
    call("ask_user", { question: "Named what?" }),
    call("task", { name: "scout", prompt: "Wait." }),
    { text: "Muttering to myself.", calls: [bash("until [ -e go ]; do sleep 0.02; done")] },
    "Scouted.",
    "Finished.",
  ]);
  tui.send("go");
  await tui.asked("Which database?");
  tui.send("2");
  await tui.see(() => tui.screen().includes("│ Named what?") && tui.screen().includes("Enter confirms"));
  tui.send("shop");
  await tui.see(/scout\S* › bash until/);
  expect(tui.screen()).toContain("[x] Look around\n  [›] Pick a database");
  w.put("go", "");
  await tui.settled("Finished.");

  const [, database, name] = tui.model.results.map(({ text }) => text);
  expect([database, name]).toEqual([expect.stringContaining("SQLite"), expect.stringContaining("shop")]);
  expect(tui.text()).not.toContain("Muttering");
});

test("a prompt on the command line starts a turn whose approval waits for the screen", async () => {
  const w = world();
  const tui = await chat(w, [bash("touch made"), "Finished."], ["--mode", "sentinel", "make it"], {
    ready: "Approve?",
  });
  await tui.asked("touch made");
  tui.send("yes");
  await tui.settled("Finished.");
  expect(w.has("made")).toBe(true);
  expect(tui.text().match(/› make it|mwk approve/g)).toEqual(["› make it"]);
});
