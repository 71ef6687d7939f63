import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FIRST_COMMIT, rig } from "./rig.ts";

const commit = (name) => `echo ${name} > ${name}.txt && git add ${name}.txt && git commit -qm ${name}`;

test("commits, branches, tags and branch settings reach the repository, and the person's reach the sandbox", async () => {
  const { sh, start, state } = rig(`${FIRST_COMMIT} && git gc -q && git remote add origin ../elsewhere`);
  const agent = start();
  await agent.ok(`git switch -qc feature/ü && ${commit("b")} && git tag -am one v1 && git branch -qu main`);
  expect(sh("git log --format='%s %an' v1; git status -sb")).toBe("b Test\nfirst Test\n## feature/ü...main [ahead 1]");
  await agent.ok("git branch -m feature && git switch -q main");
  expect(sh("git config branch.feature.merge; git branch --format='%(refname:short)'")).toBe(
    "refs/heads/main\nfeature\nmain",
  );
  sh(`${commit("c")} && git config pull.rebase true && echo x > a.txt && git stash -q && git pack-refs --all`);
  expect(await agent.ok("git log -1 --format=%s; git config pull.rebase; git stash pop -q; git status -s")).toBe(
    "c\ntrue\n M a.txt",
  );
  expect(sh("git stash list; git fsck --strict --no-dangling 2>&1")).toBe("");
  await agent.close();
  expect(readdirSync(join(state, "git"))).toEqual([]);
});

test("when both commit to one branch at once, the person's commit stands and the sandbox's gets a branch", async () => {
  const { sh, start } = rig();
  const agent = start();
  const { notes } = await agent.run(commit("theirs"), () => sh(commit("ours")));
  const branch = /mwk-main-\w+/.exec(notes.join())[0];
  expect(sh(`git log --format=%s main; git log -1 --format=%s ${branch}; git status -s`)).toBe(
    "ours\nfirst\ntheirs\nA  theirs.txt",
  );
  expect(await agent.ok("git commit -qm again && git log --format=%s")).toBe("again\nours\nfirst");
});

test("stashes made on both sides at once are both kept", async () => {
  const { sh, start } = rig();
  await start().run("echo 1 > a.txt && git stash -qm theirs", () => sh("echo 2 > a.txt && git stash -qm ours"));
  expect(sh("git stash list --format=%s")).toBe("On main: theirs\nOn main: ours");
});

test("work waits for the person's lock, and is imported once it is gone", async () => {
  const { sh, start } = rig();
  const agent = start();
  const { notes } = await agent.run("echo b > b.txt && git add b.txt", () => sh("touch .git/index.lock"));
  expect(notes.join()).toContain("holds a lock");
  await agent.close();
  sh("rm .git/index.lock");
  await start().ok("true");
  expect(sh("git status -s")).toBe("A  b.txt");
});

test("a deleted branch stays in a log that keeps its commits", async () => {
  const { sh, start } = rig(
    `${FIRST_COMMIT} && git switch -qc old && ${commit("b")} && git switch -q main && git gc -q`,
  );
  await start().ok("git branch -qD old");
  expect(
    sh("git branch --list old; rm -r .git/logs/HEAD; git gc -q --prune=now; git log -1 --format=%s MWK_KEPT"),
  ).toBe("b");
});

test("two processes in one project see each other's commits", async () => {
  const { sh, start } = rig();
  const [one, two] = [start(), start()];
  for (const [at, agent] of [one, two, one, two].entries()) await agent.ok(commit(`c${at}`));
  expect(sh("git log --format=%s; git status -s")).toBe("c3\nc2\nc1\nc0\nfirst");
});

test("git init makes a real repository, which is mirrored from then on", async () => {
  const { sh, start, text } = rig("true");
  const agent = start();
  await agent.ok(`git init -q && ${commit("a")}`);
  await agent.run(`git config core.pager less && ${commit("b")}`);
  expect(sh("git log --format=%s")).toBe("b\na");
  expect(text(".git/config")).not.toContain("pager");
});

test("a repository that a command made works outside, and a later command can remove it", async () => {
  const { has, sh, start } = rig();
  const agent = start();
  await agent.ok("git clone -q . copy");
  await agent.ok(`cd copy && ${commit("b")}`);
  expect(sh("git -C copy log --format=%s 2>&1")).toBe("b\nfirst");
  await agent.ok("rm -r copy");
  expect(has("copy")).toBe(false);
});

test("once the person sets up a repository that a command made, it is theirs", async () => {
  const { sh, start } = rig();
  const agent = start();
  await agent.ok("git clone -q . copy");
  sh("git -C copy config credential.helper store");
  expect(await agent.ok(`cd copy && ${commit("b")} && git config -l`)).not.toContain("credential");
  expect(sh("cd copy; git config credential.helper; git log -1 --format=%s")).toBe("store\nb");
});

test("a project that is a linked worktree commits, and leaves the main one alone", async () => {
  const { sh, start, top } = rig(`${FIRST_COMMIT} && git worktree add -q ../side && echo z > z && git add z`);
  const agent = start({ project: join(top, "side") });
  await agent.ok(`${commit("b")} && git worktree prune`);
  expect((await agent.run("git switch main")).output).toContain("already");
  expect(sh("git log -1 --format=%s side; git status -s; git -C ../side status -s")).toBe("b\nA  z");
});

test("a worktree added in the sandbox works outside it, and can be removed", async () => {
  const { sh, start } = rig();
  const agent = start();
  await agent.ok(`git worktree add -q trees/x && cd trees/x && ${commit("b")}`);
  expect(sh("git -C trees/x status -sb; git log -1 --format=%s x")).toBe("## x\nb");
  await agent.ok("git worktree remove trees/x");
  expect(sh("git worktree list | wc -l")).toBe("1");
});

test("submodules and nested repositories commit, and a submodule can be added", async () => {
  const add = "git -c protocol.file.allow=always submodule -q add";
  const { sh, start } = rig(`${FIRST_COMMIT} && mkdir -p deep/lib && (cd deep/lib && ${FIRST_COMMIT}) &&
    echo deep > .gitignore && ${add} "$PWD/deep/lib" sub && git add -A && git commit -qm sub`);
  const agent = start();
  await agent.ok(`(cd deep/lib && ${commit("n")}) && (cd sub && ${commit("s")}) && git commit -qam bump`);
  await agent.ok(`${add} "$PWD/deep/lib" more && git commit -qm more`);
  await agent.ok(`cd more && ${commit("m")}`);
  expect(sh("for d in deep/lib sub more; do git -C $d log -1 --format=%s; git -C $d fsck; done; git status -s")).toBe(
    "n\ns\nm\n M more",
  );
});

test.each([
  ["SHA-256 names", FIRST_COMMIT.replace("init", "init --object-format=sha256")],
  ["an index of version 4", `${FIRST_COMMIT} && git update-index --index-version 4`],
  ["a split index", `${FIRST_COMMIT} && git config core.splitIndex true && git update-index --split-index`],
  ["borrowed objects", `mkdir ../o && (cd ../o && ${FIRST_COMMIT}) && git clone -qs ../o .`],
  [
    "a shallow history",
    `mkdir ../o && (cd ../o && ${FIRST_COMMIT} && ${commit("o")}) && git clone -q --depth 1 file://$PWD/../o .`,
  ],
  [
    "a sparse checkout",
    `${FIRST_COMMIT} && mkdir d && echo > d/f && git add d && git commit -qm d && git sparse-checkout set --sparse-index e`,
  ],
  [
    "an identity from an include",
    `${FIRST_COMMIT} && mv ~/.gitconfig ~/work && git config --global includeIf.gitdir:app/.path work`,
  ],
])("a repository with %s takes a commit of many files", async (_, setUp) => {
  const { sh, start } = rig(setUp);
  await start().ok("for n in {1..120}; do echo $n > f$n; done; git add -A && git commit -qm many");
  expect(sh("git log -1 --format='%s %an' --shortstat; git status -s; git fsck --no-dangling 2>/dev/null")).toBe(
    "many Test\n\n 120 files changed, 120 insertions(+)",
  );
});

test("the person's hooks and excludes apply in the sandbox", async () => {
  const { sh, start, put } = rig(`${FIRST_COMMIT} && mkdir -p ~/.config/git && echo '*.swp' > ~/.config/git/ignore`);
  put(".git/hooks/commit-msg", '#!/bin/sh\necho "checked" > "$1"\n');
  await start().ok("touch a.swp b && git add -A && git commit -qm x");
  expect(sh("git show --format=%s --name-only")).toBe("checked\n\nb");
});

test("large files come back only under their own hash", async () => {
  const { sh, start } = rig();
  const store = "mkdir -p $d && echo $c > $d/$h";
  const name = (text) => `h=$(echo ${text} | sha256sum | cut -c-64); d=.git/lfs/objects/\${h:0:2}/\${h:2:2}`;
  await start().ok(`${name("big")}; c=big; ${store}; ${name("other")}; c=forged; ${store}`);
  expect(sh("find .git/lfs -type f -exec cat {} +")).toBe("big");
});
