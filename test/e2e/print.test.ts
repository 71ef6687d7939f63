import { expect, test } from "vitest";
import { bash, edit, read, world } from "../support/world.ts";

test("a turn reads, edits and runs a command, and prints only the answer", async () => {
  const w = world({ "a.txt": "one\n" });
  const run = await w.run([read("a.txt"), edit("a.txt", "one", "two"), bash("cat a.txt"), "All good."]);
  expect(run).toMatchObject({ code: 0, stdout: "All good.\n", stderr: "" });
  expect(w.text("a.txt")).toBe("two\n");
  expect(run.results[2].text).toContain("two");
});
