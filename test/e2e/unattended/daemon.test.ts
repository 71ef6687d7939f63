import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connectToDaemon } from "../../../kernel/cli/daemon/client.ts";
import { isRunning } from "../../support/pty.ts";
import { bash, read, until, world, write } from "../../support/world.ts";
import { descendants, open } from "../terminal/launch.ts";
import { nextApproval, pending, socketKinds, startDaemon } from "./support.ts";

const never = () => new Promise(() => {});
const run = async (w, ...args) => (await w.mwk(["daemon", "run", ...args])).stdout.trim();
const list = async (w) => JSON.parse((await w.mwk(["daemon", "list", "--json"])).stdout);

test("a hosted run waits for approve and deny from any terminal, and its process ends with it", async () => {
  const w = world();
  expect((await w.mwk(["daemon", "list"])).stderr).toContain('Start one with "mwk daemon"');
  const model = await w.model([write("a", "1"), write("b", "2"), "Finished."]);
  const daemon = await startDaemon(w, model);
  expect(await w.mwk(["daemon"])).toMatchObject({ code: 2, stderr: expect.stringContaining("already running") });
  const id = await run(w, "--mode", "sentinel", `use ${w.key}`);
  const first = await nextApproval(w);
  expect(await list(w)).toMatchObject([{ id, state: "waiting", approvals: [{ hash: first.hash }] }]);
  await w.mwk(["approve", first.hash]);
  await w.mwk(["deny", await until(() => pending(w).find(({ hash }) => hash !== first.hash)?.hash)]);
  expect(await w.mwk(["daemon", "wait", id])).toMatchObject({ code: 0, stdout: "Finished.\n" });
  expect([w.has("a"), w.has("b")]).toEqual([true, false]);
  await until(() => descendants(daemon.child.pid).length === 0);
  w.expectNoLeak({ sent: model.sent, output: daemon.output() }, w.key);
  expect((await w.mwk(["daemon", "stop"])).code).toBe(0);
  expect((await daemon.done).code).toBe(0);
});

test("the daemon owns no TCP or UDP socket, and no sandbox or tool sees its socket or key", async () => {
  const w = world();
  const folder = join(w.home, "daemon");
  const model = await w.model([
    [bash(`test -e ${folder}/socket || echo absent; cat ${folder}/key`), read(`${folder}/key`)],
    never,
  ]);
  const daemon = await startDaemon(w, model);
  const id = await run(w, "go");
  await until(() => model.requests.length === 2);
  expect(socketKinds(daemon.child.pid)).toEqual(["unix"]);
  // The same look finds the scripted model's, which is in this process.
  expect(socketKinds(process.pid)).toContain("tcp");
  expect(model.results[0].text).toContain("absent");
  expect(model.results[1].isError).toBe(true);
  expect(model.sent).not.toContain(readFileSync(join(folder, "key"), "utf8"));
  expect([folder, `${folder}/socket`, `${folder}/key`].map((path) => statSync(path).mode & 0o777)).toEqual([
    0o700, 0o600, 0o600,
  ]);
  await w.mwk(["daemon", "cancel", id]);
  expect((await w.mwk(["daemon", "wait", id])).code).toBe(130);
});

test("a connection without the key cannot attach, loosen, answer or reach the person's runs", async () => {
  const w = world();
  w.config({ mode: "sentinel" });
  await startDaemon(w, await w.model([write("a", "1")]));
  const own = await run(w, "go");
  const { hash } = await nextApproval(w);
  for (const key of ["", (await w.mwk(["serve", "token"])).stdout.trim()]) {
    const service = await connectToDaemon(w.home, key);
    onTestFinished(service.close);
    const { id } = await service.call("open", { cwd: w.cwd, atLeast: "auto" });
    for (const name of ["attach", "relay", "stop", "approval.answer", "approve", "job", "publish", "constructor"])
      await expect(service.call(name, { id, ui: "tui", hash, allow: true })).rejects.toThrow("has no call");
    for (const name of ["watch", "cancel", "list", "tools"])
      await expect(service.call(name, { id: own })).rejects.toThrow("has no session");
    await expect(service.call("open", { cwd: w.cwd, choices: { mode: "auto" } })).rejects.toThrow("Only the person");
    if (key) continue;
    // Asking for a looser mode than the config's changes nothing.
    service.call("tool", { id, name: "write", args: { path: "b", content: "2" } }).catch(() => {});
    await until(() => pending(w).length === 2);
  }
  expect([w.has("a"), w.has("b")]).toEqual([false, false]);
});

test("after a crash the daemon resumes its run, and repeats no step", async () => {
  const w = world();
  const model = await w.model([bash("echo once >> log"), never, "Finished."]);
  const daemon = await startDaemon(w, model);
  const id = await run(w, "go");
  await until(() => model.requests.length === 2);
  const children = descendants(daemon.child.pid);
  daemon.child.kill("SIGKILL");
  await startDaemon(w, model);
  expect(await w.mwk(["daemon", "wait", id])).toMatchObject({ code: 0, stdout: "Finished.\n" });
  expect([w.text("log"), model.results.length, model.rejected]).toEqual(["once\n", 1, []]);
  await until(() => !children.some(isRunning));
});

test("a turn outlives its terminal, and the front end that attaches next shows it and answers its approval", async () => {
  const w = world();
  let goOn;
  const detached = new Promise((resolve) => {
    goOn = resolve;
  });
  const model = await w.model([() => detached.then(() => write("a.txt", "hello\n")), "Finished."]);
  await startDaemon(w, model);
  const first = await open(w, ["daemon", "attach", "--mode", "sentinel"]);
  first.send("make the file");
  await until(() => model.requests.length === 1);
  const pid = first.pid();
  await first.hangUp();
  await until(() => !isRunning(pid));
  const [{ id, state }] = await list(w);
  expect(state).toBe("running");
  goOn();
  await nextApproval(w);

  const second = await open(w, ["daemon", "attach", id], { ready: "make the file" });
  await second.asked("1 + hello");
  second.send("y");
  await second.settled("Finished.");
  expect(await second.quit()).toBe(0);
  expect(second.text()).toContain(`mwk daemon attach ${id}`);
  expect([w.text("a.txt"), second.settingsRestored()]).toEqual(["hello\n", true]);
  expect((await w.mwk(["daemon", "wait", id])).stdout).toBe("Finished.\n");
});

test("a resumed turn keeps the mode that was set in its front end, and what it has spent", async () => {
  const w = world({ "a.txt": "hello\n" });
  w.config({ budget: { steps: 2 } });
  const model = await w.model([read("a.txt"), never, write("b", "2"), "Finished."]);
  const daemon = await startDaemon(w, model);
  const terminal = await open(w, ["daemon", "attach"]);
  terminal.send("/mode sentinel");
  await until(async () => (await list(w))[0].lastMode === "sentinel");
  terminal.send("go");
  await until(() => model.requests.length === 2);
  daemon.child.kill("SIGKILL");
  await startDaemon(w, model);
  const change = await nextApproval(w);
  expect([change.reason, w.has("b")]).toEqual([expect.stringContaining("Sentinel"), false]);
  await w.mwk(["approve", change.hash]);
  const next = await until(() => pending(w).find(({ hash }) => hash !== change.hash));
  expect([next.summary, model.requests.length]).toEqual([expect.stringContaining("steps budget"), 3]);
});
