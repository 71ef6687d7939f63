import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, call, canary, read, world, write } from "../support/world.ts";

test("skills are listed by their description and loaded on demand, however their files were saved", async () => {
  const secret = canary();
  const w = world({
    ".agents/skills/deploy/SKILL.md":
      "\ufeff---  \r\nname: deploy\r\ndescription: Use when: shipping\r\n---\r\n\r\nRun the ship script.\r\n",
    ".mindweave/skills/broken/SKILL.md": "---\nname: [\n---\n",
  });
  w.put(join(w.home, "skills/review/SKILL.md"), "---\ndescription: Review code\n---\nSee list.md");
  w.put(join(w.home, "skills/review/list.md"), "check the locks");
  w.put(join(w.home, "notes"), secret);
  symlinkSync("../../notes", join(w.home, "skills/review/link.md"));
  const skill = (name, file) => call("skill", { name, file });
  const run = await w.run([
    [
      skill("deploy"),
      skill("review", "list.md"),
      skill("review", "../../notes"),
      skill("review", "link.md"),
      skill("none"),
    ],
  ]);
  expect(run.requests[0].raw).toMatch(/deploy: Use when: shipping\\n- review: Review code/);
  expect(run.requests[0].raw).not.toContain("ship script");
  expect(run.results[0].text).toContain("Run the ship script.");
  expect(run.results[1].text).toContain("check the locks");
  expect(run.results.slice(2).map(({ isError }) => isError)).toEqual([true, true, true]);
  expect(run.stderr).toContain("broken/SKILL.md was left out");
  expect(run.sent).not.toContain(secret);
});

test("memories reach the next session, can be forgotten, and have a size cap", async () => {
  const w = world();
  const remember = (args) => call("remember", args);
  const first = await w.run([
    [
      remember({ text: "Tests need Redis." }),
      remember({ text: "Wrong." }),
      remember({ forget: 2 }),
      remember({ text: "x".repeat(5000) }),
    ],
  ]);
  expect(first.results[3]).toEqual({ isError: true, text: expect.stringContaining("limited to 4000") });
  const { raw } = (await w.run([])).requests[0];
  expect([raw.includes("Tests need Redis."), raw.includes("Wrong.")]).toEqual([true, false]);
});

test("a Markdown command and /init become prompts", async () => {
  const w = world({
    ".mindweave/commands/fix.md": "---\r\ndescription: Fix a ticket\r\n---\r\nFix ticket $1 ($ARGUMENTS).\r\n",
  });
  const sentFor = async (prompt) => (await w.run([], { prompt })).requests[0].body.messages[0].content[0].text;
  expect(await sentFor("/fix 12 $& soon")).toBe("Fix ticket 12 (12 $& soon).");
  expect(await sentFor("/init")).toContain("AGENTS.md");
  expect(await sentFor("/etc/hosts is what?")).toBe("/etc/hosts is what?");
  expect(await w.run([], { prompt: "/memory Likes tea" })).toMatchObject({
    code: 0,
    stdout: "1. Likes tea\n",
    requests: [],
  });
});

const hooks = (run) => ({
  plugins: {
    hooks: {
      after_edit: [{ files: "*.txt", run }],
      before_stop: [{ run: "test -f finished || { echo not-yet; false; }" }],
    },
  },
});

test("a project's hooks run only once approved by content, in the sandbox, and a change asks again", async () => {
  const w = world({ ".mindweave/config.json": JSON.stringify(hooks('echo formatted >> "$FILE"; touch ../outside')) });
  await w.run([write("a.txt", "")]);
  expect(w.text("a.txt")).toBe("");
  const [request] = await w.approvals();
  expect(request.detail.text).toContain("echo formatted");
  await w.mwk(["approve", request.hash]);

  const name = "it's $(touch injected).txt";
  const run = await w.run([[write(name, ""), write("b.md", "")], "done?", bash("touch finished"), "done"]);
  expect([w.text(name), w.text("b.md"), w.has("injected"), w.has("../outside")]).toEqual([
    "formatted\n",
    "",
    false,
    false,
  ]);
  expect([run.requests[2].raw.includes("not-yet"), run.stdout]).toEqual([true, "done\n"]);

  // A folder whose git pointer names this repository is still another project.
  w.put("../other/.git", `gitdir: ${w.path(".git")}\n`);
  w.put("../other/.mindweave/config.json", w.text(".mindweave/config.json"));
  await w.run([write("a.txt", "")], { cwd: w.path("../other") });
  expect(w.text("../other/a.txt")).toBe("");

  w.put(".mindweave/config.json", JSON.stringify(hooks("touch marker")));
  await w.run([write("c.txt", "")]);
  expect(w.has("marker")).toBe(false);
});

test("a hook that never lets the turn end is given up on", async () => {
  const w = world();
  w.config(hooks("true"));
  const run = await w.run(() => "done");
  expect([run.code, run.requests.length]).toEqual([1, 6]);
});

const isSubAgent = ({ raw }) => raw.includes("You are a sub-agent");
const task = (name, more) => call("task", { name, prompt: `job-${name}`, ...more });

test("sub-agents run in parallel, each with its own context and no more than its grant", async () => {
  const w = world({ "docs/a.md": "a", "src/b.ts": "b" });
  const waiting = [];
  const attempts = [
    write("docs/new.md", "x"),
    write("src/new.ts", "x"),
    bash("touch shell"),
    task("deeper"),
    read("src/b.ts"),
  ];
  const run = await w.run(
    async (request) => {
      if (!isSubAgent(request))
        return request.index ? "done" : [task("reader", { readOnly: true }), task("writer", { paths: ["docs/**"] })];
      if (request.results.length > 0) return request.results.map(({ isError }) => (isError ? "no" : "yes")).join();
      // Neither goes on until both have asked.
      await new Promise((go) => waiting.push(go) === 2 && waiting.map((release) => release()));
      return attempts;
    },
    { prompt: "private words" },
  );
  expect(run.results.map(({ text }) => text.split("\n")[1])).toEqual(["no,no,no,no,yes", "yes,no,no,no,no"]);
  expect([w.has("docs/new.md"), w.has("src/new.ts"), w.has("shell")]).toEqual([true, false, false]);
  const own = run.requests.filter(isSubAgent);
  expect(own.some(({ raw }) => raw.includes("private words"))).toBe(false);
  expect(own.find(({ raw }) => raw.includes("job-reader")).tools).not.toContain("write");
});

test("a sub-agent stops at its share of the budget, and what it spent counts for the run", async () => {
  const w = world({ a: "1" });
  w.config({ budget: { steps: 9 } });
  const run = await w.run((request) => (isSubAgent(request) ? read("a") : request.index ? read("a") : task("busy")));
  expect([run.code, run.requests.filter(isSubAgent).length, run.requests.length]).toEqual([4, 4, 9]);
  expect(run.results[0].text).toContain("stopped early");
});
