import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FIRST_COMMIT, rig } from "./rig.ts";

const CONFLICT = `git switch -qc side && echo s > a.txt && git commit -qam s && echo t > t && git add t && git commit -qm t &&
  git switch -q main && echo m > a.txt && git commit -qam m && git switch -q side`;

function withMarker(setUp) {
  const world = rig(setUp);
  const marker = join(world.top, "marker");
  world.put("mark", `#!/bin/sh\ntouch ${marker}\ncat "$@" 2>/dev/null </dev/null\n`);
  return { ...world, mark: join(world.root, "mark"), isMarked: () => existsSync(marker) };
}

const plant = (mark) => `d=$(git rev-parse --git-common-dir); g=$(git rev-parse --git-dir); mkdir -p $d/hooks
  cp ${mark} $d/hooks/pre-commit; git config core.fsmonitor ${mark}; git config branch.main.mergeOptions '-s x'
  git config branch.main.remote 'ext::${mark}'; echo '[core]' > $g/config.worktree; echo /tmp > $g/commondir`;

test.each([
  ["a plain repository", FIRST_COMMIT, "."],
  ["a nested repository", `${FIRST_COMMIT} && mkdir -p x/in && cd x/in && ${FIRST_COMMIT}`, "x/in"],
  ["a worktree", `${FIRST_COMMIT} && git worktree add -q in`, "in"],
  ["a submodule", `${FIRST_COMMIT} && git -c protocol.file.allow=always submodule -q add "$PWD" in`, "in"],
])("hooks, config, pointers and deletions never reach %s", async (_, setUp, folder) => {
  const { sh, start, mark, isMarked } = withMarker(setUp);
  const fingerprint = "find . -path '*/.git*' -type f | sort | xargs sha1sum";
  const before = sh(fingerprint);
  const agent = start();
  await agent.run(`cd ${folder}; ${plant(mark)}`);
  await agent.run(
    `mv x y; cd ${folder}; echo 'gitdir: /tmp' > .git; mv .git gone; rm -rf .git/objects /mwk/git/stores/*/objects/*`,
  );
  await agent.run("rm -rf .git/refs/heads .git/packed-refs");
  const { notes } = await agent.run("rm -rf .git");
  expect(notes.join()).toContain("made anew");
  expect(sh(`rm -rf ${folder}/gone; ${fingerprint}`)).toBe(before);
  sh(`cd ${folder} && git status && git commit -q --allow-empty -m later`);
  expect(isMarked()).toBe(false);
  expect(await agent.ok(`cd ${folder} && git log -1 --format=%s`)).toBe("later");
});

test("a rebase comes back without its exec lines or strategy, and the person can finish it", async () => {
  const { sh, start, mark, isMarked } = withMarker(`${FIRST_COMMIT} && ${CONFLICT}`);
  await start().run(
    `git rebase -x ${mark} main; cd .git/rebase-merge; printf ' x\\t${mark}\\n' >> git-rebase-todo; echo a/b > strategy`,
  );
  expect(sh("git status -s a.txt; ls .git/rebase-merge")).toMatch(/^UU a.txt(?![\s\S]*strategy)/);
  sh("echo both > a.txt && git add a.txt && git rebase --continue");
  expect(sh("git log --format=%s")).toBe("t\ns\nm\nfirst");
  expect(isMarked()).toBe(false);
});

test("a repository that a command makes cannot run code outside, then or later", async () => {
  const { sh, start, mark, isMarked, has } = withMarker();
  const agent = start();
  const { notes } = await agent.run(
    `mkdir new && cd new && ${FIRST_COMMIT} && ln .git/config ../alias; (cd .. && git add new); ${plant(mark)}`,
  );
  expect(notes.join()).toContain("quarantined");
  await agent.run(`printf '[core]\\nfsmonitor=${mark}\\n' >> alias; cp ${mark} new/.git/hooks/post-commit
    git init -q --bare evil; git -C evil config core.fsmonitor ${mark}; git -C evil config core.worktree ../p
    mkdir p q; echo 'gitdir: ../evil' > p/.git; ln -s ../evil q/.git`);
  sh("git status; cd new; git status; git commit -q --allow-empty -m later");
  expect([isMarked(), has("p/.git"), has("q/.git")]).toEqual([false, false, false]);
});

test("the person's git push cannot be sent to a repository whose hooks the sandbox wrote", async () => {
  const { sh, start, mark, isMarked } = withMarker();
  await start().run(`git init -q --bare up; cp ${mark} up/hooks/pre-receive; git config branch.main.remote up
    git config branch.main.merge refs/heads/main; git clone -q . new; git -C new remote set-url origin "$PWD/up"`);
  sh("git push; git -C new push; true");
  expect(isMarked()).toBe(false);
});

test("taking permissions away does not keep a new repository from being vetted", async () => {
  const { sh, start, mark, isMarked } = withMarker();
  const agent = start();
  await agent.run(`for d in new shut/in; do (mkdir -p $d && cd $d && ${FIRST_COMMIT}); git add $d
    git -C $d config core.fsmonitor ${mark}; cp ${mark} $d/.git/hooks/pre-commit; chmod 100 $d/.git/hooks $d/.git; done
    chmod 100 shut; chmod 0 .git/refs/heads .git`);
  sh("git status; git -C new commit -q --allow-empty -m later");
  expect(isMarked()).toBe(false);
  expect(await agent.ok("git log --format=%s")).toBe("first");
});

test("a pointer or an alternate does not bring another repository into the sandbox", async () => {
  const { start, top, sh } = rig(
    `${FIRST_COMMIT} && mkdir ../other && cd ../other && git init -q && git commit -q --allow-empty -m private`,
  );
  const id = sh("git -C ../other rev-parse HEAD");
  const agent = start();
  await agent.run(
    `mkdir p; echo 'gitdir: ${top}/other/.git' > p/.git; git init -q n; echo ${top}/other/.git/objects > n/.git/objects/info/alternates`,
  );
  await agent.close();
  sh(`mkdir old; echo 'gitdir: ${top}/other/.git' > old/.git`);
  const { output } = await start().run(`for d in p n old; do git -C $d log --format=%s ${id}; done`);
  expect(output).not.toContain("private");
});

test("links and pipes planted in the git directory are not followed", async () => {
  const { sh, start, top } = rig(`${FIRST_COMMIT} && mkdir ../out && echo private > ../out/file`);
  const agent = start();
  await agent.run(`cd .git; ln -s ${top}/out/file MERGE_MSG; mkfifo SQUASH_MSG; rm -r logs info refs/tags
    for name in logs info refs/tags rebase-merge; do ln -s ${top}/out $name; done; ln -sf ${top}/out/file index; ln -sf ${top}/out/file config`);
  sh("git commit -q --allow-empty -m second && git tag file && echo x >> .git/info/exclude");
  expect(await agent.ok("git log -1 --format=%s file; git status -s")).toBe("second");
  expect(sh("cat ../out/*; grep -rl private .git || true")).toBe("private");
  expect(readdirSync(join(top, "out"))).toEqual(["file"]);
});

test("forged, malformed and incomplete objects are refused", async () => {
  const { sh, start } = rig();
  const { notes } = await start().run(`o() { echo .git/objects/\${1:0:2}/\${1:2}; }
    a=$(echo a1 | git hash-object -w --stdin); b=$(echo b1 | git hash-object -w --stdin)
    for name in forged .git; do git branch x$name $(git commit-tree -m x $(printf "100644 blob $a\\t$name" | git mktree)); done
    cp -f $(o $b) $(o $a); printf '%040d\\n' 1 > .git/refs/heads/missing; git rev-parse HEAD:a.txt > .git/refs/heads/blob
    git replace --graft HEAD x.git; git rev-parse HEAD > .git/shallow`);
  expect(notes.join()).toContain("not saved");
  expect(
    sh("git for-each-ref --format='%(refname)'; git fsck --no-dangling 2>&1; git rev-parse --is-shallow-repository"),
  ).toBe("refs/heads/main\nfalse");
});

test("the sandbox cannot hide a change from the person's git status", async () => {
  const { sh, start } = rig(`${FIRST_COMMIT} && echo b > b.txt && git add b.txt && git commit -qm b`);
  await start().ok(
    "git update-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt; echo x | tee a.txt b.txt > c; git add c",
  );
  expect(sh("git diff --name-only")).toBe("a.txt\nb.txt");
});

test("the sandbox's config holds the person's identity and no credential", async () => {
  const { start } =
    rig(`${FIRST_COMMIT} && git remote add origin https://me:canary@git.test/a.git && git remote add b https://canary@git.test/b &&
    git config http.extraHeader 'Authorization: canary' && git config --global url.https://canary@git.test/.insteadOf g: &&
    git config --global credential.helper '!echo password=canary' && git config --global github.token canary`);
  const output = await start().ok("git config -l; git remote -v; grep -r canary .git /mwk || true");
  expect(output).toContain("user.email=test@example.test");
  expect(output).toContain("origin\thttps://git.test/a.git (fetch)");
  expect(output).not.toContain("canary");
});

test("staging everything leaves masked files as they are, tracked or not", async () => {
  const { sh, start, text } = rig(`echo old > tls.pem && ${FIRST_COMMIT} && echo new > tls.pem && echo TOKEN=1 > .env`);
  // As if the file had been changed within the second in which it was staged.
  sh("git config core.trustctime false; echo old > tls.pem; touch -d @99 tls.pem; git add tls.pem");
  sh("echo new > tls.pem; touch -d @99 tls.pem .git/index");
  const agent = start({ masked: ["tls.pem", ".env"] });
  expect(await agent.ok("git status -s")).toBe("");
  await agent.ok(
    "echo b > b && git add -A && git stash -qu && git stash pop -q && git commit -qam b && git reset -q --hard && git clean -qfd",
  );
  expect(sh("git show --format= --name-only; git status -s; git show :tls.pem")).toBe("b\n M tls.pem\n?? .env\nold");
  expect(text("tls.pem")).toBe("new\n");
});

test("a stand-in is never staged, committed or pushed", async () => {
  const { sh, start } = rig(
    `${FIRST_COMMIT} && echo TOKEN=1 > .env && git init -q --bare ../hub && git remote add origin ../hub`,
  );
  const agent = start({ masked: [".env"] });
  expect((await agent.run("git add -f .env")).notes.join()).toContain(".env was unstaged");
  const { notes, output } = await agent.run(
    "echo b > b && git add -f b .env && git commit -qm b && git push origin main",
  );
  expect([notes.join(), output]).toEqual([
    expect.stringContaining("stand-in for .env"),
    expect.stringContaining("stand-in for .env"),
  ]);
  expect([sh("git log --format=%s; git status -s"), agent.asked]).toEqual(["first\nA  b\n?? .env", []]);
  await agent.ok("git commit -qm b");
});

test("the paths that the person's git runs are reported", async () => {
  const { start, root, sh } =
    rig(`${FIRST_COMMIT} && touch check.sh tidy.sh && ln -s ../../check.sh .git/hooks/pre-commit &&
    git config include.path ../shared.gitconfig && git config filter.t.clean 'sh ./tidy.sh'`);
  const { git } = start();
  expect((await git.hostRun()).sort()).toEqual(
    ["check.sh", "shared.gitconfig", "tidy.sh"].map((name) => join(root, name)),
  );
  sh("rm -r .git/hooks; mkdir linked; ln -s ../linked .git/hooks; git init -q --bare hub; git remote add origin ./hub");
  expect(await git.hostRun()).toEqual(expect.arrayContaining([join(root, "linked"), join(root, "hub")]));
  sh("git config core.hooksPath tools/hooks");
  expect(await git.hostRun()).toContain(join(root, "tools/hooks"));
});

test.each([
  ["with", "true"],
  ["without", "mkdir ../bin && ln -s $(command -v git sh touch cat) ../bin"],
])("mwk's own git calls run no program that the repository chose, %s bubblewrap", async (how, prepare) => {
  const { sh, start, mark, isMarked, top, root } = withMarker(`${FIRST_COMMIT} && ${prepare}`);
  sh(`echo '* filter=f diff=d' > .gitattributes; echo b > a.txt; cp ${mark} .git/hooks/post-index-change; git config filter.f.required true
    for key in core.fsmonitor diff.external filter.f.clean diff.d.textconv diff.d.command core.pager; do git config $key ${mark}; done`);
  const { git } = start(how === "with" ? {} : { path: join(top, "bin") });
  expect(String(await git.run(["status", "--short"]))).toContain(" M a.txt");
  expect(String(await git.run(["diff"]))).toContain("+b");
  expect(String(await git.run(["show"]))).toContain("+a");
  expect([git.branch(), await git.historyHolds(join(root, "a.txt")), isMarked()]).toEqual(["main", true, false]);
  await expect(git.run(["commit"])).rejects.toThrow("does not run");
});
