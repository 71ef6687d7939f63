import { appendFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { KEYS } from "../../support/pty.ts";
import { bash, world } from "../../support/world.ts";
import { chat } from "./launch.ts";

const said = (request) => JSON.stringify(request.body.messages);

test("after kill -9 and a torn last record, a session resumes with every finished step and its input history", async () => {
  const w = world();
  const first = await chat(w, [bash("echo step$((1+1))"), bash("echo hang$((1+1)); sleep 600")]);
  first.send("remember\u2028this");
  await first.see("│ hang2");
  process.kill(first.pid(), "SIGKILL");
  await first.exited;
  const log = readdirSync(w.home, { recursive: true }).find((path) => /sessions\/.*\.jsonl$/.test(path));
  appendFileSync(join(w.home, log), '{"type":"message","message":{"role":"assis');

  const second = await chat(w, ["Carrying on."], ["--continue"]);
  await second.see("· step2");
  expect(second.text()).toContain(String.raw`› remember\u{2028}this`);
  expect(second.text()).not.toContain("untrusted");
  second.type(KEYS.up);
  await second.see(/─\n› remember/);
  second.send(`${KEYS.ctrlC}next`);
  await second.settled("Carrying on.");
  expect(second.model.rejected).toEqual([]);
  expect(second.model.results.map(({ text }) => text.includes("step2"))).toEqual([true, false]);
  await second.quit();

  const id = /mwk --resume (\S+)/.exec(second.text())[1];
  await (await chat(w, [], ["--resume", id])).see(/› next\n\nCarrying on\./);
});

test("/fork, /clear and /continue move between sessions without mixing them", async () => {
  const tui = await chat(world(), ({ index }) => `Answer ${index}.`);
  const run = (text, expected) => {
    tui.send(text);
    return tui.settled(expected);
  };
  await run("original", "Answer 0.");
  await run("/fork", "This is now a copy.");
  const id = /\/continue (\S+) goes back/.exec(tui.text())[1];
  await run("branch", "Answer 1.");
  await run("/mode architect", "The mode is architect.");
  await run("/clear", "This is a new session.");
  await run("fresh", "Answer 2.");
  expect(tui.screen()).toContain("· architect ·");
  await run(`/continue ${id}`, `Continuing session ${id}.`);
  await run("back", "Answer 3.");

  const words = ["original", "branch", "fresh", "back"];
  expect(tui.model.requests.map((request) => words.filter((word) => said(request).includes(`"${word}"`)))).toEqual([
    ["original"],
    ["original", "branch"],
    ["fresh"],
    ["original", "back"],
  ]);
});

test("two instances in one project keep each other's settings and spend, and cannot share a session", async () => {
  const w = world();
  const [one, two] = await Promise.all([chat(w, ["From one."]), chat(w, ["From two."])]);
  for (const [name, tui] of Object.entries({ one, two })) {
    tui.send(`/forbidden ${name}.txt`);
    tui.send(`I am ${name}`);
  }
  await Promise.all([one.settled("From one."), two.settled("From two.")]);
  one.send("/continue");
  await one.see(/I am two +just now · open elsewhere/);
  one.type(KEYS.enter);
  await one.see(/× .*(open|use)/);
  one.send("/forbidden");
  await one.see(() => /one\.txt +path/.test(one.screen()) && /two\.txt +path/.test(one.screen()));

  expect((await w.mwk(["audit", "verify"])).code).toBe(0);
  expect((await w.mwk(["spend"])).stdout).toMatch(/\b2\b/);
});
