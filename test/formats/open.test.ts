import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/folder.ts";
import { bash, call, REPOSITORY } from "../support/world.ts";
import { at } from "./place.ts";

const FIXTURES = join(REPOSITORY, "test/fixtures/formats");

test.for(readdirSync(FIXTURES))(
  "everything that was stored in %s opens whole",
  { timeout: 90_000 },
  async (archive) => {
    const folder = temporaryFolder();
    execFileSync("tar", ["xzf", join(FIXTURES, archive), "--no-same-owner", "-C", folder]);
    const run = at(folder);
    const { output } = await run(`
    mwk audit verify; mwk spend; mwk sessions; mwk approvals; mwk forbid list; mwk daemon schedule
    mwk flow list; mwk flow runs; mwk lineage b.txt; mwk undo; cat a.txt; test ! -e b.txt
    mwk daemon >/dev/null & until mwk daemon list 2>/dev/null; do sleep 0.1; done; mwk daemon stop; wait
    mwk flow run flow.yaml`);
    for (const stored of [
      "journal verifies",
      "claude-sonnet-5",
      "the first prompt",
      "/srv/outside",
      "command  deploy",
      "0 3 1 1 *",
      "copy",
      "before\n",
      "a hosted prompt",
    ])
      expect(output).toContain(stored);

    const { model } = await run("echo one two > notes.md; mwk -p again --continue", [
      [call("mcp__greeter__greet"), call("word_count", { path: "notes.md" }), bash("deploy")],
    ]);
    const [{ raw, headers, tools }] = model.requests;
    for (const stored of ["the first prompt", "The first answer.", "A memory."]) expect(raw).toContain(stored);
    expect([headers["x-api-key"], tools.includes("grep")]).toEqual(["fixture-key-0123456789", false]);
    expect(model.results.slice(-3).map(({ isError }) => isError)).toEqual([false, false, true]);
    expect(model.results.at(-3).text).toContain("greetings");
  },
);
