import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { nextChanges } from "../../../capabilities/search/feed.ts";
import { Workspace } from "../../../capabilities/workspace.ts";
import { Redactor } from "../../../sandbox/secrets/redactor.ts";
import { REPOSITORY, world } from "../../support/world.ts";

// Source has no build folder of its own, and ripgrep is found from there.
vi.mock("../../../sandbox/paths.ts", async (original) => ({
  ...(await original()),
  builtFile: (...parts) => join(REPOSITORY, "dist", ...parts),
}));

/** A caller in a workspace that has `maxWatches` to spend. */
function callerIn(w, maxWatches) {
  const { cwd, home, userHome } = w;
  mkdirSync(home);
  const made = new Map();
  const use = (create) => {
    if (!made.has(create)) {
      const resource = create(host);
      if (resource instanceof Workspace) resource.dispose();
      made.set(create, resource instanceof Workspace ? new Workspace(host, maxWatches) : resource);
    }
    return made.get(create);
  };
  const project = { root: cwd, cwd, writable: [cwd], userHome, home, state: home };
  const host = {
    project,
    env: w.env,
    redactor: new Redactor(),
    settings: { user: {} },
    resources: { use },
    debug() {},
  };
  onTestFinished(() => Promise.all([...made.values()].map((resource) => resource.dispose?.())));
  const call = {
    host,
    scope: {},
    scopes: () => [call.scope],
    session: { policy: () => ({ project, mode: "auto", bans: [] }) },
    plugin: { manifest: { name: "test" } },
    record() {},
  };
  return call;
}

test.each([
  ["with watches", undefined],
  ["without watches", 0],
])("a feed gives each caller only its own scope, then changes, and repeats a lost batch (%s)", async (_, watches) => {
  const w = world({ "src/a.ts": "a", "lib/b.ts": "b", "notes.md": "" }, { git: false });
  const call = callerIn(w, watches);
  let cursor;
  const next = () => nextChanges({ feed: "test", extensions: ["ts"], cursor }, call);
  async function drain() {
    const seen = [];
    for (let left = 1; left > 0; ) {
      const batch = await next();
      ({ cursor, left } = batch);
      seen.push(...batch.files.map(({ path, bytes }) => `${path}=${bytes && Buffer.from(bytes)}`));
    }
    return [...new Set(seen)].sort();
  }
  call.scope = { paths: ["src"] };
  expect(await drain()).toEqual(["src/a.ts=a"]);
  call.scope = {};
  expect(await drain()).toContain("lib/b.ts=b");
  w.put("src/a.ts", "changed");
  await next();
  expect(await drain()).toContain("src/a.ts=changed");
});
