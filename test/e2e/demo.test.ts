import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { REPOSITORY, world } from "../support/world.ts";

test("the demo fixes a failing test in the sandbox, says that it is a replay, and leaves nothing behind", async () => {
  const w = world({}, { git: false });
  const TMPDIR = join(w.root, "tmp");
  mkdirSync(TMPDIR);
  const { code, stdout, stderr } = await w.mwk(["demo"], { env: { TMPDIR } });
  expect([code, stderr], stdout).toEqual([0, ""]);
  expect(stdout).toMatch(/is a replay.*run in the sandbox.*✖ no cent is lost.*· edit.*✔ no cent is lost.*now pass/s);
  expect(stdout).not.toMatch(/PAYMENTS_API_KEY=[0-9a-f]{40}/);
  expect([readdirSync(TMPDIR), readdirSync(w.cwd)]).toEqual([[], []]);
  expect(w.stored().includes("no cent is lost"), "a session in the home folder").toBe(false);
});

test("the demo works from the package's files alone, where there is no sandbox", () => {
  const w = world({}, { git: false });
  const installed = join(w.root, "node_modules");
  cpSync(join(REPOSITORY, "dist"), join(installed, "mwk/dist"), { recursive: true });
  cpSync(join(REPOSITORY, "package.json"), join(installed, "mwk/package.json"));
  symlinkSync(join(REPOSITORY, "node_modules/@vscode"), join(installed, "@vscode"));
  w.put("bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n");
  w.sh("chmod +x bin/bwrap");
  const { status, stdout } = spawnSync(process.execPath, [join(installed, "mwk/dist/mwk.cjs"), "demo"], {
    cwd: w.cwd,
    env: { HOME: w.userHome, PATH: w.path("bin") },
    encoding: "utf8",
  });
  expect(status, stdout).toBe(0);
  expect(stdout).toMatch(/no sandbox here.*· edit.*now pass/s);
  expect(stdout).not.toContain("no cent is lost");
});
