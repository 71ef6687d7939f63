import { execSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { sessionDiff } from "../../../capabilities/checkpoints/diff.ts";
import { recorderOf } from "../../../capabilities/checkpoints/recorder.ts";
import { beginTurn } from "../../../capabilities/checkpoints/turn.ts";
import { undo } from "../../../capabilities/checkpoints/undo.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { Redactor } from "../../../sandbox/secrets/redactor.ts";

/** A project outside git. Each `start` stands for one mwk process, and a shell script for one turn's changes. */
function project(setUp, bans = []) {
  const top = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "mwk-undo-")));
  const [root, state] = [join(top, "app"), join(top, "home/state")];
  const sh = (script) => execSync(script, { cwd: root, encoding: "utf8", stdio: "pipe", shell: "bash" });
  fs.mkdirSync(root);
  sh(setUp);
  onTestFinished(() => fs.rmSync(top, { recursive: true, force: true }));
  const tree = (path = root) => {
    const stats = fs.lstatSync(path);
    if (stats.isSymbolicLink()) return `-> ${fs.readlinkSync(path)}`;
    if (stats.isFile()) return `${stats.mode} ${fs.readFileSync(path, "base64")}`;
    return `${stats.mode} {${fs
      .readdirSync(path)
      .sort()
      .map((name) => `${name}: ${tree(join(path, name))}`)}}`;
  };

  function start() {
    const made = new Map();
    const use = (create) => made.get(create) ?? made.set(create, create(host)).get(create);
    const places = { root, cwd: root, writable: [root], userHome: top, home: join(top, "home"), state };
    const host = {
      project: places,
      env: {},
      redactor: new Redactor(),
      settings: { bans },
      resources: { use },
      debug() {},
    };
    const session = { id: "s", mode: "auto", publish: (event) => expect.fail(event.text) };
    const stop = () => Promise.all([...made.values()].map((resource) => resource.dispose?.()));
    onTestFinished(stop);
    const asked = [];
    const call = (answer) => ({
      host,
      session,
      async authorize(_name, _action, _facts, detail) {
        asked.push(detail.text);
        if (!(await answer?.())) throw new MwkError(answer ? "denied" : "consent", "no");
      },
    });
    const begin = async (script) => {
      const turn = beginTurn(call());
      await session.beforeMutation();
      sh(script);
      return turn;
    };
    return {
      host,
      asked,
      stop,
      begin,
      turn: async (script) => (await begin(script)).end(),
      undo: (request = {}, answer = undefined) => undo(call(answer), request),
      diff: () => sessionDiff(call()),
    };
  }
  const blocks = () =>
    fs.readdirSync(join(state, "checkpoints/blocks")).map((name) => join(state, "checkpoints/blocks", name));
  const stored = () =>
    blocks()
      .map((file) => gunzipSync(fs.readFileSync(file)).toString("latin1"))
      .join();
  return { state, sh, tree, start, blocks, stored };
}

test("any turns can be undone and redone exactly, in the same process or a later one", async () => {
  const path = fc.constantFrom("a", "b", "a/c", "a/d", "b/c", "a/c/e", "'x y'");
  const verb = fc.constantFrom(
    (to) => `echo $RANDOM > ${to}`,
    (to) => `mkdir -p ${to} && echo $RANDOM > ${to}/c`,
    (to) => `rm -rf ${to}`,
    (to, from) => `mv -T ${from} ${to}`,
    (to, from) => `mv -T ${from} swap && mv -T ${to} ${from}; mv -T swap ${to}`,
    (to) => `rm -rf ${to} && ln -s "$PWD/keep" ${to}`,
    (to) => `chmod 750 ${to}`,
  );
  const script = fc.array(fc.tuple(verb, path, path), { minLength: 1, maxLength: 4 });
  const turns = fc.array(fc.tuple(script, fc.boolean()), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(turns, async (plan) => {
    const { tree, start } = project("mkdir -p a/c b keep; echo 1 > a/c/e; echo 2 > a/d; echo 3 > b/c; echo 4 > keep/c");
    let mwk = start();
    const states = [tree()];
    for (const [commands, restart] of plan) {
      if (restart) mwk = await mwk.stop().then(start);
      await mwk.turn(`${commands.map(([make, to, from]) => make(to, from)).join("; ")}; true`);
      if (tree() !== states.at(-1)) states.push(tree());
    }
    for (const state of states.toReversed().slice(1)) {
      expect((await mwk.undo()).notes).toEqual([]);
      expect(tree()).toBe(state);
    }
    await expect(mwk.undo()).rejects.toThrow("nothing to undo");
    for (const _ of states.slice(1)) await mwk.undo({ redo: true });
    expect(tree()).toBe(states.at(-1));
    await mwk.stop();
  });
  await fc.assert(property, { seed: 3, numRuns: 15 });
}, 90_000);

test("an edit made between two processes is what undo goes back to, even with the same size and time", async () => {
  const { sh, start } = project("echo old > a; touch -d 2020-01-01 a");
  const first = start();
  await first.turn("touch b");
  await first.stop();
  sh("echo new > a; touch -d 2020-01-01 a");
  const second = start();
  await second.turn("rm a");
  await second.undo();
  expect(sh("cat a")).toBe("new\n");
});

test("a later edit is overwritten only after a yes, and redo brings it back", async () => {
  const { sh, start } = project("echo 0 | tee a b > c");
  const mwk = start();
  await mwk.turn("echo 1 | tee a > b");
  sh("echo mine | tee a > c");
  await expect(mwk.undo()).rejects.toMatchObject({ code: "consent" });
  expect(sh("cat a b c")).toBe("mine\n1\nmine\n");
  await mwk.undo({}, () => true);
  expect([sh("cat a b c"), mwk.asked]).toEqual(["0\n0\nmine\n", ["a", "a"]]);
  await mwk.undo({ redo: true });
  expect(sh("cat a b c")).toBe("mine\n1\nmine\n");
});

test("with a no, or a change while the question is open, that file stays and the rest is restored", async () => {
  const { sh, start } = project("echo 0 | tee a b > c");
  const mwk = start();
  await mwk.turn("echo 1 | tee a b > c; mkdir d; touch d/made");
  sh("echo mine > a; touch d/mine");
  const { notes } = await mwk.undo({}, () => void sh("echo meanwhile > b"));
  expect(sh("cat a b c; ls d")).toBe("mine\nmeanwhile\n0\nmine\n");
  expect(notes.map((note) => note.split(" ")[0]).sort()).toEqual(["a", "b", "d"]);
});

test("secret, forbidden, generated and large files are not stored, and undo says which were lost", async () => {
  const hidden = ".env deep/id_rsa .ssh/x private/x node_modules/x dist/x";
  const { sh, start, stored } = project(
    `mkdir deep .ssh private node_modules dist build; echo hidden-text | tee ${hidden}; truncate -s 17M big
    printf -- '-----BEGIN PRIVATE KEY-----\\nhidden-text' > deploy; printf 'dist\\n*.db\\n' > .gitignore
    echo rows > local.db; echo source > build/x`,
    [{ kind: "path", value: "private" }],
  );
  const mwk = start();
  await mwk.turn("find . -mindepth 1 -delete; mkdir -p made/node_modules");
  const { notes } = await mwk.undo();
  expect(sh("cat local.db build/x; ls made")).toBe("rows\nsource\nnode_modules\n");
  expect(stored()).toContain("rows");
  expect(stored()).not.toContain("hidden-text");
  const lost = notes
    .filter((note) => note.includes("was deleted and is not restored"))
    .map((note) => note.split(" ")[0]);
  expect(lost.sort()).toEqual([".env", ".ssh", "big", "deep/id_rsa", "deploy", "dist", "node_modules", "private"]);
});

test("a folder that a turn only ignores or stops ignoring keeps its files", async () => {
  const { tree, start } = project("mkdir dist build; echo 1 | tee dist/x > build/x; echo dist > .gitignore");
  const [before, mwk] = [tree(), start()];
  await mwk.turn("echo build > .gitignore; touch dist build; echo 2 > build/x");
  await mwk.undo();
  expect(tree()).toBe(before);
});

test("undo never writes through a link that has taken a folder's place", async () => {
  const { sh, start } = project("mkdir src ../outside; echo 0 > src/a; echo outside > ../outside/a");
  const mwk = start();
  await mwk.turn("echo 1 > src/a");
  sh("rm -r src; ln -s ../outside src");
  expect(await mwk.diff()).not.toContain("outside");
  const { notes } = await mwk.undo({}, () => true);
  expect([sh("cat ../outside/a"), notes.length]).toEqual(["outside\n", 1]);
});

test("undo is refused during a turn", async () => {
  const mwk = project("touch a").start();
  const turn = await mwk.begin("rm a");
  await expect(mwk.undo()).rejects.toThrow("A turn is changing");
  await turn.end();
  expect((await mwk.undo()).restored).toEqual(["a"]);
});

test("the diff covers the session's turns, the open one too, and shows no secret", async () => {
  const value = randomBytes(12).toString("hex");
  const mwk = project(`echo one > a; echo TOKEN=${value} > .env; echo notes > CLAUDE.md`).start();
  await mwk.turn(`echo two > a; echo more >> CLAUDE.md; echo A=1 >> .env`);
  const turn = await mwk.begin(`echo three > a; echo ${value} > b`);
  expect(await mwk.diff()).toBe(
    "Files a/.env and b/.env differ\nFiles a/CLAUDE.md and b/CLAUDE.md differ\n--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-one\n+three\n" +
      "--- /dev/null\n+++ b/b\n@@ -0,0 +1,1 @@\n+[redacted:TOKEN]\n",
  );
  await turn.end();
});

test("pruning keeps the newest steps within the size, and each of those still restores", async () => {
  const { tree, start, blocks } = project("echo same > kept; head -c 50000 /dev/urandom > data");
  const mwk = start();
  const states = [];
  for (let count = 0; count < 10; count++) {
    states.push(tree());
    await mwk.turn("head -c 50000 /dev/urandom > data");
  }
  const recorder = recorderOf(mwk.host);
  recorder.store.prune(await recorder.refresh(), { steps: 100, bytes: 200_000 });
  expect(blocks().reduce((sum, file) => sum + fs.statSync(file).size, 0)).toBeLessThan(200_000 + 2 * 51_000);
  for (const state of states.slice(-3).reverse()) {
    await mwk.undo();
    expect(tree()).toBe(state);
  }
  await expect(mwk.undo()).rejects.toThrow("nothing to undo");
});

test("a damaged copy leaves the file as it is, and a newer format is refused", async () => {
  const { sh, start, blocks, state } = project("echo 0 > a");
  const mwk = start();
  await mwk.turn("echo 1 > a");
  await mwk.turn("echo 2 > a");
  for (const file of blocks()) fs.truncateSync(file, 12);
  expect((await mwk.undo()).notes).toEqual([expect.stringContaining("missing or damaged")]);
  expect(sh("cat a")).toBe("2\n");
  sh(`sed -i 's/"format":1/"format":2/' ${state}/checkpoints/undo/*`);
  await expect(mwk.undo()).rejects.toThrow("newer mwk");
});

test("runs that change nothing share one copy of the project", async () => {
  const { start, blocks } = project("echo 0 > a");
  for (let count = 0; count < 3; count++) {
    const mwk = start();
    await recorderOf(mwk.host).prepare();
    await mwk.stop();
  }
  expect(blocks()).toHaveLength(1);
});
