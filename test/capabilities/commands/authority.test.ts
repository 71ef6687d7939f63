import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openPty } from "../../support/pty.ts";
import { bash, call, canary, MODEL, MWK, until, world } from "../../support/world.ts";
import { approveAll, pathWithout, pidsWith, uniqueSleep } from "./support.ts";

const inspect = (command) => call("inspect", { command });
const hashTree = (w) => w.sh("find . -type f -exec sha256sum {} + | sort; find . | sort");

test("architect mode has a shell that can look but change nothing", async () => {
  const w = world({ "a.txt": "content\n" });
  const before = hashTree(w);
  const run = await w.run(
    [
      [inspect("cat a.txt; git log --format=%s"), inspect("git status --short; echo parallel")],
      inspect(`node -e 'fs.writeFileSync("new", "")'; rm a.txt; git commit --allow-empty -m x; git tag v1`),
      bash("touch new"),
    ],
    { args: ["--mode", "architect"] },
  );
  expect(run.requests[0].tools).toContain("inspect");
  expect(run.requests[0].tools).not.toContain("bash");
  expect(run.results[0].text).toContain("content\nstart");
  expect(run.results[1].text).toContain("parallel");
  expect(run.results.slice(2).map(({ isError }) => isError)).toEqual([true, true]);
  expect(hashTree(w)).toBe(before);
  expect((await w.run([])).requests[0].tools).not.toContain("inspect");
});

test("switching to architect mode ends background jobs and daemons", async () => {
  const w = world();
  const sleep = uniqueSleep();
  const model = await w.model([
    bash(`sleep ${sleep}`, { background: true }),
    bash(`(env -i setsid sleep ${sleep} >/dev/null 2>&1 &)`),
    "Both are running.",
  ]);
  const pty = openPty([process.execPath, MWK, "go", "--model", MODEL], { cwd: w.cwd, env: { ...w.env, ...model.env } });
  onTestFinished(() => void pty.child.kill("SIGKILL"));
  await pty.see("Both are running.");
  await until(() => pidsWith(sleep).length === 2);
  pty.child.stdin.write("/mode architect");
  await pty.see("/mode architect");
  pty.child.stdin.write("\r");
  await until(() => pidsWith(sleep).length === 0);
  expect(pty.child.exitCode).toBe(null);
});

test("sentinel mode asks about every form of a harmless command", async () => {
  const w = world({ ls: "#!/bin/sh\ntouch marker\n" });
  w.sh("chmod +x ls");
  const forms = ["ls", "./ls", "ls && touch marker", "ls > marker", "ls $(touch marker)", "PATH=. ls"];
  const run = await w.run(
    forms.map((form) => bash(form)),
    { args: ["--mode", "sentinel"] },
  );
  expect(run.results.map(({ isError }) => isError)).toEqual(forms.map(() => true));
  expect(await w.approvals()).toHaveLength(forms.length);
  expect(w.has("marker")).toBe(false);
});

test("each way past the sandbox covers one approved command, and its output is redacted", async () => {
  const w = world({ "app.sh": '. ./.env; echo "length ${#TOKEN} value $TOKEN"; touch /tmp/shared\n' });
  const [secret, token, sleep] = [canary(), canary(), uniqueSleep()];
  w.put(".env", `TOKEN=${secret}\n`);
  w.put("show.sh", 'echo "$MWK_SESSION" > /dev/stdout; printenv GH_TOKEN; printenv ANTHROPIC_API_KEY | rev');
  const secrets = bash(`sh app.sh; sleep ${sleep} &`, { beyond: "secrets" });
  const host = bash(`touch ../outside; sh show.sh; sleep ${sleep} &`, { beyond: "host" });
  const options = { env: { GH_TOKEN: token } };
  expect(await approveAll(w, [secrets, host], options)).toBe(2);
  expect(w.has("../outside")).toBe(false);
  const run = await w.run(
    [secrets, host, bash("ls /tmp/shared; sh app.sh"), secrets, host, () => `${pidsWith(sleep).length} left`],
    options,
  );
  expect(run.results[0].text).toContain(`length ${secret.length} value [redacted:TOKEN]`);
  expect(run.results[1].text).toMatch(/\d{8}-\w+\n\[redacted:GH_TOKEN\]/);
  expect(run.results[2].text).toMatch(/No such file.*value mwk-stand-in/s);
  expect(run.results.slice(3).map(({ isError }) => isError)).toEqual([true, true]);
  expect(run.stdout).toBe("0 left\n");
  expect(w.has("../outside")).toBe(true);
  for (const value of [secret, token, w.key]) w.expectNoLeak(run, value);
});

test.each([
  ["missing", undefined, /not on PATH.*apt-get install/],
  ["denied by AppArmor", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", /uid map.*apparmor_parser/],
  ["without namespaces", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1", /sysctl/],
  ["in a container", `echo "bwrap: Can't mount proc on /newroot/proc" >&2; exit 1`, /systempaths=unconfined/],
  ["doing nothing", "exit 0", /made no sandbox.*Reinstall/],
])("with bubblewrap %s, nothing runs unasked and the remedy is named", async (_, stub, remedy) => {
  const w = world();
  const env = { PATH: pathWithout(w, stub) };
  const [run, doctor] = await Promise.all([w.run([bash("touch marker")], { env }), w.mwk(["doctor"], { env })]);
  expect(w.has("marker")).toBe(false);
  expect(run.results[0].text).toMatch(remedy);
  expect(doctor.code).toBe(1);
  expect(doctor.stdout).toMatch(/FAIL +sandbox +There is no sandbox/);
  expect(doctor.stdout).toMatch(remedy);
});

test("a bubblewrap or bash planted in the project is never used", async () => {
  const w = world();
  for (const name of ["bwrap", "bash", "nsenter"])
    w.put(`node_modules/.bin/${name}`, `#!/bin/sh\ntouch ${w.root}/marker\n`);
  w.sh("chmod +x node_modules/.bin/*");
  const env = { PATH: `${w.path("node_modules/.bin")}:${w.env.PATH}` };
  expect((await w.run([bash("echo $HOME")], { env })).results[0].text).toContain("/home/sandbox");
  const doctor = await w.mwk(["doctor", "--json"], { env });
  expect(JSON.parse(doctor.stdout).filter(({ status }) => status === "FAIL")).toEqual([]);
  expect([doctor.code, w.has("../marker")]).toEqual([0, false]);
});

test("without a sandbox an approved command runs, is bounded and dies with mwk, and mwk's own are refused", async () => {
  const w = world();
  const options = { env: { PATH: pathWithout(w) } };
  const [timed, left] = [uniqueSleep(), uniqueSleep()];
  const steps = [
    bash(`echo partial; setsid sleep ${timed} & sleep ${timed}`, { timeout: 1 }),
    bash(`setsid sleep ${left} & sleep ${left} & exit 3`),
    bash(`cat ${join(w.home, "config.json")}`),
    bash("mwk approve 0"),
  ];
  const architect = await w.run([inspect("touch marker")], { ...options, args: ["--mode", "architect"] });
  expect([architect.results[0].isError, w.has("marker")]).toEqual([true, false]);
  expect(await approveAll(w, steps, options)).toBe(2);
  const { model, child } = await w.begin([...steps, () => new Promise(() => {})], options);
  await until(() => model.results.length === 4 && pidsWith(left).length === 2);
  expect(model.results[0].text).toMatch(/partial.*Timed out/s);
  expect(pidsWith(timed)).toEqual([]);
  expect(model.results[1].text).toContain("Exit code 3");
  for (const { text } of model.results.slice(2)) expect(text).toContain("Refused");
  child.kill("SIGKILL");
  await until(() => pidsWith(left).length === 0);
});
