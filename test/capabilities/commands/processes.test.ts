import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openPty } from "../../support/pty.ts";
import { bash, call, canary, MODEL, MWK, until, world } from "../../support/world.ts";
import { hidden, pidsWith, uniqueSleep } from "./support.ts";

/** A pipeline whose grandchildren ignore SIGTERM, one of them a daemon with no environment. */
const stubborn = (sleep) =>
  `echo partial; (env -i setsid sh -c 'trap "" TERM; sleep ${sleep}' &); sh -c 'trap "" TERM; sleep ${sleep} & wait' | cat`;

test("a command behaves as in a shell of its own", async () => {
  const w = world({ "sub/file": "" });
  const { results } = await w.run(
    [
      bash("pwd; echo out > /dev/stdout; echo err > /dev/stderr; cd /; export LEFT=over; exit 3"),
      bash('pwd; echo "[$LEFT]"; exec > >(rev); echo tfird'),
      bash("trap 'kill 0' EXIT; sleep 600 & echo grouped"),
      bash("if then"),
      bash(`wc -c <<'END'\n${"é".repeat(100_000)}\nEND`),
      bash("  "),
    ],
    { cwd: w.path("sub") },
  );
  expect(results[0]).toMatchObject({ isError: true, text: expect.stringMatching(/app\/sub\nout\nerr.*Exit code 3/s) });
  expect(results[1].text).toMatch(/app\/sub\n\[\]/);
  expect(results[2].text).toContain("grouped");
  expect(results[3].text).toMatch(/syntax error.*Exit code 2/s);
  expect(results[4].text).toContain("200001");
  expect(results[5].text).toContain("must not be empty");
});

test("a command returns with its exit code although its children live on", async () => {
  const w = world();
  const sleep = uniqueSleep();
  const { results } = await w.run([
    bash(`sleep ${sleep} & exit 4`),
    bash("while :; do echo noise; sleep 0.001; done & exit 5"),
    bash(`setsid sleep ${sleep} & exit 6`),
    bash("echo alone"),
    call("job"),
    call("job", { id: 3, stop: true }),
    () => {
      expect(pidsWith(sleep)).toHaveLength(1);
    },
  ]);
  expect(results.slice(0, 3).map(({ text }) => /Exit code (\d)/.exec(text)[1])).toEqual(["4", "5", "6"]);
  expect(results[3].text).not.toContain("noise");
  expect(results[4].text).toMatch(/1: sleep.*2: while.*3: setsid/s);
  expect(pidsWith(sleep)).toEqual([]);
});

test("a timeout kills the whole tree, spares other jobs and returns the output so far", async () => {
  const w = world();
  const [sleep, other] = [uniqueSleep(), uniqueSleep()];
  const { results } = await w
    .run([
      bash(`sleep ${other} &`),
      bash(stubborn(sleep), { timeout: 1 }),
      () => `${pidsWith(sleep).length} and ${pidsWith(other).length}`,
    ])
    .then((run) => {
      expect(run.stdout).toBe("0 and 1\n");
      return run;
    });
  expect(results[1]).toMatchObject({ isError: true, text: expect.stringMatching(/partial.*Timed out/s) });
});

test("an interrupt kills the whole tree, and the output so far is kept", async () => {
  const w = world();
  const sleep = uniqueSleep();
  const { child, done } = await w.begin([bash(stubborn(sleep))]);
  await until(() => pidsWith(sleep).length === 2);
  child.kill("SIGINT");
  expect((await done).code).toBe(130);
  expect(pidsWith(sleep)).toEqual([]);
  const resumed = await w.run([], { args: ["--continue"] });
  expect(resumed.results[0].text).toContain("partial");
});

test("no process outlives mwk after SIGKILL", async () => {
  const w = world();
  const sleep = uniqueSleep();
  const { child } = await w.begin([bash(`setsid sleep ${sleep} &`), bash(stubborn(sleep))]);
  await until(() => pidsWith(sleep).length === 3);
  child.kill("SIGKILL");
  expect(await until(() => pidsWith(sleep).length === 0)).toBe(true);
});

test("a background job can be read, waited for and stopped", async () => {
  const w = world();
  const { results } = await w.run([
    bash("echo first; until [ -e go ]; do sleep 0.01; done; echo second; exit 7", { background: true }),
    bash("touch go"),
    call("job", { id: 1, wait: 20 }),
    bash("sleep 600", { background: true }),
    call("job", { id: 3, stop: true }),
    call("job", { id: 99 }),
  ]);
  expect(results[0].text).toContain("Running as job 1");
  expect(results[2].text).toMatch(/second.*Exit code 7/s);
  expect((results[0].text + results[2].text).match(/first/g)).toHaveLength(1);
  expect(results[4].text).toContain("Stopped");
  expect(results[5]).toMatchObject({ isError: true, text: expect.stringContaining("no job") });
});

test("a command cannot take over or break what runs the next one", async () => {
  const w = world();
  const { results } = await w.run([
    hidden(w, "kill -STOP 1; kill -KILL 1; exec 3</proc/1/mem && echo traced"),
    hidden(w, "kill -KILL -1"),
    bash("echo one"),
    hidden(w, `cd /mwk/pipes; for pipe in *.in *.out; do ln -sf ${w.root}/victim $pipe; done`),
    bash("echo two"),
  ]);
  expect(results[0].text).toContain("Permission denied");
  expect(results[2].text).toContain("one");
  expect(results[4].text).toContain("two");
  expect(w.has("../victim")).toBe(false);
});

test("under a terminal, a command that wants input or the terminal ends at once", async () => {
  const w = world();
  const model = await w.model([
    bash("cat"),
    bash("git commit --allow-empty"),
    bash("read -r line < /dev/tty"),
    "All three ended.",
    "Still listening.",
  ]);
  const pty = openPty([process.execPath, MWK, "go", "--model", MODEL], { cwd: w.cwd, env: { ...w.env, ...model.env } });
  onTestFinished(() => void pty.child.kill("SIGKILL"));
  await pty.see("All three ended.");
  expect(model.results.map(({ isError }) => isError)).toEqual([false, true, true]);
  pty.child.stdin.write("typed-afterwards");
  await pty.see("typed-afterwards");
});

test("huge output gives the model its head, tail and size, and the rest on demand", async () => {
  const w = world();
  let spilled = 0;
  const { results } = await w.run([
    bash("seq 100000"),
    ({ results: [{ text }] }) => call("job", { id: 1, offset: Number(/offset: (\d+)/.exec(text)[1]) }),
    bash("head -c 30000000 /dev/zero | tr '\\0' x"),
    bash("yes", { timeout: 0.5 }),
    () => {
      const files = readdirSync(w.home, { recursive: true }).filter((name) => /output-\d+$/.test(name));
      spilled = Math.max(...files.map((name) => statSync(join(w.home, name)).size));
    },
  ]);
  expect(results[0].text).toMatch(/\n1\n2\n.*\n100000\n.*564895 bytes are omitted/s);
  expect(results[1].text).toContain("\n1823\n1824\n");
  expect(results[2].text).toContain("29976000 bytes");
  for (const { text } of results) expect(text.length).toBeLessThan(25_000);
  expect(spilled).toBe(16 << 20);
});

test("output is redacted across chunks and cut only between characters", async () => {
  const w = world();
  const secret = canary();
  w.put(".env", `TOKEN=${secret}\n`);
  w.put("copy.txt", secret);
  const run = await w.run([
    bash("head -c 9 copy.txt; sleep 0.05; tail -c +10 copy.txt; printf ' \\xf0\\x9f'; sleep 0.05; printf '\\x98\\x80'"),
    bash("printf %7990s; cat copy.txt; printf %90000s"),
    ...[1, 2, 3].map((shift) => bash(`printf %${shift}s; printf '😀%.0s' {1..20000}; printf %${shift}s`)),
  ]);
  expect(run.results[0].text).toMatch(/\[redacted:TOKEN\] 😀/);
  expect(run.sent).not.toContain(secret.slice(0, 9));
  expect(run.sent).not.toContain("\ufffd");
  expect(run.results[4].text).toContain("omitted");
});

test.each([
  ["files_changed", 3, "mkdir new; touch new/{1..5}"],
  ["bytes_written", 1000, "head -c 5000 /dev/zero > big"],
  ["bytes_written", 1000, "while :; do echo line >> endless; done"],
])("what a command writes counts against %s %i: %s", async (kind, limit, command) => {
  const w = world();
  w.config({ budget: { [kind]: limit } });
  const run = await w.run([bash("echo small > one"), bash(command), bash("touch after")]);
  expect(run.code).toBe(4);
  expect([w.has("one"), w.has("after")]).toEqual([true, false]);
});
