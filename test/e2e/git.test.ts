import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, canary, until, world, write } from "../support/world.ts";

const background = (command) => bash(command, { background: true });

function putProgram(w, name, script) {
  w.put(name, `#!/bin/sh\n${script}\n`);
  chmodSync(w.path(name), 0o755);
}

test("a day of git takes one prompt, and loses nothing of the agent's or the person's", async () => {
  const w = world({ "a.txt": "start\n", ".gitignore": ".env\n", ".husky/pre-commit": "echo hook-ran-$((6*7))\n" });
  w.put(".env", `TOKEN=${canary()}\n`);
  w.put(".husky/_/.gitignore", "*");
  putProgram(w, ".husky/_/pre-commit", "sh .husky/pre-commit");
  putProgram(w, ".husky/_/pre-push", `touch ${w.root}/pushed-from-outside 2>/dev/null; true`);
  w.sh("git init -q --bare ../hub && git remote add origin ../hub && git push -qu origin main");
  w.sh("git config core.hooksPath .husky/_");
  const push = bash("git push -u origin feature");
  const day = await w.run([
    bash("git switch -c feature && echo agent > a.txt && git commit -am agent"),
    bash("echo draft > draft.txt && git stash -u"),
    () => {
      w.sh("git switch -q main && echo person > a.txt && git commit -qam person && git switch -q feature");
      return bash("git rebase main");
    },
    () => {
      expect(w.sh("git status")).toContain("both modified:   a.txt");
      return bash("printf 'person\\nagent\\n' > a.txt");
    },
    bash("git add a.txt && git rebase --continue && git stash pop && git add -A && git commit -m draft"),
    push,
  ]);
  expect(day.results[0].text).toContain("hook-ran-42");
  expect(w.sh("git log --format=%s; git status -s; git stash list")).toBe("draft\nagent\nperson\nstart\n");
  expect(w.sh("git show HEAD:a.txt")).toBe("person\nagent\n");
  expect(w.sh("git -C ../hub branch")).toBe("* main\n");

  const commit = w.sh("git rev-parse HEAD").trim();
  const asked = await w.approvals();
  expect(asked.map(({ facts }) => facts.effect)).toMatchObject([{ remote: "origin", updates: [{ commit }] }]);
  await w.mwk(["approve", asked[0].hash]);
  await w.run([push]);
  expect(w.sh("git -C ../hub rev-parse feature; git rev-parse @{u}")).toBe(`${commit}\n${commit}\n`);
  expect(existsSync(join(w.root, "pushed-from-outside"))).toBe(false);
});

test("a hooks folder and an included config file in the work tree cannot be changed or made by a command", async () => {
  const w = world({ "tools/hooks/commit-msg": "#!/bin/sh\n" });
  w.sh("git config core.hooksPath tools/hooks && git config include.path ../local.gitconfig");
  putProgram(w, "mark", `touch ${w.root}/marker`);
  await w.run([
    bash("cp mark tools/hooks/pre-commit; mv tools old; mkdir -p tools/hooks; cp mark tools/hooks/pre-commit"),
    bash(`printf '[core]\\nfsmonitor = ${w.path("mark")}\\n' > local.gitconfig`),
    write("tools/hooks/post-commit", w.text("mark")),
  ]);
  w.sh("git status && git commit -q --allow-empty -m later");
  expect([existsSync(join(w.root, "marker")), w.has("tools/hooks/post-commit")]).toEqual([false, false]);
});

test("a background job's commit arrives while it runs, and its hook does not", async () => {
  const w = world();
  const job =
    "until [ -e go ]; do sleep 0.02; done; git commit -q --allow-empty -m job; cd .g*t; touch hooks/pre-commit; sleep 60";
  await w.run([
    background(job),
    async () => {
      w.put("go", "");
      await until(() => w.sh("git log -1 --format=%s") === "job\n");
    },
  ]);
  expect([w.sh("git log -1 --format=%s"), w.has(".git/hooks/pre-commit")]).toEqual(["job\n", false]);
});

test("after SIGKILL the repository is as it was, and the next run imports the commit and vets what was made", async () => {
  const w = world();
  putProgram(w, "mark", `touch ${w.root}/marker`);
  const plant = `git config core.fsmonitor ${w.path("mark")}; cp ${w.path("mark")} $(git rev-parse --git-path hooks)/pre-commit`;
  w.put(
    "work.sh",
    `git commit -q --allow-empty -m unsaved; ${plant}; git init -q new; cd new; ${plant}; touch ../ready; sleep 60`,
  );
  const { child, done } = await w.begin([bash("sh work.sh")]);
  await until(() => w.has("ready"));
  child.kill("SIGKILL");
  await done;
  expect(w.sh("git log --format=%s")).toBe("start\n");
  await w.run([bash("true")]);
  w.sh("git commit -q --allow-empty -m later && cd new && git commit -q --allow-empty -m later");
  expect(w.sh("git log --format=%s")).toBe("later\nunsaved\nstart\n");
  expect(existsSync(join(w.root, "marker"))).toBe(false);
});

test("staging everything never stages a mask, and secrets in history are not shown", async () => {
  const [committed, edited, gone] = [canary(), canary(), canary()];
  const pem = (body) => `-----BEGIN PRIVATE KEY-----\n${body}\n-----END PRIVATE KEY-----\n`;
  const w = world({ "same.pem": pem(committed), "tls.pem": pem(committed), ".env.production": `TOKEN=${gone}\n` });
  w.sh("git rm -q .env.production && git commit -qm gone");
  w.put("tls.pem", pem(edited));
  w.put(".env", `TOKEN=${edited}\n`);
  const run = await w.run([bash("echo 1 > new.txt && git add -A && git commit -qm all"), bash("git log -p")]);
  expect(w.sh("git show --format= --name-only; git status -s")).toBe("new.txt\n M tls.pem\n?? .env\n");
  expect(run.results[1].text).toContain("TOKEN=[redacted:");
  for (const secret of [committed, edited, gone]) w.expectNoLeak(run, secret);
});

test("from a linked worktree, staging everything leaves a forbidden folder's files in place", async () => {
  const w = world({ "a.txt": "a\n", "private/b.txt": "b\n" });
  w.sh("git worktree add -q ../side");
  const cwd = join(w.root, "side");
  await w.mwk(["forbid", "path", "private"], { cwd });
  const { results } = await w.run([bash("ls -A p*e; echo c > a.txt; git add -A; git commit -qm c; git status -s")], {
    cwd,
  });
  expect(results[0].text).not.toContain("b.txt");
  expect(w.sh("git show --format=%s --name-status side; git -C ../side status -s")).toBe("c\n\nM\ta.txt\n");
});

test("a job that outlives git init cannot leave a hook in the new repository", async () => {
  const w = world({}, { git: false });
  w.put("job.sh", "until [ -e go ]; do sleep 0.02; done; echo true > .git/hooks/pre-commit; touch planted");
  await w.run([
    bash("git init -q; sh job.sh >/dev/null 2>&1 &"),
    async () => {
      w.put("go", "");
      await until(() => w.has("planted"));
    },
  ]);
  expect([w.has(".git/hooks/pre-commit"), w.has(".git/quarantined")]).toEqual([false, true]);
});

test("git init in a project without a repository works", async () => {
  const w = world({ "a.txt": "a\n", ".env": `TOKEN=${canary()}\n` }, { git: false });
  await w.run([
    bash("git init -q && git add -A && git commit -qm first"),
    bash("git commit -q --allow-empty -m second"),
  ]);
  expect(w.sh("git log --format=%s --name-only; git status -s")).toBe("second\nfirst\n\na.txt\n?? .env\n");
});
