// Kills mwk at seeded random points. `npm run faults` does it 1,000 times.
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { verifyJournal } from "../../kernel/cli/records.ts";
import { bash, canary, edit, read, until, world, write } from "../support/world.ts";

const KILLS = Number(process.env.KILLS ?? 8);
const PER_TEST = 25;
const SEED = Number(process.env.SEED ?? 1);
const FILLER = "filler line\n".repeat(20_000);

function randomFrom(seed) {
  let state = seed;
  return () => {
    state = (state * 48_271 + 11) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** The processes whose arguments or environment name `mark`. */
function processesOf(mark) {
  const holds = (pid, file) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, "latin1").includes(mark);
    } catch {
      return false;
    }
  };
  return readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && (holds(pid, "cmdline") || holds(pid, "environ")));
}

/** Kills a run a few milliseconds after one of the model's answers. Returns the results that the model had seen. */
async function killDuringTurn(w, random, round) {
  const mark = canary();
  const [before] = /^version \S+/.exec(w.text("big.txt"));
  const steps = [
    read("big.txt"),
    edit("big.txt", before, `version ${round}`),
    write(`new/${round}.txt`, FILLER),
    bash(`sh -c 'sleep 600' ${mark} >/dev/null 2>&1 & echo ran >> ${round}.log`),
    write("../outside.txt", `needs approval ${round}`),
    bash(`git add ${round}.log && git commit -qm ${round}`),
    "done",
  ];
  const [at, delay] = [Math.floor(random() * steps.length), random() ** 3 * 150];
  const run = await w.begin(
    ({ index }) => {
      if (index === at) setTimeout(() => run.child.kill("SIGKILL"), delay);
      return steps[index];
    },
    { prompt: `round ${round}` },
  );
  await run.done;
  await until(() => processesOf(mark).length + processesOf(w.root).length === 0, "every process to end");
  expect([`${before}\n${FILLER}`, `version ${round}\n${FILLER}`].includes(w.text("big.txt")), "big.txt is whole").toBe(
    true,
  );
  if (w.has(`new/${round}.txt`)) expect(w.text(`new/${round}.txt`) === FILLER, "the new file is whole").toBe(true);
  return run.model.results;
}

const batches = (kills) =>
  Array.from({ length: Math.ceil(kills / PER_TEST) }, (_, n) => [n + 1, Math.min(PER_TEST, kills - n * PER_TEST)]);

test.concurrent.for(batches((KILLS * 3) / 4))(
  "SIGKILL tears no file, loses no finished step, leaves no process, and the journal verifies (batch %i, %i kills)",
  { timeout: 600_000 },
  async ([batch, kills], { onTestFinished }) => {
    const w = world({ "big.txt": `version start\n${FILLER}` }, { onTestFinished });
    const random = randomFrom(SEED * 100_003 + batch * 7919);
    for (let round = 0; round < kills; round++) {
      const finished = await killDuringTurn(w, random, round);
      const resumed = await w.run([write(`new/${1000 + round}.txt`, "")], { args: ["--continue"] });
      expect(resumed.code, resumed.output).toBe(0);
      expect(resumed.sent).toContain(`round ${round}`);
      expect(resumed.results.slice(0, finished.length)).toEqual(finished);
      if (w.has(`${round}.log`)) expect(["", "ran\n"]).toContain(w.text(`${round}.log`));
      expect(verifyJournal(w.home).problems).toEqual([]);
      expect(
        w
          .sh("git ls-files --others")
          .split("\n")
          .filter((name) => name && !/^(new\/\d+\.txt|\d+\.log)$/.test(name)),
      ).toEqual([]);
    }
    w.sh("git fsck --no-dangling");
    expect(Array.isArray(await w.approvals())).toBe(true);
  },
);

test.concurrent.for(batches(KILLS / 4))(
  "a flow killed at any point resumes, and repeats no finished node (batch %i, %i kills)",
  { timeout: 600_000 },
  async ([batch, kills], { onTestFinished }) => {
    const names = ["a", "b", "c", "d"];
    const node = (name, index) => [
      name,
      { use: "code", run: `echo ${name} >> ran.log`, project: "write", format: "text", needs: names.slice(0, index) },
    ];
    const flow = { name: "steps", nodes: Object.fromEntries(names.map(node)) };
    const w = world({ "flow.yaml": JSON.stringify(flow) }, { onTestFinished });
    const random = randomFrom(SEED * 100_019 + batch * 7907);
    await w.consenting(["flow", "plan", "flow.yaml"]);
    for (let round = 0; round < kills; round++) {
      w.put("ran.log", "");
      const [after, delay] = [Math.floor(random() * names.length), random() ** 2 * 60];
      const { child, done, output } = w.start(["flow", "run", "flow.yaml"]);
      const [, id] = await until(() => w.text("ran.log").length >= 2 * after && /run (\S+)/.exec(output()));
      setTimeout(() => child.kill("SIGKILL"), delay);
      await done;
      await until(() => processesOf(w.root).length === 0, "every process to end");
      const resumed = await w.mwk(["flow", "run", "flow.yaml", "--resume", id]);
      expect(resumed.code, resumed.output).toBe(0);
      // Only the node that was cut short may have run twice.
      expect(w.text("ran.log").replaceAll("\n", "")).toMatch(/^(a?abcd|abbcd|abccd|abcdd)$/);
      expect(verifyJournal(w.home).problems).toEqual([]);
    }
  },
);

test("a temporary file that a kill left behind is removed by the next turn that changes something", async () => {
  const w = world({ a: "1" });
  const { child, done } = await w.begin([bash("touch .mwk-abc123.tmp; sleep 60")]);
  await until(() => w.has(".mwk-abc123.tmp"));
  child.kill("SIGKILL");
  await done;
  await w.run([write("b", "2")]);
  expect(w.sh("ls -A")).toBe(".git\na\nb\n");
});
