import { expect, test } from "vitest";
import { bash, canary, edit, read, world, write } from "../support/world.ts";

test("text that passes for a secret hides nothing of a command, a path or a diff from the person", async () => {
  const real = `ghp_${canary()}`;
  const w = world({ "a.sh": `# ${real}\necho one\n` });
  w.put(".env", "PASSWORD=touch marker-7Q\nOTHER_PASSWORD=Name-4-file\n");
  const inUrl = "echo https://user:a;touch$IFS.marker;@host.test";
  const run = await w.run(
    [
      bash(inUrl),
      bash("touch marker-7Q"),
      read("a.sh"),
      edit("a.sh", "echo one", inUrl),
      write("Name-4-file", "touch marker-7Q\n"),
    ],
    { args: ["--mode", "sentinel"] },
  );
  const requests = await w.approvals();
  expect(requests.map(({ detail }) => detail.text)).toEqual([
    inUrl,
    "touch marker-7Q",
    expect.stringContaining(`# [redacted:token]\n-echo one\n+${inUrl}`),
    expect.stringMatching(/^create \S+\/Name-4-file\n.*\+touch marker-7Q/s),
  ]);
  expect((await w.mwk(["deny", requests[0].hash])).stdout).toContain(inUrl);
  w.expectNoLeak(run, real);
});
