import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { FIRST_COMMIT, rig } from "./rig.ts";

const WITH_HUB = `${FIRST_COMMIT} && git init -q --bare ../hub && git remote add origin ../hub && git push -qu origin main`;
const EMPTY = "git commit -q --allow-empty -m";
const SOMEONE_PUSHES = `git clone -q ../hub ../peer && cd ../peer && ${EMPTY} peer && git push -q`;

test("a push asks once, naming the remote and the commit, and its hook runs only in the sandbox", async () => {
  const { sh, start, put, top, text } = rig(`${WITH_HUB} && git config core.hooksPath hooks`);
  put("hooks/pre-push", "#!/bin/sh\n{ test -d /mwk/git && echo inside || echo outside; } >> ran\n");
  put("../hub/hooks/post-receive", "#!/bin/sh\necho open a pull request\n");
  const agent = start();
  expect(await agent.ok(`git switch -qc work && ${EMPTY} mine && git push -u origin HEAD`)).toContain(
    "open a pull request",
  );
  const commit = sh("git rev-parse HEAD");
  const updates = [{ ref: "refs/heads/work", commit, force: false, lease: null }];
  expect(agent.asked).toMatchObject([
    { facts: { remote: "origin", url: `${top}/hub`, updates }, detail: { text: expect.stringContaining("mine") } },
  ]);
  expect(sh("git -C ../hub rev-parse work; git rev-parse @{u}")).toBe(`${commit}\n${commit}`);
  expect(text("ran")).toBe("inside\n");
  await agent.ok("git push -q origin :work");
  expect([agent.asked[1].summary, sh("git -C ../hub branch")]).toEqual([
    expect.stringContaining("DELETE work"),
    "* main",
  ]);
});

test("without a yes nothing is pushed or fetched", async () => {
  const { sh, start } = rig(WITH_HUB);
  const agent = start();
  agent.agrees = false;
  for (const command of [`${EMPTY} mine && git push`, "git fetch"]) {
    expect(await agent.run(command)).toMatchObject({
      output: expect.stringContaining("said no"),
      code: expect.toSatisfy(Boolean),
    });
  }
  expect(sh("git -C ../hub log --format=%s; git log --format=%s origin/main")).toBe("first\nfirst");
});

test("a rejected push fails as usual, a lease holds, and a pull asks once", async () => {
  const { sh, start } = rig(`${WITH_HUB} && ${SOMEONE_PUSHES}`);
  const agent = start();
  expect((await agent.run(`${EMPTY} mine && git push`)).output).toContain("(fetch first)");
  expect((await agent.run("git push --force-with-lease")).output).toContain("(stale info)");
  await agent.ok("git pull -q --rebase && git push -q");
  expect(agent.asked.map(({ name }) => name)).toEqual(["git.push", "git.push", "git.fetch", "git.push"]);
  expect(sh("git -C ../hub log --format=%s; git status -sb")).toBe("mine\npeer\nfirst\n## main...origin/main");
});

test("a push over ssh uses the person's own command, and shows where a rewritten URL leads", async () => {
  const { sh, start, put, top } = rig(`${FIRST_COMMIT} && git init -q --bare ../hub && git remote add origin h:hub`);
  put("../ssh", `#!/bin/sh\nfor last; do :; done\ncd ${top} && exec sh -c "$last"\n`);
  sh(`git config --global core.sshCommand ${top}/ssh; git config --global url.git@git.test:.insteadOf h:`);
  const agent = start();
  await agent.ok("git push -q origin main");
  expect([agent.asked[0].facts.url, sh("git -C ../hub log --format=%s")]).toEqual(["git@git.test:hub", "first"]);
});

test("the kernel reaches no remote whose hooks or program the sandbox chose", async () => {
  const { start, root, top } = rig(
    `${FIRST_COMMIT} && git init -q --bare in && git init -q --bare ../hub && git remote add inner "$PWD/in"`,
  );
  const agent = start();
  for (const url of [`${root}/in`, `${top}/hub`, "ext::sh", "ssh://-oProxyCommand=true/x"]) {
    expect((await agent.run(`git push 'mwk::${url}' main`)).output).toMatch(/mwk: .* (lies in the project|is neither)/);
  }
  await agent.ok("git push -q inner main");
  expect(agent.asked).toEqual([]);
});

test.skipIf(spawnSync("ssh-keygen", ["-?"]).error)("a commit is signed outside, after a yes", async () => {
  const { sh, start } =
    rig(`${FIRST_COMMIT} && ssh-keygen -qN '' -t ed25519 -f ~/key && echo "test@example.test $(cat ~/key.pub)" > ~/signers &&
    git config gpg.format ssh && git config user.signingKey '~/key' && git config commit.gpgSign true && git config gpg.ssh.allowedSignersFile ~/signers`);
  const agent = start();
  await agent.ok(`${EMPTY} signed`);
  expect([sh("git log -1 --format=%G?"), agent.asked.map(({ summary }) => summary)]).toEqual([
    "G",
    ['Sign the git commit "signed"'],
  ]);
  expect((await agent.run("echo anything | mwk-sign -bsau key")).output).toContain("Only a commit or a tag");
});
