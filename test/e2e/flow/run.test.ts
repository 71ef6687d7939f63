import { expect, test } from "vitest";
import { webServer } from "../../support/servers.ts";
import { call, canary, MODEL, until } from "../../support/world.ts";
import { answerJson, flowWorld, ref, sh } from "./support.ts";

test("nodes run in parallel, map, retry, time out, are skipped, and are reused only when deterministic", async () => {
  const held = [];
  let flaky = 0;
  const site = await webServer(({ url }, response) => {
    if (url === "/flaky") return response.writeHead(flaky++ ? 200 : 503).end("ok");
    // Neither is answered until both have asked.
    if (held.push([url, response]) === 2) for (const [path, one] of held.splice(0)) answerJson(one, path);
  });
  const origin = `http://127.0.0.1:${site.port}`;
  const random = "echo $RANDOM$RANDOM$RANDOM | tr -d 0";
  const w = flowWorld(
    {
      domains: [origin],
      inputs: { names: { type: "array" }, count: { type: "integer", default: 1 } },
      nodes: {
        pages: { use: "http", map: ref("inputs.names"), url: `${origin}/${ref("item")}` },
        flaky: { use: "http", url: `${origin}/flaky`, retries: 1 },
        slow: sh("sleep 60", { timeout: 0.2, optional: true }),
        wrong: sh(`echo '{"n":"x"}'`, { output: { properties: { n: { type: "number" } } }, optional: true }),
        never: sh("exit 1", { when: ref("nodes.slow") }),
        after: sh("exit 1", { needs: ["never"] }),
        kept: sh(random, { deterministic: true, map: ref("inputs.names"), with: { name: ref("item") } }),
        fresh: sh(random),
        files: { use: "glob", pattern: "*.json" },
        data: { use: "read", path: ref("nodes.files[0]"), paths: ["*.json"], format: "json" },
        found: { use: "tool", tool: "grep", with: { pattern: "pla[i]n" } },
      },
      outputs: Object.fromEntries(
        ["pages", "flaky", "after", "kept", "fresh", "data", "found"].map((id) => [id, ref(`nodes.${id}`)]),
      ),
    },
    { "a.json": JSON.stringify({ plain: ref("inputs.count") }) },
  );
  const first = await w.first(["-i", 'names=["a/../b?c","d"]']);
  expect(first.outputs, first.output).toMatchObject({
    pages: ["/a%2F..%2Fb%3Fc", "/d"],
    flaky: "ok",
    after: null,
    data: { plain: ref("inputs.count") },
    found: expect.stringContaining("a.json"),
  });
  expect(first.stderr).toContain("slow: It took more than its timeout of 0.2 s");
  expect(first.stderr).toContain("does not match its schema: n must be number");
  const second = await w.again(["-i", 'names=["d","e"]']);
  expect(second.outputs.kept[0]).toBe(first.outputs.kept[1]);
  expect(first.outputs.kept).not.toContain(second.outputs.kept[1]);
  expect(second.outputs.fresh).not.toBe(first.outputs.fresh);
  expect((await w.again(["-i", "names=[]", "-i", "count=x"])).stderr).toContain('"count" is wrong: must be integer');
});

test("a run resumes after SIGKILL without repeating finished nodes, and renews a signed URL that it never stored", async () => {
  const signature = canary();
  let isUp = false;
  const site = await webServer(({ url }, response) => {
    if (url === "/link") answerJson(response, `${origin}/file?sig=${signature}`);
    else if (url === "/once" || isUp) answerJson(response, url.endsWith(signature) || url === "/once");
  });
  const origin = `http://127.0.0.1:${site.port}`;
  const w = flowWorld({
    domains: [origin],
    nodes: {
      once: { use: "http", method: "POST", url: `${origin}/once` },
      link: { use: "http", url: `${origin}/link`, needs: ["once"] },
      file: { use: "http", url: ref("nodes.link") },
    },
    outputs: { file: ref("nodes.file") },
  });
  await w.approve();
  const running = w.start(["flow", "run", "flow.yaml"]);
  await until(() => site.seen.length === 3);
  const id = /run (\S+)/.exec(running.output())[1];
  expect((await w.again(["--resume", id])).stderr).toContain("going on in another process");
  running.child.kill("SIGKILL");
  await running.done;
  isUp = true;
  const resumed = await w.again(["--resume", id]);
  expect(resumed.outputs, resumed.output).toEqual({ file: true });
  expect(site.seen.filter(({ url }) => url === "/once")).toHaveLength(1);
  w.expectNoLeak(resumed, signature);
  expect((await w.mwk(["flow", "runs"])).stdout).toMatch(new RegExp(`${id} .* done`));
});

test.for([
  ["time", { seconds: 0.5 }, sh("sleep 60")],
  ["bytes_written", { bytes_written: 1000 }, { use: "write", path: "big", content: "x".repeat(2000) }],
  ["bytes_written", { bytes_written: 1000 }, sh("head -c 5000 /dev/zero > big", { project: "write" })],
  ["files_changed", { files_changed: 2 }, { use: "write", map: [1, 2, 3], path: `out/${ref("item")}`, content: "x" }],
  ["usd", { usd: 0.1 }, { use: "model", model: MODEL, map: [1, 2, 3, 4, 5, 6], prompt: "hi" }],
])("a run stops when its %s budget is spent, and resuming does not refill it", async ([kind, budget, node]) => {
  const last = { use: "write", path: "marker", content: "x", needs: ["node"] };
  const w = flowWorld({ budget, nodes: { node: { ...node, optional: true }, last } });
  const model = await w.model(() => ({ text: "ok", usage: { input_tokens: 10, output_tokens: 2500 } }));
  const run = await w.first([], { env: model.env });
  expect([run.code, run.stderr]).toEqual([4, expect.stringContaining(kind)]);
  const asked = model.requests.length;
  expect(asked).toBeLessThan(5);
  expect((await w.again(["--resume", run.runId], { env: model.env })).code).toBe(4);
  expect([w.has("marker"), model.requests.length]).toEqual([false, asked]);
});

test("a session replays from its recording with no key and no provider, and a changed prompt is refused", async () => {
  const w = flowWorld({}, { "a.txt": "one\n" });
  const script = [call("read", { path: "a.txt" }), call("write", { path: "b.txt", content: "two" }), "All done."];
  expect((await w.run(script, { args: ["--record", "../tape"] })).stdout).toBe("All done.\n");
  w.sh("rm b.txt");
  const replayed = await w.mwk(["-p", "go", "--replay", "../tape"]);
  expect([replayed.output, w.text("b.txt")]).toEqual(["All done.\n", "two"]);
  expect((await w.mwk(["-p", "other", "--replay", "../tape"])).stderr).toContain("has no reply");
  expect((await w.mwk(["-p", "go", "--record", "a.txt"])).stderr).toContain("is not a recording");
  expect(w.text("a.txt")).toBe("one\n");
});

test("agents that ran side by side each replay their own turn in a sealed run", async () => {
  const work = { use: "agent", model: MODEL, map: ["a", "b"], prompt: `Write ${ref("item")}`, tools: ["write"] };
  const w = flowWorld({
    nodes: { work: { ...work, output: { type: "string" } } },
    outputs: { work: ref("nodes.work") },
  });
  const model = await w.model(({ raw, results }) => {
    const name = /Write (\w)\\n/.exec(raw)[1];
    return results.length ? JSON.stringify(name + canary()) : call("write", { path: name, content: name });
  });
  const live = await w.first(["--sealed", "--record", "../tape"], { env: model.env });
  expect(
    live.outputs?.work.map((text) => text[0]),
    live.output,
  ).toEqual(["a", "b"]);
  w.sh("rm a b");
  const replayed = await w.again(["--sealed", "--replay", "../tape"]);
  expect([replayed.artifacts, w.text("a"), w.text("b")]).toEqual([live.artifacts, "a", "b"]);
  expect((await w.lineage("b"))[0].by).toBe(`${replayed.runId}/work[1]`);
});
