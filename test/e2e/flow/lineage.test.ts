import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { webServer } from "../../support/servers.ts";
import { bash, read, write } from "../../support/world.ts";
import { flowWorld, ref, sh } from "./support.ts";

test("lineage leads back to sources, and forward to all that a poisoned one touched, across runs and sessions", async () => {
  const site = await webServer((_, response) => response.end("poison"));
  const origin = `http://127.0.0.1:${site.port}`;
  const w = flowWorld({
    domains: [origin],
    inputs: { n: { default: 1 } },
    nodes: {
      page: { use: "http", url: `${origin}/page` },
      upper: sh("tr a-z A-Z", { with: { text: ref("nodes.page") } }),
      save: { use: "write", path: "notes.txt", content: ref("nodes.upper.TEXT") },
      pure: sh("cat", { with: { n: ref("inputs.n") } }),
      clean: { use: "write", path: "clean.txt", content: ref("nodes.pure") },
    },
  });
  w.put("clean.txt", "what was there before");
  const { runId, artifacts } = await w.first();
  await w.run([write("before.txt", "x"), read("notes.txt"), write("after.txt", "y"), bash("echo z > shell.txt")]);
  const names = (found) => found.map(({ name }) => name.replace(`${w.cwd}/`, ""));

  const [upper, ...sources] = await w.lineage(artifacts.upper.slice(0, 12));
  expect(upper).toMatchObject({
    by: `${runId}/upper`,
    operator: expect.stringMatching(/^[\da-f]{64}$/),
    untrusted: ["web"],
  });
  expect(names(sources)).toEqual(["page", `${origin}/page`]);
  expect(artifacts.upper).toBe(createHash("sha256").update('{"TEXT":"POISON"}').digest("hex"));
  expect(await w.lineage(`${runId}/upper`, "--show")).toEqual([{ TEXT: "POISON" }]);
  expect((await w.lineage("clean.txt"))[0].untrusted).toEqual([]);

  const back = await w.lineage("after.txt");
  expect(back[0].untrusted).toContain("web");
  expect(names(back)).toEqual(expect.arrayContaining(["notes.txt", "upper", `${origin}/page`]));
  const touched = names(await w.lineage(origin, "--forward"));
  expect(touched).toEqual(expect.arrayContaining(["page", "upper", "notes.txt", "after.txt", "shell.txt"]));
  for (const spared of ["pure", "clean.txt", "before.txt"]) expect(touched).not.toContain(spared);
});
