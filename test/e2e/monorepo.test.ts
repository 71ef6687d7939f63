import { expect, test } from "vitest";
import { bash, edit, read, world } from "../support/world.ts";

const FILES = {
  ".gitignore": "node_modules/\n",
  "package.json": JSON.stringify({ private: true, workspaces: ["packages/*"] }),
  "packages/sum/package.json": JSON.stringify({ name: "sum", version: "1.0.0" }),
  "packages/sum/index.js": "module.exports = (a, b) => a - b;\n",
  "packages/app/package.json": JSON.stringify({ name: "app", version: "1.0.0", scripts: { test: "node --test" } }),
  "packages/app/app.test.js": 'require("node:assert").equal(require("sum")(2, 3), 5);\n',
};

test.each(["app", "feature"])(
  "a monorepo's tests are fixed from a subfolder of the %s work tree, unasked",
  async (tree) => {
    const w = world(FILES);
    if (tree === "feature") w.sh("git worktree add -q ../feature");
    w.sh(`cd ../${tree} && mkdir node_modules && ln -s ../packages/sum node_modules/sum`);
    const run = await w.run(
      [
        bash("npm test"),
        read("../sum/index.js"),
        edit("../sum/index.js", "a - b", "a + b"),
        bash("npm test && git commit -qam 'Add, not subtract'"),
      ],
      { cwd: w.path(`../${tree}/packages/app`) },
    );
    expect(
      run.results.map(({ isError }) => isError),
      run.results.at(-1).text,
    ).toEqual([true, false, false, false]);
    expect(run.results[0].text).toContain("-1 == 5");
    expect(w.sh(`cd ../${tree} && git log -1 --format=%s && git status --short`)).toBe("Add, not subtract\n");
    expect(await w.approvals()).toEqual([]);
  },
);
