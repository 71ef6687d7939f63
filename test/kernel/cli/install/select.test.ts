import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { Header } from "tar";
import { expect, onTestFinished, test } from "vitest";
import { folderTree, tarballTree } from "../../../../kernel/cli/install/files.ts";
import { selectFiles } from "../../../../kernel/cli/install/select.ts";
import { resolveSource } from "../../../../kernel/cli/install/sources.ts";

function folder(files = {}) {
  const root = mkdtempSync(join(tmpdir(), "mwk-select-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

function tarball(entries) {
  const blocks = entries.flatMap(({ text = "", ...fields }) => {
    const header = new Header({ type: "File", size: text.length, mode: 0o644, ...fields });
    header.encode();
    return [header.block, Buffer.from(text.padEnd(Math.ceil(text.length / 512) * 512, "\0"))];
  });
  return join(folder({ "a.tgz": gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)])) }), "a.tgz");
}

const names = (tree) => [...selectFiles(tree).files.keys()].sort();

test("a plugin takes its run-time packages along, and leaves secrets, hidden files and tools behind", () => {
  const root = folder({
    "package.json":
      '{"dependencies":{"a":"1","mwk":"1"},"optionalDependencies":{"gone":"1"},"devDependencies":{"dev":"1"}}',
    "index.js": "",
    ".env": "",
    ".git/config": "",
    "keys/server.pem": "",
    "node_modules/a/package.json": '{"dependencies":{"@s/b":"1","a":"1"}}',
    "node_modules/@s/b/index.js": "",
    "node_modules/dev/index.js": "",
  });
  expect(names(folderTree(root))).toEqual([
    "index.js",
    "node_modules/@s/b/index.js",
    "node_modules/a/package.json",
    "package.json",
  ]);
  expect(selectFiles(folderTree(root)).secrets).toEqual(["keys/server.pem"]);
});

test("a missing dependency is named", () => {
  expect(() => names(folderTree(folder({ "package.json": '{"dependencies":{"pad":"1"}}' })))).toThrow(/package pad/);
});

test.each([
  ["a link that leads outside", (root) => symlinkSync(folder({ x: "" }), join(root, "out")), /links outside/],
  ["a link that leads in a circle", (root) => symlinkSync(".", join(root, "again")), /folder that holds it/],
  ["a link to a secret", (root) => symlinkSync(".env", join(root, "notes.txt")), /links to a secret/],
  ["a pipe", (root) => execFileSync("mkfifo", [join(root, "pipe")]), /not a regular file/],
])("a folder with %s is refused", (_, prepare, message) => {
  const root = folder({ "index.js": "", ".env": "KEY=1" });
  prepare(root);
  expect(() => names(folderTree(root))).toThrow(message);
});

test("a tarball reads the same with or without a top folder", async () => {
  for (const top of ["package/", "./", ""]) {
    const tree = await tarballTree(tarball([{ path: `${top}index.js`, text: "code" }, { path: `${top}lib/a.js` }]));
    expect(names(tree)).toEqual(["index.js", "lib/a.js"]);
    expect(String(tree.read("index.js"))).toBe("code");
  }
});

test.each([
  ["a path that climbs out", [{ path: "package/../../x" }], /outside its own folder/],
  ["an absolute path", [{ path: "/x" }], /outside its own folder/],
  ["a link", [{ path: "package/x", type: "SymbolicLink", linkpath: "../y" }], /not a regular file/],
  [
    "a file below a link",
    [{ path: "x", type: "SymbolicLink", linkpath: ".." }, { path: "x/y" }],
    /both a file and a folder/,
  ],
  ["more than it may hold", [{ path: "package/x", size: 2 ** 30 }], /64 MiB/],
])("a tarball with %s is refused", async (_, entries, message) => {
  await expect(tarballTree(tarball(entries)).then(names)).rejects.toThrow(message);
});

test("a file that is no tarball is refused as such", async () => {
  await expect(tarballTree(join(folder({ "a.txt": "hello" }), "a.txt"))).rejects.toThrow(/not a usable tarball/);
});

test("a source that npm would build, an option, and a URL with a credential are all refused", () => {
  const cwd = folder();
  for (const given of [
    "",
    "./typo",
    "typo.tgz",
    "user/repo",
    "a@..",
    "npm:a@file:b",
    "npm:a@github:b/c",
    "--help",
    "ext::sh -c x",
  ])
    expect(() => resolveSource(given, cwd), given).toThrow(/does not exist/);
  expect(() => resolveSource("https://token@git.test/a", cwd)).toThrow(/credential/);
  expect(resolveSource("@scope/name@^1.2", cwd)).toBe("npm:@scope/name@^1.2");
  expect(resolveSource("git@git.test:a/b.git#v1", cwd)).toBe("git@git.test:a/b.git#v1");
});
