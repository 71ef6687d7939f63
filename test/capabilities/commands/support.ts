import { randomInt } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { bash } from "../../support/world.ts";

/** A number of seconds to sleep that no other test uses, by which the host finds the process. */
export const uniqueSleep = () => `600.${randomInt(1e8, 1e9)}`;

export const pidsWith = (word) =>
  readdirSync("/proc").filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").includes(word);
    } catch {
      return false;
    }
  });

/** A step that runs `script` from a file, where the guard's reading of commands cannot see it. */
export const hidden = (w, script, more) => () => {
  const name = `script-${randomInt(1e9)}.sh`;
  w.put(name, script);
  return bash(`bash ${name}`, more);
};

/** A PATH with everything but bubblewrap, or with `stub` in its place. */
export function pathWithout(w, stub?) {
  const bin = join(w.root, `bin-${randomInt(1e9)}`);
  mkdirSync(bin);
  for (const name of ["bash", "sh", "git", "cat", "sleep", "touch", "setsid", "printenv"])
    symlinkSync(w.sh(`bash -c 'type -P ${name}'`).trim(), join(bin, name));
  if (stub) {
    w.put(join(bin, "bwrap"), `#!/bin/sh\n${stub}\n`);
    w.sh(`chmod +x ${bin}/bwrap`);
  }
  return bin;
}

/** Has a headless run refuse `steps`, approves each as the person, and returns how many there were. */
export async function approveAll(w, steps, options) {
  await w.run(steps, options);
  const waiting = await w.approvals();
  for (const { hash } of waiting) expect((await w.mwk(["approve", hash])).code).toBe(0);
  return waiting.length;
}
