import { statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { KEYS, paste } from "../../support/pty.ts";
import { bash, canary, edit, read, until, world } from "../../support/world.ts";
import { chat, open, streamed } from "./launch.ts";

const PIXEL = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

test("first run takes a key without showing it, saves it privately and answers", async () => {
  const w = world();
  const model = await w.model(["Hello from the model."]);
  const tui = await open(w, [], { env: { ANTHROPIC_BASE_URL: model.url }, ready: "Watch the demo" });
  tui.type(KEYS.enter);
  await tui.see("Whose key is it?");
  tui.send("anthropic");
  await tui.see("Paste your Anthropic key");
  tui.send(paste(`${w.key}\n`));
  await tui.see("This project now uses anthropic/");
  tui.send("hi");
  await tui.settled("Hello from the model.");

  expect(model.requests[0].headers["x-api-key"]).toBe(w.key);
  expect(statSync(join(w.home, ".env")).mode & 0o777).toBe(0o600);
  expect(tui.output()).not.toContain(w.key.slice(-12));
  expect(tui.screen()).toMatch(/anthropic\/\S+ · auto · sandbox · 1% context · \$0\.\d+$/);
  expect(await tui.quit()).toBe(0);
});

test("first run offers a local server's models, and the choice is remembered for the project", async () => {
  const w = world();
  const server = createServer((_, response) => response.end(JSON.stringify({ data: [{ id: "tiny-coder" }] })));
  await new Promise((ready) => server.listen(0, "127.0.0.1", ready));
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/v1`;
  const env = { OLLAMA_BASE_URL: url, LMSTUDIO_BASE_URL: url };
  const tui = await open(w, [], { env, ready: "Watch the demo" });
  tui.send("local");
  await tui.see("ollama/tiny-coder");
  tui.send("ollama");
  await tui.see("This project now uses ollama/tiny-coder");
  await tui.quit();
  expect((await open(w, [], { env })).screen()).toContain("ollama/tiny-coder · auto");
});

test("a turn shows one line per call, a diff and highlighted code, and a call can be expanded", async () => {
  const w = world({ "a.js": "const a = 1;\n" });
  const tui = await chat(w, [
    [read("a.js"), bash("seq 101 130")],
    edit("a.js", "1", "2"),
    "It is **two** now:\n\n```js\nconst a = 2;\n```",
  ]);
  tui.send("change it");
  await tui.settled("It is two now:");
  expect(tui.text()).toMatch(/● read a\.js.*\n● bash seq 101 130 · 30 lines\n● edit a\.js · \+1 -1\n/);
  expect(tui.text()).toContain("  1 - const a = 1;\n  1 + const a = 2;");
  expect(tui.output()).toContain("\x1b[35mconst\x1b[39m a =");
  expect(tui.text()).not.toContain("115");
  tui.type(KEYS.ctrlO);
  await tui.see("Expand a tool call");
  tui.send("seq");
  await tui.see("│ 115");
});

test("with NO_COLOR no colour is sent", async () => {
  const w = world({ "a.js": "1\n" });
  const script = [read("a.js"), edit("a.js", "1", "2"), "`x`\n\n```js\nconst a = 2;\n```\n\nFinished."];
  const tui = await chat(w, script, [], { env: { NO_COLOR: "1" } });
  tui.send("go");
  await tui.settled("Finished.");
  const styles = tui
    .output()
    .split("\x1b[")
    .flatMap((sequence) => /^([\d;]*)m/.exec(sequence)?.[1] ?? []);
  expect(styles.filter((code) => Number.parseInt(code, 10) >= 30)).toEqual([]);
});

test("output shows while a command runs, typing steers the turn, and Esc interrupts a command or a reply", async () => {
  const w = world();
  async function* endless() {
    while (true) yield "word ";
  }
  const tui = await chat(w, [
    bash("echo wait$((1+1)); until [ -e go ]; do sleep 0.02; done"),
    bash("echo sleep$((1+1)); sleep 600"),
    streamed(endless()),
    "Back again.",
  ]);
  tui.send("start");
  await tui.see("│ wait2");
  tui.send("use tabs");
  await tui.see(/interrupts\n› use tabs\n/);
  w.put("go", "");
  await tui.see("│ sleep2");
  expect(tui.model.requests[1].raw).toContain("use tabs");
  tui.type(KEYS.escape);
  await tui.settled("! Interrupted.");
  tui.send("talk");
  await tui.see("word word word");
  tui.type(KEYS.escape);
  await tui.see(/word\n\n! Interrupted\./);
  tui.send("again");
  await tui.settled("Back again.");
  expect(tui.model.rejected).toEqual([]);
});

test("@path and !command go through the guard and the sandbox, and reach the model", async () => {
  const secret = canary();
  const w = world({ "src/Price List.txt": "ten apples\n", "dot.png": PIXEL, ".gitignore": ".env\n" });
  w.put(".env", `TOKEN=${secret}\n`);
  const tui = await chat(w, ["Seen."]);
  tui.send("!grep -r TOKEN .; echo ran$((1+1))");
  await tui.settled("│ ran2");
  tui.type("see @price");
  await tui.see("src/Price List.txt");
  tui.type(KEYS.tab);
  tui.send("@dot.png, @.env and @Override.");
  await tui.settled("Seen.");

  expect(tui.model.sent).toContain("ten apples");
  expect(tui.model.sent).toContain("ran2");
  expect(tui.model.sent).toContain(PIXEL.toString("base64"));
  expect(tui.text()).not.toMatch(/attached:.*Override/);
  w.expectNoLeak({ sent: tui.model.sent, output: tui.output() }, secret);
});

test("/undo restores what a command deleted, /redo takes that back, and /diff shows it", async () => {
  const w = world({ "src/a.js": "precious\n" });
  const tui = await chat(w, [bash("rm -rf src; echo new > b.txt"), "Gone."]);
  tui.send("clean up");
  await tui.settled("Gone.");
  tui.send("/diff");
  await tui.settled("1 - precious");
  tui.send("/undo");
  await tui.settled("Restored src/a.js");
  expect([w.text("src/a.js"), w.has("b.txt")]).toEqual(["precious\n", false]);
  tui.send("/redo");
  await tui.settled("Restored b.txt");
  expect([w.has("src/a.js"), w.text("b.txt")]).toEqual([false, "new\n"]);
});

test("commands set the mode, the model and bans, and stop a job", async () => {
  const w = world({ "private.txt": "not for the model\n" });
  const tui = await chat(w, [
    [bash("echo up$((1+1)); sleep 600", { background: true }), read("private.txt")],
    "Started.",
  ]);
  const run = (command, expected) => {
    tui.send(command);
    return tui.settled(expected);
  };
  await run("/forbidden private.txt", "private.txt is forbidden.");
  await run("/model anthropic/claude-other", "claude-other · auto");
  await run("go", "Started.");
  expect(tui.model.requests[0].body.model).toBe("claude-other");
  expect(tui.model.sent).not.toContain("not for the model");
  await run("/cost", "cost unknown (2 calls with no known price)");
  await run("/jobs", "Background commands");
  await run("", "Stop it");
  await run("stop", "sleep 600: stopped");
  await run("/think high", "claude-other (high)");
  await run("/nonsense", "There is no command /nonsense.");
  await run("/help", "Summarise the conversation");
  for (const mode of ["sentinel", "architect", "auto"]) {
    tui.type(KEYS.shiftTab);
    await tui.onScreen(`· ${mode} ·`);
  }
});

test("a paste with its markers split across reads is one unsent draft, and is sent as it was", async () => {
  const w = world();
  const tui = await chat(w, ["Got it."]);
  const text = "日本語のテキスト 👩‍👩‍👧‍👦\r\ty 🎉\rend";
  const whole = Buffer.from(paste(text));
  for (let at = 0; at < whole.length; at += 2) {
    tui.child.stdin.write(whole.subarray(at, at + 2));
    await new Promise((next) => setTimeout(next, 3));
  }
  await tui.see(/› 日本語のテキスト.*\n.*y 🎉\n {2}end\n─/);
  expect(tui.model.requests).toEqual([]);
  tui.type(KEYS.enter);
  await tui.settled("Got it.");
  expect(tui.model.requests[0].body.messages[0].content[0].text).toBe(text.replaceAll("\r", "\n"));
});

test("resizing through every width from 1 to 200 while a reply streams breaks nothing", async () => {
  const w = world();
  let streaming = true;
  async function* reply() {
    while (streaming) yield* ["- 日本語 🎉 and ", "some **words**\n\n", "| a | 語 |\n|-|-|\n", "| 1 | 2 |\n\n"];
    yield "The end.";
  }
  const tui = await chat(w, [streamed(reply())]);
  tui.send("go");
  tui.type("下書き 🎉 draft");
  await tui.see("some words");
  for (let columns = 1; columns <= 200; columns++) await tui.resize(columns);
  // Each of these is held until mwk has drawn for it, so that its rows can be measured.
  for (const columns of [2, 3, 5, 9, 21, 47, 80]) {
    await tui.resize(columns);
    await until(() =>
      tui
        .output()
        .slice(-2000)
        .includes(`m${"─".repeat(columns > 8 ? columns : columns - 1)}\x1b`),
    );
    const start = tui.output().length;
    await until(() => tui.output().slice(start).split("語").length > 3);
    const rows = tui
      .output()
      .slice(start)
      .split(/\r*\n|\r/);
    const cells = (row) => stripVTControlCharacters(row).replace(/[\u3000-\u9fff]|🎉/gu, "..").length;
    expect(rows.filter((row) => cells(row) > columns)).toEqual([]);
  }
  streaming = false;
  await tui.settled("The end.");
  expect(tui.screen()).toMatch(/The end\.\n\n─{80}\n› 下書き 🎉 draft\n─{80}\n.*context/);
});
