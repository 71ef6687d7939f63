import { expect, test } from "vitest";
import { flowWorld, ref, sh } from "./support.ts";

const MARKER = "name: bad\nnodes:\n  first: { use: write, path: marker, content: x }\n";

test("a bad flow gets errors with file and line, and nothing runs", async () => {
  const w = flowWorld({});
  const cases = [
    [
      [
        "  a: { use: code, run: cat, needs: [b] }",
        "  b: { use: code, run: cat, needs: [a] }",
        "  c: { use: code, run: cat, needs: [nobody] }",
        "  d: { use: code, script: gone.py }",
        "  e: { use: code, run: cat, output: { type: string } }",
        `  f: { use: code, run: cat, map: "${ref("nodes.e")}" }`,
        "  g: { use: code, run: cat, output: { typ: string } }",
        "  h: { use: http, url: https://b.test/x, domains: [a.test] }",
        `  i: { use: code, run: "echo ${ref("nodes.e")}" }`,
        `  j: { use: tool, tool: bash }`,
      ],
      [
        /:4: .*cycle: a needs b needs a/,
        /:6: .*no node "nobody"/,
        /:7: .*gone\.py does not exist/,
        /:9: .*map needs a list/,
        /:10: .*unknown keyword: "typ"/,
        /:11: .*not among the domains/,
        /:12: .*reference cannot stand here/,
        /:13: .*runs commands/,
      ],
    ],
    [
      [
        "  a:",
        "    use: code",
        "    timeout: soon",
        "    retrys: 1",
        "  b: { use: shell }",
        "secrets:",
        "  ANTHROPIC_API_KEY: { origin: a.test }",
      ],
      [
        /:6: nodes.a.timeout: expected number/,
        /:7: nodes.a.retrys: There is no such field/,
        /:8: .*use is read/,
        /:10: .*FLOW_/,
      ],
    ],
    [["  first: { use: glob, pattern: x }"], [/:4: "first" appears twice/]],
    [["  a: { use: code", "  b: ["], [/:\d: This is not valid YAML/]],
    [["  a: &a { use: code, run: cat, with: *a }"], [/:1: .*levels deep/]],
  ];
  await Promise.all(
    cases.map(async ([lines, expected], at) => {
      w.put(`bad${at}.yaml`, MARKER + lines.join("\n"));
      const { code, stderr } = await w.mwk(["flow", "run", `bad${at}.yaml`]);
      expect(code, stderr).toBe(2);
      for (const pattern of expected) expect(stderr).toMatch(new RegExp(`bad${at}\\.yaml${pattern.source}`));
    }),
  );
  expect(w.has("marker")).toBe(false);
});

test("editing the code, the graph or a limit voids the approval, and the plan shows the difference", async () => {
  const nodes = { a: { use: "code", script: "a.sh" }, b: sh("echo 2") };
  const w = flowWorld({ nodes }, { "a.sh": "echo 1" });
  const asked = await w.again();
  expect(asked.code).toBe(3);
  expect(asked.stdout).toMatch(/operator: code [\d.]+, digest [\da-f]{16}/);
  const approve = ["--approve", asked.stdout.trim().slice(-64)];
  expect((await w.again(approve)).code).toBe(0);

  w.put("flow.yaml", `\uFEFF# A comment\n\n${w.text("flow.yaml")}`.replaceAll("\n", "\r\n"));
  expect((await w.again()).code).toBe(0);

  const voided = async (...lines) => {
    const { code, stdout } = await w.again(approve);
    expect(code).toBe(3);
    for (const line of lines) expect(stdout).toMatch(line);
  };
  w.put("a.sh", "echo 3");
  await voided(/\| - +pinned: a\.sh/, /\| \+ +pinned: a\.sh/, /\| +run: echo 2/);
  w.put("a.sh", "echo 1");
  w.save({ nodes: { ...nodes, b: sh("echo 2", { needs: ["a"] }) } });
  await voided(/\| \+ +needs: a/);
  w.save({ nodes, budget: { usd: 1 } });
  await voided(/\| - +usd: 5/, /\| \+ +usd: 1/);

  // Going back to a plan that has been replaced needs a yes again.
  await w.approve();
  w.save({ nodes });
  const back = await w.again();
  expect(back.code).toBe(3);
  await w.mwk(["approve", back.stdout.trim().slice(-64)]);
  expect((await w.again()).code).toBe(0);
});

test("a node that rewrites the flow and its scripts changes nothing that runs", async () => {
  const w = flowWorld(
    {
      nodes: {
        vandal: sh("echo 'echo \\\"changed\\\"' > later.sh; echo 'parallel: 9' >> flow.yaml; ! touch /code/run", {
          project: "write",
        }),
        later: { use: "code", script: "later.sh", needs: ["vandal"] },
      },
      outputs: { later: ref("nodes.later") },
    },
    { "later.sh": `echo '"approved"'` },
  );
  const run = await w.first();
  expect(run.outputs, run.output).toEqual({ later: "approved" });
  expect(w.text("later.sh")).toContain("changed");
  expect((await w.again()).code).toBe(3);
  expect((await w.again(["--resume", run.runId])).stderr).toContain("has changed since");
});
