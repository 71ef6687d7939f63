import { execFile } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { call, MODEL, REPOSITORY, world } from "../support/world.ts";

const grep = (pattern, more) => call("grep", { pattern, ...more });
const glob = (pattern, more) => call("glob", { pattern, ...more });
/** The lines inside the frame. */
const found = ({ text }) => text.split("\n").filter((line) => /^[\w.-][^ ]*(:\d+:|$)/.test(line));

const FILES = {
  ".gitignore": "node_modules\n*.log\n",
  ".github/ci.yml": "run: needle\n",
  "a.ts": "one\nneedle two\r\nthree needle",
  "src/b.ts": "\uFEFFneedle\n",
  "src/deep/c.js": Buffer.from("caf\xe9\nneedle\n", "latin1"),
  "src/[id]/wide.txt": Buffer.from("\uFEFFx\r\nneedle\r\n", "utf16le"),
  "node_modules/lib/index.js": "needle\n",
  "app/(shop)/page.tsx": "",
  "debug.log": "needle\n",
  "blob.bin": "needle\0\n",
};

test.each([true, false])("grep finds text in any encoding and skips ignored files (git: %s)", async (git) => {
  const { results } = await world(FILES, { git }).run([
    [
      grep("needle"),
      grep("two$", { glob: "**/*" }),
      grep("(?i)^NEEDLE", { glob: "*.{ts,log}", path: "" }),
      grep("needle", { glob: "src/**/*.js" }),
      grep("needle", { path: "node_modules/lib" }),
      grep("needle", { path: "debug.log" }),
    ],
  ]);
  expect(results.map(found)).toEqual([
    [
      ".github/ci.yml:1:run: needle",
      "a.ts:2:needle two",
      "a.ts:3:three needle",
      "src/b.ts:1:needle",
      "src/deep/c.js:2:needle",
    ].toSpliced(3, 0, "src/[id]/wide.txt:2:needle"),
    ["a.ts:2:needle two"],
    ["a.ts:2:needle two", "src/b.ts:1:needle"],
    ["src/deep/c.js:2:needle"],
    ["node_modules/lib/index.js:1:needle"],
    ["debug.log:1:needle"],
  ]);
});

test("glob matches names at any depth, and paths from where they start", async () => {
  const w = world(FILES);
  const patterns = [
    "*.ts",
    "src/*.ts",
    "./*.ts",
    "**/*.{js,yml}",
    w.path("src/deep/*"),
    "src/b.ts",
    "node_modules/lib/*",
    "src/[id]/*",
    "app/(shop)/*.tsx",
  ];
  const { results } = await w.run([[...patterns.map((pattern) => glob(pattern)), glob("*.js", { path: "src" })]]);
  expect(results.map(found)).toEqual([
    ["a.ts", "src/b.ts"],
    ["src/b.ts"],
    ["a.ts"],
    [".github/ci.yml", "src/deep/c.js"],
    ["src/deep/c.js"],
    ["src/b.ts"],
    ["node_modules/lib/index.js"],
    ["src/[id]/wide.txt"],
    ["app/(shop)/page.tsx"],
    ["src/deep/c.js"],
  ]);
});

test("results are bounded, and bad patterns are explained", async () => {
  const files = Object.fromEntries(Array.from({ length: 210 }, (_, n) => [`many/${n}.txt`, "common\n"]));
  const w = world({ ...files, "min.js": `${"😀".repeat(100_000)}needle${"😀".repeat(100_000)}` }, { git: false });
  const { results } = await w.run([
    [
      grep("common"),
      glob("*.txt"),
      grep("needle"),
      grep("call("),
      grep("--files"),
      grep("x", { path: "absent" }),
      glob("*a*a*a*a*a*b"),
    ],
  ]);
  expect(results.slice(0, 2).map((result) => found(result).length)).toEqual([100, 200]);
  const expected = [
    "first 100 matches",
    "first 200 files",
    "😀needle😀",
    "unclosed group",
    "No matches",
    "does not exist",
    "A glob can",
  ];
  expect(results.map(({ text }) => text)).toEqual(expected.map((part) => expect.stringContaining(part)));
  expect(results[2].text.length).toBeLessThan(500);
});

test("when mwk is installed inside the project, a replaced ripgrep is never run", async () => {
  const w = world({ "a.txt": "needle\n", ".gitignore": "node_modules\n" });
  const ripgrep = `node_modules/@vscode/ripgrep-${process.platform}-${process.arch}`;
  cpSync(join(REPOSITORY, ripgrep), w.path(ripgrep), { recursive: true });
  const filter = (path) => !path.endsWith(".wasm");
  cpSync(join(REPOSITORY, "dist"), w.path("node_modules/mwk/dist"), { recursive: true, filter });
  const replace = () => {
    w.put(`${ripgrep}/bin/rg`, `#!/bin/sh\n: > ${w.path("marker")}\n`);
    return grep("needle");
  };
  for (const script of [[grep("needle"), replace], [grep("needle")]]) {
    const model = await w.model(script);
    const args = [w.path("node_modules/mwk/dist/mwk.cjs"), "-p", "go", "--model", MODEL];
    await promisify(execFile)(process.execPath, args, { cwd: w.cwd, env: { ...w.env, ...model.env } });
    expect(model.results.map(found)).toEqual(script.map(() => ["a.txt:1:needle"]));
  }
  expect(w.has("marker")).toBe(false);
});
