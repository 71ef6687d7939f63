import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FIRST_COMMIT, rig } from "./rig.ts";

test("a file counts as committed by its own hash, whatever the index says", async () => {
  const { start, root } = rig(`for n in same crlf old hidden; do echo $n > $n.pem; done; ${FIRST_COMMIT} &&
    echo newer > old.pem && git commit -qam newer && git gc -q && echo old > old.pem && printf 'crlf\\r\\n' > crlf.pem &&
    git update-index --assume-unchanged hidden.pem && echo secret > hidden.pem && echo s > staged.pem && git add staged.pem`);
  const files = ["same", "crlf", "old", "hidden", "staged"].map((name) => join(root, `${name}.pem`));
  const found = await start().git.committed(files.map((path) => ({ path, bytes: readFileSync(path) })));
  expect([...found]).toEqual(files.slice(0, 3));
});

test("history holds a path that was deleted since", async () => {
  const { start, root } = rig(
    `mkdir d && echo > d/f.csv && ${FIRST_COMMIT} && git rm -qr d && git commit -qm gone && touch new`,
  );
  const { git } = start();
  const holds = await Promise.all(["d", "d/f.csv", "*.csv", "new"].map((name) => git.historyHolds(join(root, name))));
  expect(holds).toEqual([true, true, true, false]);
});

test("values of secret files that only history holds are redacted", async () => {
  const { start } = rig(
    `echo DB_PASSWORD=k3Jq9xLm2Vb7 > .env.production && ${FIRST_COMMIT} && git rm -q .env.production && git commit -qm gone`,
  );
  const agent = start();
  const output = await agent.ok("git show HEAD~:.env.production");
  expect(agent.host.redactor.text(output)).toBe("DB_PASSWORD=[redacted:DB_PASSWORD]");
});

test("a script that runs git shows no secret of the history either", async () => {
  const { start } = rig(
    `echo DB_PASSWORD=k3Jq9xLm2Vb7 > .env && echo 'git log -p' > past.sh && ${FIRST_COMMIT} && git rm -q .env && git commit -qm gone`,
  );
  const agent = start();
  const output = await agent.ok("sh past.sh");
  expect(agent.host.redactor.text(output)).toContain("+DB_PASSWORD=[redacted:DB_PASSWORD]");
});

test("branches, HEAD and the index go back, except what the person has moved since", async () => {
  const { start, sh } = rig(`${FIRST_COMMIT} && git branch theirs`);
  const { git } = start();
  const before = git.state();
  sh("git switch -qc work && echo b > b && git add b && git commit -qm b && git branch -f theirs");
  const after = git.state();
  sh("git branch -f theirs $(git commit-tree -m later HEAD^{tree}) && touch a.txt && git status");
  expect(await git.restore(before, after)).toEqual(["refs/heads/theirs was left as it is: it has changed since."]);
  expect(sh("git branch --format='%(refname:short) %(subject)'; git status -sb")).toBe(
    "main first\ntheirs later\n## main\n?? b",
  );
});
