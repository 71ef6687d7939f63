import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { bash, canary, edit, read, until, world, write } from "../support/world.ts";

const FILES = {
  "src/a.js": "one\n",
  "src/deep/b.js": "two\n",
  "notes.txt": "notes\n",
  ".gitignore": "*.db\n.env\nnode_modules\n",
};
const tree = (w) => w.sh("find . -name .git -prune -o -printf '%p %y %m\\n' -type f -exec cksum {} + | sort");

async function turn(w, script, options) {
  const run = await w.run(script, options);
  expect([run.code, run.results.filter(({ isError }) => isError)]).toEqual([0, []]);
  return run;
}

test.each([true, false])(
  "undo goes back turn by turn through tools and commands, and redo forward (git: %s)",
  async (git) => {
    const w = world(FILES, { git });
    w.put("local.db", "rows\n");
    w.sh("chmod 755 src/a.js");
    const states = [tree(w)];
    await turn(w, [
      read("notes.txt"),
      edit("notes.txt", "notes", "edited"),
      write("new/c.js", "c"),
      bash("sed -i s/one/1/ src/a.js"),
    ]);
    states.push(tree(w));
    await turn(w, [bash("rm -rf src local.db")]);
    await turn(w, [bash("true")]);
    const last = tree(w);

    expect((await w.mwk(["undo"])).stdout).toContain("restored local.db\nrestored src/a.js\nrestored src/deep/b.js\n");
    expect(tree(w)).toBe(states[1]);
    expect((await w.mwk(["undo"])).stdout).toContain("removed  new/c.js");
    expect(tree(w)).toBe(states[0]);
    expect(await w.mwk(["undo"])).toMatchObject({ code: 1, stderr: expect.stringContaining("nothing to undo") });
    await w.mwk(["undo", "--redo"]);
    await w.mwk(["undo", "--redo"]);
    expect(tree(w)).toBe(last);
  },
);

test("after git reset --hard, uncommitted work, the branch and the index come back with consent", async () => {
  const w = world(FILES);
  w.sh(
    "echo 2 > src/a.js && git commit -qam second && echo staged > notes.txt && git add notes.txt && echo dirty > src/deep/b.js",
  );
  const state = () => tree(w) + w.sh("git branch -v && git status --short && git diff --cached");
  const before = state();
  await turn(w, [bash("git reset -q --hard HEAD~ && git switch -qc other")]);
  const after = state();
  expect(after).not.toBe(before);

  const asked = await w.mwk(["undo"]);
  expect([asked.code, state()]).toEqual([3, after]);
  expect(asked.stdout).toMatch(
    /move main from \w+ to \w+[\s\S]*delete other[\s\S]*switch from other to main[\s\S]*staged/,
  );
  await w.consenting(["undo"]);
  expect(state()).toBe(before);
  await w.consenting(["undo", "--redo"]);
  expect(state()).toBe(after);
  expect((await w.mwk(["undo", "--keep-git"])).code).toBe(0);
  expect([w.text("src/deep/b.js"), w.sh("git branch --show-current")]).toEqual(["dirty\n", "other\n"]);
});

test("the person's later edit stays unless they approve exactly that", async () => {
  const w = world(FILES);
  await turn(w, [bash("git status && echo agent | tee notes.txt > src/a.js")]);
  w.put("notes.txt", "mine\n");
  w.config({ mode: "architect" });
  const hash = (await w.mwk(["undo"])).stdout.trim().slice(-64);
  w.put("notes.txt", "mine, again\n");
  expect((await w.mwk(["undo", "--approve", hash])).code).toBe(3);
  expect(w.text("src/a.js")).toBe("agent\n");
  expect((await w.mwk(["undo", "--keep-edits"])).stdout).toContain("notes.txt is left as it is");
  expect([w.text("notes.txt"), w.text("src/a.js")]).toEqual(["mine, again\n", "one\n"]);
});

test("a checkpoint leaves the repository alone, holds no secret file and reports a deleted dependency folder", async () => {
  const w = world(FILES);
  const secret = canary();
  w.put(".env", `TOKEN=${secret}\n`);
  w.put("src/deep/tls.pem", secret);
  w.put("node_modules/p/index.js", "x");
  const repository = () => w.sh("find .git -type f -exec cksum {} + | sort");
  const before = repository();
  await turn(w, [bash("rm -rf node_modules notes.txt")]);
  expect(repository()).toBe(before);
  const blocks = readdirSync(w.home, { recursive: true }).filter((name) => name.includes("/blocks/"));
  const stored = blocks.map((name) => gunzipSync(readFileSync(join(w.home, name)))).join();
  expect([stored.includes("notes\n"), stored.includes(secret)]).toEqual([true, false]);
  expect((await w.mwk(["undo"])).stdout).toContain("node_modules was deleted and is not restored");
});

test("a turn in which mwk was killed can be undone, after asking", async () => {
  const w = world(FILES);
  const before = tree(w);
  const { child, done } = await w.begin([bash("rm -rf src; touch ready; sleep 60")]);
  await until(() => w.has("ready"));
  expect((await w.mwk(["undo"])).stderr).toContain("A turn is changing this project");
  child.kill("SIGKILL");
  await done;
  expect((await w.consenting(["undo"])).code).toBe(0);
  expect(tree(w)).toBe(before);
});

test("an added folder is covered, and a project large enough for a second thread is checked whole", async () => {
  const w = world({}, { git: false });
  const long = "n".repeat(200);
  for (let n = 0; n < 4200; n++) w.put(`d${n % 100}/${long}${n}`, "");
  w.put("../extra/x", "extra\n");
  const args = ["--add-dir", w.path("../extra")];
  await turn(w, [bash("touch first")], { args });
  for (let n = 0; n < 100; n++) w.put(`d${n}/${long}${n}`, "mine\n");
  await turn(w, [bash("find . -size +0 -type f -delete; rm ../extra/x")], { args });
  expect((await w.mwk(["undo"])).code).toBe(0);
  expect(w.sh("grep -r mine . | wc -l; cat ../extra/x")).toBe("100\nextra\n");
});

test("a turn prunes the oldest steps past the limit, and can itself be undone", async () => {
  const w = world(FILES, { git: false });
  await turn(w, [bash("rm notes.txt")]);
  const steps = join(
    w.home,
    readdirSync(w.home, { recursive: true }).find((name) => name.endsWith("checkpoints/undo")),
  );
  const step = readFileSync(join(steps, readdirSync(steps)[0]));
  for (let n = 100; n < 220; n++) w.put(join(steps, `000000000000${n}-1-0.json`), step);
  await turn(w, [bash("rm -r src")]);
  expect(readdirSync(steps).length).toBeLessThanOrEqual(100);
  await w.mwk(["undo"]);
  await w.mwk(["undo"]);
  expect(w.text("src/a.js") + w.text("notes.txt")).toBe("one\nnotes\n");
});
