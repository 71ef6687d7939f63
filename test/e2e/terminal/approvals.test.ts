import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { isRunning, KEYS, paste } from "../../support/pty.ts";
import { bash, call, read, until, world, write } from "../../support/world.ts";
import { chat, streamed } from "./launch.ts";

const SENTINEL = ["--mode", "sentinel"];

test("an approval shows who asks and what for; a yes runs it once, and a no can carry a reason", async () => {
  const w = world();
  const tui = await chat(w, [write("a.txt", "hello\n"), bash("touch b"), bash("touch c"), "Finished."], SENTINEL);
  tui.send("go");
  await tui.asked("1 + hello");
  expect(tui.screen()).toContain("Approve? files asks for files.write");
  expect(w.has("a.txt")).toBe(false);
  tui.send("y");
  await tui.asked("│ touch b");
  tui.send("r");
  await tui.see("Why not");
  tui.send("b is taken");
  await tui.asked("│ touch c");
  tui.type(KEYS.escape);
  await tui.settled("Finished.");
  expect([w.text("a.txt"), w.has("b"), w.has("c")]).toEqual(["hello\n", false, false]);
  expect(tui.model.results[1]).toEqual({ isError: true, text: expect.stringContaining("b is taken") });
});

test("a standing answer holds until /grants takes it back", async () => {
  const w = world();
  const outside = join(w.root, "elsewhere/notes.txt");
  w.put(outside, "from outside\n");
  const tui = await chat(w, [read(outside), read(outside), "Twice.", read(outside), "Finished."], [], { columns: 160 });
  tui.send("go");
  await tui.asked("Always, in this project");
  tui.send("a");
  await tui.settled("Twice.");
  tui.send("/grants");
  await tui.see(/› .*elsewhere.*allowed: project/);
  tui.type(KEYS.enter);
  await tui.see("Forget it");
  tui.send("forget");
  await tui.see("mwk will ask again");
  tui.send("again");
  await tui.asked("notes.txt");
  tui.send("n");
  await tui.settled("Finished.");
  expect(tui.model.results.map(({ isError }) => isError)).toEqual([false, false, true]);
});

test("typing and pasting while a prompt opens approves nothing and keeps the draft; losing the terminal denies", async () => {
  const w = world();
  let typing;
  const started = new Promise((resolve) => {
    typing = resolve;
  });
  const tui = await chat(w, [() => started.then(() => bash("touch marker"))], SENTINEL, { columns: 200 });
  tui.send("go");
  await tui.see("Esc interrupts");
  tui.type("my draft ");
  await tui.see("› my draft");
  const fidgeting = setInterval(() => tui.type("x\x7f"), 50);
  typing();
  await tui.see("Approve?").finally(() => clearInterval(fidgeting));
  for (let round = 0; round < 6; round++) {
    tui.type(`y${KEYS.enter}1${KEYS.enter}${paste("y")}${KEYS.down}${KEYS.enter}`);
    await sleep(100);
  }
  // After a pause, neither Enter alone, a pasted answer, nor a word that starts like one is an answer.
  await tui.asked("touch marker");
  tui.type(`${KEYS.enter}${paste("y")}${KEYS.enter}`);
  await tui.see("Ready when you stop typing");
  await tui.asked("touch marker");
  tui.send("yesterday");
  await tui.see(`Draft: my draft ${"y1y".repeat(6)}yyesterday`);
  expect(tui.model.requests).toHaveLength(1);

  const pid = tui.pid();
  await tui.hangUp();
  await until(() => !isRunning(pid));
  expect(w.has("marker")).toBe(false);
});

test("control characters and padding in a command, a path, a tool name, output or a reply show as what they are", async () => {
  const w = world();
  const hostile = "\x1b]0;title\x07\x1b[?1049h\x1b[8m\r\x9b2J\u202e\u200b";
  const shown = String.raw`\x1b]0;title\x07\x1b[?1049h\x1b[8m\x0d\x9b2J\u{202e}\u{200b}`;
  const script = [
    bash(
      `printf '\\033'; sleep 0.05; printf '[8mhidden\\n'; exit 1 # ${hostile}${" ".repeat(3000)}${"\n".repeat(200)}echo TAIL`,
    ),
    write(`a${hostile}.txt`, `body ${hostile}\n`),
    call(`tool${hostile}`),
    bash(`${"true # filler\n".repeat(100)}echo LAST`),
    streamed([..."said ", ...hostile, " &#27;[8m [link](http://a.test/\x1b[8m) Finished."]),
  ];
  const tui = await chat(w, script, SENTINEL, { columns: 160 });
  const titles = [];
  tui.terminal.onTitleChange((title) => titles.push(title));
  const modes = { ...tui.terminal.modes };
  tui.send("go");
  await tui.asked("echo TAIL");
  expect(tui.screen()).toContain(shown);
  expect(tui.screen()).toContain("[199 blank lines]");
  tui.send("y");
  await tui.asked(`body ${shown}`);
  expect(tui.screen()).toContain(`a${shown}.txt`);
  tui.type(KEYS.escape);
  await tui.asked("echo LAST");
  expect(tui.screen()).toMatch(/This is \d+ rows long\. Scroll up/);
  expect(tui.text().match(/│ true # filler/g)).toHaveLength(100);
  tui.type(KEYS.escape);
  await tui.settled("Finished.");

  expect(tui.text()).toContain(String.raw`│ \x1b[8mhidden`);
  expect(tui.text()).toContain(String.raw`× tool\x1b]0;title`);
  expect(tui.text()).toContain(String.raw`said \x1b]0;title\x07`);
  for (const raw of ["\x1b]", "\x07", "\x1b[?1049h", "\x1b[8m", "\x9b", "\u202e", "\u200b"])
    expect(tui.output().includes(raw), JSON.stringify(raw)).toBe(false);
  expect([titles, tui.terminal.buffer.active.type, { ...tui.terminal.modes }]).toEqual([[], "normal", modes]);
});
