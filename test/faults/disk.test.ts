// mwk runs inside a bubblewrap of the test's own, which gives it a small or read-only disk.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { edit, MODEL, MWK, read, world, write } from "../support/world.ts";

async function runWith(w, mounts, script, { before = ":", after = ":" } = {}) {
  const model = await w.model(script);
  const command = `${before}; "$@" -p go --model ${MODEL}; echo "exit $?"; ${after}`;
  const argv = ["--dev-bind", "/", "/", ...mounts, "--chdir", w.cwd, "sh", "-c", command, "sh", process.execPath, MWK];
  const child = spawn("bwrap", argv, { env: { ...w.env, ...model.env }, stdio: ["ignore", "pipe", "pipe"] });
  const [stdout, stderr] = await Promise.all([child.stdout.toArray(), child.stderr.toArray(), once(child, "close")]);
  return { stdout: stdout.join(""), stderr: stderr.join(""), results: model.results };
}

const small = (folder, kib) => ["--size", String(kib * 1024), "--tmpfs", folder];

test("a write to a full project disk fails as a result, and leaves the file as it was", async () => {
  const w = world({}, { git: false });
  const script = [read("a.txt"), edit("a.txt", "keep", "x".repeat(200_000))];
  const run = await runWith(w, small(w.cwd, 64), script, { before: "echo keep > a.txt", after: "ls -A; cat a.txt" });
  expect(run.results[1]).toEqual({ isError: true, text: expect.stringMatching(/space|full/i) });
  expect(run.stdout).toBe("done\nexit 0\na.txt\nkeep\n");
});

test("when the home folder's disk fills, the run stops with one message and the journal verifies", async () => {
  const w = world({ a: "some words\n".repeat(1500) });
  mkdirSync(w.home);
  const run = await runWith(w, small(w.home, 300), () => read("a"), { after: '"$@" audit verify' });
  expect(run.stdout).toMatch(/^exit 1\nThe journal verifies/);
  expect(run.stderr).toMatch(/^mwk: .*ENOSPC.*Free some space/m);
  expect(run.stderr).not.toMatch(/^\s+at /m);
});

test.for([true, false])(
  "with a read-only home, nothing is done and the remedy is named (used before: %s)",
  async (used) => {
    const w = world();
    if (used) await w.run([]);
    const run = await runWith(w, ["--ro-bind", w.userHome, w.userHome], [write("a", "x")]);
    expect(run.stdout).toMatch(/^exit [12]\n$/);
    expect(run.stderr).toMatch(/^mwk: .*MWK_HOME.*\n$/);
    expect(w.has("a")).toBe(false);
  },
);
