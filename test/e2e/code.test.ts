import { renameSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { SAMPLES } from "../plugins/tools/code/samples.ts";
import { call, canary, edit, read, world, write } from "../support/world.ts";

const symbols = (query) => call("symbols", { query });
const places = ({ text }) => text.match(/^\S+:\d+(?=: )/gm) ?? [];

test("an outline lists the definitions of each language, nested and with their lines", async () => {
  const files = Object.fromEntries(Object.entries(SAMPLES).map(([name, [source]]) => [name, source]));
  const w = world(
    { ...files, "saved.ts": `\uFEFF${files["a.ts"].replaceAll("\n", "\r\n")}`, "notes.txt": "" },
    { git: false },
  );
  const run = await w.run([[...Object.keys(files), "saved.ts", "notes.txt"].map((path) => call("outline", { path }))]);
  expect(run.requests[0].tools).not.toContain("outline");
  for (const [index, [name, [, names]]] of Object.entries(SAMPLES).entries()) {
    const lines = run.results[index].text.match(/(?<=^\d+-\d+\t).*/gm);
    const expected = names
      .split(",")
      .map((one) => expect.stringMatching(`^ {${2 * one.search(/\S/)}}(?! ).*${one.trim()}`));
    expect(lines, name).toEqual(expected);
  }
  const [saved, notes] = run.results.slice(-2);
  expect(saved.text).toContain("5-12\texport class Box\n7-7\t  grow = () => 2;\n8-11\t  area()\n");
  expect(notes).toEqual({ isError: true, text: expect.stringContaining("Use grep") });
});

test("symbol search ranks whole names first, and follows edits, renames, removals and new bans", async () => {
  const secret = canary();
  const w = world({
    ".gitignore": "built\n",
    "a/parts.py": "def reparse(): pass\ndef parse_all(): pass\n",
    "b/whole.ts": "export function parse() {}\n",
    "c/gone.go": "package c\nfunc ParseGone() {}\n",
    "d/later.ts": "export function parseLater() {}\n",
    "built/out.js": "function parse() {}\n",
    ".claude/hook.js": "function parse() {}\n",
    "token.js": `const token = "${secret}";\n`,
  });
  w.put(".env", `TOKEN=${secret}\n`);
  const run = await w.run([
    [symbols("parse"), symbols("token"), read("b/whole.ts")],
    [edit("b/whole.ts", "export", "\n\nexport"), write("new/fresh.rs", "fn parse_fresh() {}\n")],
    () => {
      renameSync(w.path("a"), w.path("moved"));
      rmSync(w.path("c/gone.go"));
      w.config({ forbid: { path: ["d"] } });
      return [symbols("PARSE"), call("repo_map")];
    },
  ]);
  expect(places(run.results[0])).toEqual([
    "b/whole.ts:1",
    "a/parts.py:2",
    "c/gone.go:2",
    "d/later.ts:1",
    "a/parts.py:1",
  ]);
  expect(run.results[1].text).toContain("[redacted:TOKEN]");
  expect(places(run.results[5])).toEqual(["b/whole.ts:3", "moved/parts.py:2", "new/fresh.rs:1", "moved/parts.py:1"]);
  expect(run.results[6].text).toContain("parse_fresh");
  expect(run.results[6].text).not.toContain("parseLater");
  w.expectNoLeak(run, secret);
});

test("the map puts first the files that others use most", async () => {
  const users = Array.from({ length: 5 }, (_, n) => [
    `app/user${n}.ts`,
    `export const use${n} = () => openStore(${n ? "" : "rareHelper()"});\n`,
  ]);
  const w = world({
    ...Object.fromEntries(users),
    "lib/rare.ts": "export function rareHelper() {}\n",
    "lib/store.ts": "export function openStore(name?: string) {\n}\n",
  });
  const { results } = await w.run([[call("repo_map"), call("repo_map", { path: "app" })]]);
  expect(results[0].text).toMatch(
    /^[^/]*lib\/store\.ts\n {2}1: export function openStore\(name\?: string\)\nlib\/rare\.ts\n/,
  );
  expect(results[1].text.match(/^\w+\//gm)).toEqual(Array(5).fill("app/"));
});

test("with no language server, nothing starts and the tool names what to install", async () => {
  const w = world({ "a.py": "x = 1\n" }, { git: false });
  const run = await w.run([read("a.py"), edit("a.py", "1", "2"), call("diagnostics", { path: "a.py" })], {
    env: { PATH: w.path("../no-programs") },
  });
  expect(run.results[1].text).toBe("Made 1 replacement.");
  expect(run.results[2].text).toContain("Install pyright-langserver");
  expect((await w.mwk(["audit"])).stdout).not.toContain("Start ");
});
