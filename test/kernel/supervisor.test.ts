// Real worker threads, running the built worker's code with a plugin that misbehaves.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Supervisor } from "../../kernel/supervisor.ts";
import { startWorker } from "../../sandbox/worker.ts";
import { temporaryFolder } from "../support/folder.ts";

vi.mock("../../sandbox/paths.ts", async () => {
  const { REPOSITORY } = await import("../support/world.ts");
  return { builtFile: (name) => `${REPOSITORY}/dist/${name}` };
});

const PLUGIN = `const behaviours = {
  ok: () => "ok",
  crash: () => new Promise(() => setTimeout(() => { throw new Error("boom"); })),
  exit: () => process.exit(7),
  spin: () => { for (;;); },
  sulk: () => new Promise(() => {}),
  eat: () => { const all = []; for (;;) all.push(new Array(1e5).fill(1.5)); },
  look: () => [Object.keys(process.env).length, typeof fetch, ...["fs", "node:net", "child_process"].map((name) => { try { return !!require(name); } catch { return false; } })],
};
exports.default = { handle: async (method) => behaviours[method]() };`;

function supervised(stallSeconds) {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "plugin.cjs"), PLUGIN);
  const supervisor = new Supervisor(
    () => startWorker(32).run(join(folder, "plugin.cjs"), folder),
    async () => {},
  );
  onTestFinished(() => supervisor.dispose());
  const plugin = { manifest: { name: "odd", limits: { stallSeconds } } };
  return async (method, signal) => (await supervisor.start(plugin)).invoke({}, [signal], method, {});
}

test.for([
  ["crash", /crashed \(boom\)/, 60],
  ["exit", /exited with code 7/, 60],
  ["eat", /more than its 32 MB/, 60],
  ["spin", /did not answer/, 2],
  ["sulk", /did not answer/, 2],
])("a plugin told to %s fails its caller, and restarts", async ([method, message, stallSeconds]) => {
  const invoke = supervised(stallSeconds);
  await expect(invoke(method)).rejects.toThrow(message);
  expect(await invoke("ok")).toBe("ok");
});

test("a plugin that ignores a cancellation is stopped", async () => {
  const invoke = supervised(60);
  await invoke("ok");
  await expect(invoke("spin", AbortSignal.timeout(50))).rejects.toThrow("ignored a cancellation");
});

test("a worker has no environment, no fetch and no I/O module", async () => {
  expect(await supervised(60)("look")).toEqual([0, "undefined", false, false, false]);
});
