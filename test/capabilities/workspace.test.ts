import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Workspace } from "../../capabilities/workspace.ts";
import { Redactor } from "../../sandbox/secrets/redactor.ts";

function project(files = {}) {
  const top = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "mwk-workspace-")));
  const root = join(top, "app");
  const path = (name) => join(root, name);
  const put = (name, text = "KEY=1\n") => {
    fs.mkdirSync(dirname(path(name)), { recursive: true });
    fs.writeFileSync(path(name), text);
  };
  fs.mkdirSync(root);
  for (const [name, text] of Object.entries(files)) put(name, text);
  onTestFinished(() => fs.rmSync(top, { recursive: true, force: true }));
  const open = (maxWatches) => {
    const redactor = new Redactor();
    const places = {
      root,
      cwd: root,
      writable: [root],
      userHome: top,
      home: join(top, "home"),
      state: join(top, "home/state"),
    };
    const resources = { use: () => ({ hostRun: async () => [path("hooks")] }) };
    const workspace = new Workspace({ project: places, redactor, resources, debug() {} }, maxWatches);
    onTestFinished(() => workspace.dispose());
    const special = async () => {
      await workspace.sync();
      return Object.fromEntries([...workspace.special()].map(([name, { kind }]) => [relative(root, name), kind]));
    };
    return { workspace, redactor, special };
  };
  return { root, path, put, open };
}

const canary = () => randomBytes(12).toString("hex");

test("top-level secrets are known before any scan, except values that the example shows", () => {
  const [real, shared] = [canary(), canary()];
  const { redactor } = project({ ".env": `TOKEN=${real}\nKEY=${shared}`, ".env.example": `KEY=${shared}` }).open();
  expect(redactor.text(`${real} ${shared}`)).toBe(`[redacted:TOKEN] ${shared}`);
});

describe.each([
  ["with watches", undefined],
  ["with too few watches", 2],
  ["with no watches", 0],
])("%s", (_, maxWatches) => {
  test("every kind is listed at its topmost path, in ignored folders too", async () => {
    const names =
      ".git/config a/.git node_modules/p/test/k.pem .ssh/a .ssh/b .claude/x .claude/.env .husky/pre-commit hooks/x";
    const { put, path, open } = project({ ".npmrc": "save-exact=true", ".env/bin/python": "", "src/a.ts": "" });
    for (const name of names.split(" ")) put(name);
    execFileSync("mkfifo", [path("pipe")]);
    expect(await open(maxWatches).special()).toEqual({
      ".git": "git",
      "a/.git": "git",
      "node_modules/p/test/k.pem": "secret",
      ".ssh": "secret",
      ".claude": "assistant",
      ".claude/.env": "secret",
      ".husky": "host-run",
      hooks: "host-run",
      pipe: "socket",
    });
  });

  test("a secret written just before sync is listed and known, and the revision follows it", async () => {
    const { put, open } = project({ "a/b/c/x": "", "a/b/.npmrc": "save-exact=true" });
    const { workspace, redactor, special } = open(maxWatches);
    await workspace.sync();
    for (const name of ["a/b/c/.env", "a/b/c/.env", "new/1/2/3/4/5/.env.local", ".aws/credentials", "a/b/.npmrc"]) {
      const [before, value] = [workspace.revision, canary()];
      put(name, `_authToken=${value}\n${"\n".repeat(before)}`);
      expect(await special()).toHaveProperty([name.replace("/credentials", "")], "secret");
      expect(redactor.text(value)).toBe("[redacted:_authToken]");
      expect(workspace.revision).toBeGreaterThan(before);
    }
    const settled = workspace.revision;
    put("a/b/c/x", "ordinary");
    await workspace.sync();
    expect(workspace.revision).toBe(settled);
  });

  test("after any writes, renames and removals it equals a fresh scan", async () => {
    const folder = fc.constantFrom("a", "b", "a/c", "b/c", "a/c/d", ".ssh", "a/.claude");
    const change = fc.tuple(
      fc.constantFrom("secret", "secret", "file", "move", "remove", "remake", "sync"),
      folder,
      folder,
    );
    const property = fc.asyncProperty(fc.array(change, { minLength: 5, maxLength: 25 }), async (changes) => {
      const { put, path, open } = project();
      const followed = open(maxWatches);
      await followed.special();
      for (const [verb, from, to] of changes) {
        if (verb === "sync") await followed.special();
        if (verb === "secret" || verb === "file") put(`${from}/${verb === "file" ? "x" : ".env"}`);
        if (verb === "remove" || verb === "remake") fs.rmSync(path(from), { recursive: true, force: true });
        if (verb === "remake") fs.mkdirSync(path(from), { recursive: true });
        if (verb === "move") await fs.promises.rename(path(from), path(to)).catch(() => {});
      }
      expect(await followed.special()).toEqual(await open(0).special());
      followed.workspace.dispose();
    });
    await fc.assert(property, { seed: 2, numRuns: 40 });
  });
});

test("a secret whose event was lost in a full queue is still found", async () => {
  const { put, path, open } = project({ "busy/a": "", "busy/b": "", "quiet/x": "" });
  const { special } = open();
  await special();
  const size = Number(fs.readFileSync("/proc/sys/fs/inotify/max_queued_events", "utf8"));
  for (let count = 0; count <= size; count++) fs.utimesSync(path(count % 2 ? "busy/a" : "busy/b"), 1, 1);
  put("quiet/.env");
  expect(await special()).toEqual({ "quiet/.env": "secret" });
  put("quiet/later.pem");
  expect(await special()).toHaveProperty(["quiet/later.pem"]);
});

test("a secret's other names are secret: a link's target, also once the link is gone, and a hard link", async () => {
  const { path, open } = project({ "config/live": "KEY=1", "tls.key": "k" });
  fs.symlinkSync("config/live", path(".env"));
  fs.linkSync(path("tls.key"), path("config/notes.txt"));
  const { workspace, special } = open();
  await special();
  fs.rmSync(path(".env"));
  expect(await special()).toEqual({ "config/live": "secret", "tls.key": "secret", "config/notes.txt": "secret" });
  expect(workspace.special().get(path("config/live")).byPlace).toBe(true);
  expect(workspace.kindOf(path("config/notes.txt"))).toBe("secret");
});

test("a secret under a name that is not UTF-8 stops everything until it is renamed", async () => {
  const { path, open } = project({ "a/.env": "KEY=1", "b/x": "" });
  const odd = (byte) => Buffer.concat([Buffer.from(path("n")), Buffer.of(byte)]);
  const { special } = open();
  fs.renameSync(path("b"), odd(0xfe));
  await special();
  fs.renameSync(path("a"), odd(0xff));
  await expect(special()).rejects.toThrow("not valid UTF-8");
  fs.renameSync(odd(0xff), path("c"));
  expect(await special()).toEqual({ "c/.env": "secret" });
});

test.skipIf(process.getuid() === 0)("a folder that cannot be read counts as secret (root reads all)", async () => {
  const { path, open } = project({ "a/.env": "KEY=1" });
  const { special } = open();
  fs.chmodSync(path("a"), 0o100);
  expect(await special()).toEqual({ a: "secret" });
  fs.chmodSync(path("a"), 0o700);
  expect(await special()).toEqual({ "a/.env": "secret" });
});

test("the cache of a large project does not hide what changed between runs", async () => {
  const { put, root, open } = project(Object.fromEntries(Array.from({ length: 250 }, (_, n) => [`d${n}/x`, ""])));
  put("d3/.env");
  vi.spyOn(Date, "now").mockReturnValue(Date.now() + 5000);
  await open().special();
  vi.restoreAllMocks();
  const cache = join(root, "../home/state/folders.json");
  expect(JSON.parse(fs.readFileSync(cache, "utf8")).rows.length).toBe(251);
  put("d7/id_rsa");
  const expected = { "d3/.env": "secret", "d7/id_rsa": "secret" };
  expect(await open().special()).toEqual(expected);
  fs.truncateSync(cache, 900);
  expect(await open().special()).toEqual(expected);
});

test("listeners hear of a change unasked", async () => {
  const { put, path, open } = project({ "a/x": "" });
  const { workspace } = open();
  await workspace.sync();
  const heard = new Promise((resolve) => workspace.onChange(resolve));
  put("a/x", "new");
  expect(await heard).toEqual([path("a/x")]);
});
