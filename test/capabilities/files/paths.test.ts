import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import fc from "fast-check";
import { beforeEach, describe, expect, test } from "vitest";
import { locate } from "../../../capabilities/files/pin.ts";
import { readRules, scopeTest, writeRules } from "../../../capabilities/files/rules.ts";
import { store } from "../../../capabilities/files/store.ts";
import { classify } from "../../../sandbox/secrets/classify.ts";

let top, root, policy;

beforeEach(() => {
  top = realpathSync(mkdtempSync(join(tmpdir(), "mwk-paths-")));
  root = join(top, "app");
  for (const folder of ["app/src", "app/.git", "app/private", "app-old"])
    mkdirSync(join(top, folder), { recursive: true });
  for (const file of ["app/src/x", "app/x", "app/..notes"]) writeFileSync(join(top, file), "open");
  for (const file of ["app/.env", "app/.git/x", "app/private/x", "app-old/x", "x"])
    writeFileSync(join(top, file), "closed");
  const links = { notes: ".env", out: "../app-old", same: "src", "src/up": "..", hidden: "private", gone: "nowhere" };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, name));
  const project = { root, cwd: root, writable: [root], userHome: join(top, "user"), home: join(top, "home") };
  policy = { project, mode: "auto", bans: [{ kind: "path", value: "private" }] };
  return () => rmSync(top, { recursive: true });
});

describe.each([
  ["through descriptors", undefined],
  ["without /proc", false],
])("%s", (_, viaProc) => {
  test("however a path is spelt, exactly the project's ordinary files are allowed", () => {
    const names = [".", "..", "", "app", "app-old", "src", "up", "same", "out", "hidden", "private", ".git", "gone"];
    const leaves = fc.constantFrom("x", "x", "notes", ".env", "..notes", "new");
    const outcomes = new Set();
    fc.assert(
      fc.property(fc.array(fc.constantFrom(...names), { maxLength: 3 }), leaves, (folders, leaf) => {
        const named = resolve(root, [".", ...folders, leaf].join("/"));
        fc.pre(named.startsWith(`${top}/`));
        const { path, pin, missing } = locate(named, viaProc);
        try {
          expect(missing.length === 0).toBe(existsSync(named));
          const place = { path, type: missing.length ? "missing" : "file", kinds: [classify(path, root)] };
          const mayWrite = writeRules({ ...place, after: "" }, policy).length === 0;
          if (mayWrite) expect(path.startsWith(`${root}/`)).toBe(true);
          if (missing.length) return;
          expect(path).toBe(realpathSync.native(named));
          const isOpen = pin.read().toString() === "open";
          expect([readRules(place, policy).length === 0, mayWrite]).toEqual([isOpen, isOpen]);
          outcomes.add(isOpen);
        } finally {
          pin.close();
        }
      }),
      { seed: 7, numRuns: 1500 },
    );
    expect(outcomes.size).toBe(2);
  });

  test("a folder swapped for a link after the judgement leads nowhere new", () => {
    const [existing, fresh] = ["src/x", "src/deep/new"].map((name) => locate(join(root, name), viaProc));
    renameSync(join(root, "src"), join(root, "moved"));
    symlinkSync("../app-old", join(root, "src"));
    const attempt = (work) => {
      try {
        return work();
      } catch (error) {
        return error.code;
      }
    };
    expect(["open", "stale"]).toContain(attempt(() => existing.pin.read().toString()));
    for (const location of [existing, fresh]) {
      expect(attempt(() => store(location, Buffer.from("written")))).toBe("stale");
      location.pin.close();
    }
    expect(readdirSync(join(top, "app-old"))).toEqual(["x"]);
    expect(readFileSync(join(top, "app-old/x"), "utf8")).toBe("closed");
  });
});

test("a paths scope covers what it names and nothing beside it", () => {
  const covers = (paths, name) => scopeTest({ paths }, policy.project)(join(root, name));
  expect(["src/a/.b", "src"].map((name) => covers(["./src/"], name))).toEqual([true, true]);
  expect(covers(["."], "a/b")).toBe(true);
  for (const [paths, name] of [
    [["src"], "src-old/a"],
    [["*.md"], "docs/a.md"],
    [["**"], "../app-old/x"],
    [["../**"], "../app-old/x"],
    [["!docs"], "src/x"],
    [[], "x"],
  ])
    expect(covers(paths, name), `${paths} ${name}`).toBe(false);
});

test("installed code is read unasked, and the rest of the machine is not", () => {
  const decide = (path) => readRules({ path, type: "file", kinds: [] }, policy)[0]?.decision ?? "allow";
  const user = policy.project.userHome;
  const paths = [
    "/usr/include/a.h",
    `${user}/.cargo/registry/src/a.rs`,
    `${user}/notes`,
    "/etc/hosts",
    "/proc/1/environ",
  ];
  expect(paths.map(decide)).toEqual(["allow", "allow", "ask", "ask", "deny"]);
});
