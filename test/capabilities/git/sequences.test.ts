import fc from "fast-check";
import { expect, test } from "vitest";
import { FIRST_COMMIT, rig } from "./rig.ts";

const file = fc.constantFrom("a.txt", "b.txt", "d/c.txt");
const branch = fc.constantFrom("main", "x", "x/y", "side");
const withBranch = (...commands) => fc.tuple(fc.constantFrom(...commands), branch).map((words) => words.join(" "));
const edit = fc.tuple(file, fc.nat(9)).map(([name, n]) => `mkdir -p d; echo ${n} >> ${name}`);

const command = fc.oneof(
  edit,
  edit.map((change) => `${change}; git add -A`),
  edit.map((change) => `${change}; git add -A; git commit -m change`),
  edit.map((change) => `${change}; git stash -u`),
  withBranch("git switch", "git switch -c", "git switch --detach", "git branch -M", "git branch -D", "git branch -u"),
  withBranch(
    "git merge",
    "git rebase",
    "git rebase --apply",
    "git cherry-pick",
    "git reset --hard",
    "git reset",
    "git tag -fam t",
  ),
  fc.constantFrom(
    ...["git stash pop", "git stash drop", "git commit --amend -m amended", "git revert HEAD", "git switch -"],
    ...["merge", "rebase", "cherry-pick"].flatMap((verb) => [
      `git ${verb} --abort`,
      `git add -A; git ${verb} --continue`,
    ]),
    ...[
      "git pack-refs --all",
      "git repack -ad",
      "git rm -f a.txt",
      "git mv b.txt e.txt",
      "git add -N .",
      "git tag -d x",
    ],
  ),
);

const SET_UP = `${FIRST_COMMIT} && git switch -qc side && echo s >> a.txt && git commit -qam s && git switch -q main &&
  echo m >> a.txt && git commit -qam m`;
const PICTURE = `exec 2>&1; git for-each-ref; git ls-files -s; git status; git stash list --format='%H %gs'; git config --get-regexp ^branch | sort
  git reflog --format='%H %gs'; git rev-parse -q --verify ORIG_HEAD; git fsck --no-dangling; git diff`;

test("random git commands leave the same repository, whether a sandbox or the person runs each", async () => {
  const steps = fc.array(fc.record({ command, inside: fc.constantFrom(true, true, false) }), {
    minLength: 14,
    maxLength: 14,
  });
  const property = fc.asyncProperty(steps, async (sequence) => {
    const [plain, mirrored] = [rig(SET_UP), rig(SET_UP)];
    const agent = mirrored.start();
    for (const { command, inside } of sequence) {
      const script = `{ ${command}; } >/dev/null 2>&1; echo $?`;
      expect(inside ? await agent.ok(script) : mirrored.sh(script), command).toBe(plain.sh(script));
    }
    const picture = plain.sh(PICTURE);
    expect(mirrored.sh(PICTURE)).toBe(picture);
    expect(await agent.ok(PICTURE)).toBe(picture);
    await agent.close();
  });
  const { SEED = 20260102, RUNS = 6 } = process.env;
  await fc.assert(property, { seed: Number(SEED), numRuns: Number(RUNS), endOnFailure: true });
}, 600_000);
