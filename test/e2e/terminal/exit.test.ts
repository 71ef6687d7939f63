import { join } from "node:path";
import { expect, test } from "vitest";
import { isRunning, KEYS } from "../../support/pty.ts";
import { bash, until, world } from "../../support/world.ts";
import { chat, descendants } from "./launch.ts";

/** Loaded into mwk before its own code: on a signal it makes the kernel throw, or ends every plugin's thread. */
const FAULTS = `
if (require("node:worker_threads").isMainThread) {
  const workers = [];
  process.on("worker", (worker) => workers.push(worker));
  process.on("SIGUSR2", () => { throw new Error("a crash"); });
  process.on("SIGALRM", () => workers.forEach((worker) => worker.terminate()));
}`;

const signal = (name) => (tui) => process.kill(tui.pid(), name);

test.each([
  ["quitting", (tui) => tui.type(KEYS.ctrlC + KEYS.ctrlC), 0],
  ["SIGTERM", signal("SIGTERM"), 143],
  ["SIGQUIT", signal("SIGQUIT"), 131],
  ["a crash of the kernel", signal("SIGUSR2"), 1],
  ["the death of the front end", signal("SIGALRM"), 1],
])("after %s the terminal is restored and no child is left", async (_, end, code) => {
  const w = world();
  const faults = join(w.root, "faults.cjs");
  w.put(faults, FAULTS);
  const script = [bash("sleep 600", { background: true }), bash("echo up$((1+1)); sleep 600")];
  const tui = await chat(w, script, [], { env: { NODE_OPTIONS: `--require ${faults}` } });
  tui.send("go");
  await tui.see("│ up2");
  const children = descendants(tui.pid());
  expect(children.length).toBeGreaterThan(1);
  expect(tui.terminal.modes.bracketedPasteMode).toBe(true);

  end(tui);
  expect(await tui.exited).toBe(code);
  expect(tui.settingsRestored()).toBe(true);
  expect(tui.terminal.modes).toMatchObject({
    bracketedPasteMode: false,
    synchronizedOutputMode: false,
    wraparoundMode: true,
  });
  expect(tui.output().lastIndexOf("\x1b[?25h")).toBeGreaterThan(tui.output().lastIndexOf("\x1b[?25l"));
  expect(tui.output()).toContain("\x1b[<u");
  if (code === 1) expect(tui.screen()).toMatch(/^mwk: .*(crash|tui)/m);
  await until(() => !children.some(isRunning));
});

test("commands that want a terminal or input end at once, and keys still reach mwk", async () => {
  const w = world({ "a.txt": "a\n" });
  const wanting = ["cat", "echo b > a.txt; git commit -a", "read line < /dev/tty", "stty -F /dev/tty sane"];
  const tui = await chat(w, [wanting.map((command) => bash(command)), "Finished."]);
  tui.send("go");
  await tui.settled("Finished.");
  expect(tui.model.results.map(({ isError }) => isError)).toEqual([false, true, true, true]);
  tui.type("still here");
  await tui.see("› still here");
});

test("without a terminal, mwk names the print front end", async () => {
  const { code, stderr } = await world().mwk([]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("mwk -p")]);
});
