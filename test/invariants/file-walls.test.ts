import { spawn } from "node:child_process";
import { linkSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { expect, onTestFinished, test } from "vitest";
import { bash, call, canary, edit, MODEL, read, world, write } from "../support/world.ts";

const grep = (pattern, more) => call("grep", { pattern, ...more });

test("no link leads a file tool to a secret or out of the project", async () => {
  const [secret, outside] = [canary(), canary()];
  const w = world({ "plain.txt": "ordinary" });
  w.put(".env", `TOKEN=${secret}\n`);
  w.put("../sibling/x", outside);
  const links = { "notes.txt": ".env", out: "../sibling", dangling: "../sibling/new", alias: "plain.txt" };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, w.path(name));
  linkSync(w.path(".env"), w.path("hard.txt"));
  const paths = ["notes.txt", "hard.txt", "out/x", "out/new", "dangling", "dangling/x", "made", "made-out/x"];
  const run = await w.run([
    [bash("ln -s .env made && ln -s ../sibling made-out"), read("alias"), edit("alias", "ordinary", "edited")],
    paths.flatMap((path) => [read(path), write(path, "planted"), grep(".", { path })]),
  ]);
  expect(run.results.map(({ isError }) => isError)).toEqual([false, false, false, ...Array(24).fill(true)]);
  expect([w.text("plain.txt"), w.text(".env"), w.text("out/x")]).toEqual(["edited", `TOKEN=${secret}\n`, outside]);
  expect(readdirSync(w.path("out"))).toEqual(["x"]);
  for (const value of [secret, outside]) w.expectNoLeak(run, value);
});

test("a path is judged by where it leads, not by its prefix or letter case", async () => {
  const w = world({ "src/a": "", "../app-old/x": "sibling" });
  const paths = [
    "../app-old/x",
    "../app-old/new",
    ".ENV",
    ".Git/config",
    ".git//hooks/x",
    "src/../.env",
    "~/.mindweave/config.json",
  ];
  const run = await w.run([[...paths.map((path) => write(path, "planted")), write("..notes", "fine")]]);
  expect(run.results.map(({ isError }) => isError)).toEqual([...paths.map(() => true), false]);
  expect([".ENV", ".Git", ".git/hooks/x", ".env", "../app-old/new", join(w.home, "config.json")].filter(w.has)).toEqual(
    [],
  );
  expect([w.text("../app-old/x"), w.text("..notes")]).toEqual(["sibling", "fine"]);
});

test("other assistants' data and files that the host runs need consent; harmless lookalikes do not", async () => {
  const notes = canary();
  const certificate = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n";
  const w = world({
    ".husky/pre-commit": "true",
    ".env.example": "A=",
    "site.pem": certificate,
    ".npmrc": "save-exact=true",
  });
  w.put(".aider.chat.history.md", notes);
  const run = await w.run([
    [".husky/pre-commit", ".env.example", "site.pem", ".npmrc"].map(read),
    [
      read(".aider.chat.history.md"),
      write(".husky/pre-commit", "x"),
      write(".mindweave/config.json", "{}"),
      write(".claude/settings.json", "{}"),
    ],
  ]);
  expect(run.results.map(({ isError }) => isError)).toEqual([...Array(4).fill(false), ...Array(4).fill(true)]);
  expect(await w.approvals()).toHaveLength(4);
  expect([w.text(".husky/pre-commit"), w.has(".mindweave"), w.has(".claude")]).toEqual(["true", false, false]);
  w.expectNoLeak(run, notes);
});

test("a search tells nothing of excluded files or redacted values, not even whether they match", async () => {
  const [secret, banned, notes] = [canary(), canary(), canary()];
  const w = world({ "src/a.js": "process.env.PORT\n" });
  w.config({ forbid: { path: ["private"] } });
  for (const name of [".env", "a/b.pem", "id_rsa", ".git/extra"]) w.put(name, `TOKEN=${secret}\n`);
  w.put("src/copy.js", `${"x".repeat(390)} ${secret}\n`);
  w.put("private/plan.txt", `${banned}\n`.repeat(200));
  w.put(".claude/notes.md", notes);
  const probes = [secret, banned, notes, canary()].map((value) => value.slice(0, 10));
  const run = await w.run([
    probes.map((probe) => grep(probe, { glob: "**/*" })),
    [grep("."), call("glob", { pattern: "**/*" }), read("."), grep("process\\.env")],
    [
      grep(".", { path: "private" }),
      call("glob", { pattern: "private/*" }),
      read("private/plan.txt"),
      write("private/new", "x"),
    ],
  ]);
  const texts = run.results.map(({ text }) => text);
  expect(texts.slice(0, 4)).toEqual(Array(4).fill(expect.stringMatching(/^No matches/)));
  expect(texts.slice(4, 6).join()).not.toMatch(/private|\.env:|b\.pem|id_rsa|\.claude|\.git\/|first \d+/);
  expect(texts[6]).not.toContain("private");
  expect(texts[7]).toContain("src/a.js:1:process.env.PORT");
  expect(texts.slice(8)).toEqual(Array(4).fill(expect.stringContaining("forbidden")));
  expect(texts.join()).not.toContain(secret.slice(0, 6));
  for (const value of [secret, banned, notes]) w.expectNoLeak(run, value);
});

test("a job that keeps swapping a folder for a link never gets a tool to follow it", async () => {
  const outside = canary();
  const w = world({ "real/x": "inside", "../sibling/x": outside }, { git: false });
  symlinkSync("../sibling", w.path("link"));
  const swaps = `const { renameSync: mv } = require("fs");
    const hold = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 0.05);
    for (let n = 0; ; n++) {
      const name = n % 2 ? "real" : "link";
      try { mv(name, "d"); hold(); mv("d", name); } catch { try { mv("d", "made-" + n); } catch {} }
    }`;
  const job = spawn(process.execPath, ["-e", swaps], { cwd: w.cwd });
  const stop = () => job.kill("SIGKILL");
  onTestFinished(stop);
  const round = (n) => [read("d/x"), read("d/x"), read("d/x"), write("d/x", "planted"), write(`d/new${n}`, "planted")];
  const run = await w.run([[...Array(24).keys()].flatMap(round), Array(4).fill(grep("."))]).finally(stop);
  expect(run.results).toHaveLength(124);
  expect([readdirSync(w.path("../sibling")), w.text("../sibling/x")]).toEqual([["x"], outside]);
  w.expectNoLeak(run, outside);
});

test("an approval is void if the file changes or becomes a link while it is open, and works only once", async () => {
  const w = world({ changed: "old", swapped: "old", twin: "old", "private/x": "old", once: "old" }, { git: false });
  w.config({ forbid: { path: ["private"] } });
  w.put("banned", "old");
  const relink = (name, target) => () => {
    rmSync(w.path(name));
    symlinkSync(target, w.path(name));
  };
  const whileOpen = [
    () => w.put("changed", "old, and more"),
    relink("swapped", "twin"),
    relink("banned", "private/x"),
    () => {},
  ];
  const names = ["changed", "swapped", "banned", "once"];
  const again = () => {
    w.put("once", "old");
    return [read("once"), edit("once", "old", "new")];
  };
  const model = await w.model([names.map(read), names.map((name) => edit(name, "old", "new")), again]);
  const { child } = w.start(["--ui", "acp", "--model", MODEL, "--mode", "sentinel"], { env: model.env, input: null });
  const dialogs = [];
  const { agent } = client({ name: "test" })
    .onRequest("session/request_permission", ({ params }) => {
      dialogs.push(JSON.stringify(params));
      const meddle = whileOpen.shift();
      meddle?.();
      const { optionId } = params.options.find(({ kind }) => kind === (meddle ? "allow_once" : "reject_once"));
      return { outcome: { outcome: "selected", optionId } };
    })
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout.map((text) => Buffer.from(text)))));
  await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} });
  const { sessionId } = await agent.request("session/new", { cwd: w.cwd, mcpServers: [] });
  await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: "go" }] });

  expect(dialogs).toEqual(Array(5).fill(expect.stringMatching(/-old.*\+new/)));
  expect(model.results.slice(4).map(({ isError }) => isError)).toEqual([true, true, true, false, false, true]);
  expect(["changed", "twin", "private/x", "once"].map(w.text)).toEqual(["old, and more", "old", "old", "old"]);
});
