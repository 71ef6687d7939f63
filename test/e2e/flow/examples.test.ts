import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { webServer } from "../../support/servers.ts";
import { bash, call, canary, MODEL } from "../../support/world.ts";
import { answerJson, flowWorld } from "./support.ts";

test("the triage example explains failed jobs from logs behind a signed redirect", async () => {
  const [token, signature] = [canary(), canary()];
  const storage = await webServer((_, response) => response.end("2027-01-01T00:00:00Z ##[error]connect ETIMEDOUT\n"));
  const logs = `http://127.0.0.1:${storage.port}`;
  const github = await webServer(({ url, headers }, response) => {
    if (headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
    if (url === "/repos/acme/app/actions/runs?status=failure&per_page=5")
      return answerJson(response, { workflow_runs: [{ jobs_url: `${api}/runs/1/jobs` }] });
    if (url === "/jobs/unit/logs") return response.writeHead(302, { location: `${logs}/log?sig=${signature}` }).end();
    const job = (name, conclusion) => ({ name, conclusion, url: `${api}/jobs/${name}`, html_url: `${api}/${name}` });
    answerJson(response, { jobs: [job("lint", "success"), job("unit", "failure")] });
  });
  const api = `http://127.0.0.1:${github.port}`;
  const w = flowWorld("triage");
  w.put(
    "flow.yaml",
    w.text("flow.yaml").replaceAll("https://api.github.com", api).replace("*.blob.core.windows.net", logs),
  );
  w.put(`${w.home}/.env`, `FLOW_GITHUB_TOKEN=${token}\n`);
  const model = await w.model([call("answer", { kind: "flaky", cause: "A | timeout", next: "Run it again" })]);
  const run = await w.first(["--model", MODEL, "-i", "owner=acme", "-i", "repository=app"], { env: model.env });
  expect(run.outputs, run.output).toEqual({ report: "reports/triage.md" });
  expect(w.text("reports/triage.md")).toContain(`| [unit](${api}/unit) | flaky | A \\| timeout | Run it again |`);
  expect(model.sent).toMatch(/<untrusted-\w+>\\nJob: unit\\n##\[error\]connect ETIMEDOUT/);
  expect(storage.seen[0].headers.authorization).toBeUndefined();
  w.expectNoLeak(run, signature);
});

test("the dependencies example updates a package on a branch, with no question after the plan", {
  timeout: 90_000,
}, async () => {
  const w = flowWorld("dependencies", {
    "package.json": JSON.stringify({
      dependencies: { tiny: "1.0.0" },
      scripts: { test: `node -e 'require("tiny").two()'` },
    }),
    ".gitignore": "node_modules\n",
    "../package/package.json": JSON.stringify({ name: "tiny", version: "2.0.0" }),
    "../package/index.js": "exports.two = () => 2;",
  });
  w.sh("cd .. && tar czf tiny.tgz package");
  const registry = await webServer(({ url }, response) => {
    if (url === "/tiny.tgz") return response.end(readFileSync(w.path("../tiny.tgz")));
    const versions = ["1.0.0", "2.0.0"].map((version) => [
      version,
      { name: "tiny", version, dist: { tarball: `${origin}/tiny.tgz` } },
    ]);
    answerJson(response, { name: "tiny", "dist-tags": { latest: "2.0.0" }, versions: Object.fromEntries(versions) });
  });
  const origin = `http://127.0.0.1:${registry.port}`;
  w.put("flow.yaml", w.text("flow.yaml").replaceAll("https://registry.example", origin));
  w.put(".npmrc", `registry=${origin}\naudit=false\nfetch-retries=0\nupdate-notifier=false\n`);
  const model = await w.model([
    bash("git switch -c update-dependencies && npm install -E tiny@2.0.0 && git commit -qam 'Update tiny'"),
    "Updated tiny.",
  ]);
  const run = await w.first(["--model", MODEL], { env: model.env });
  expect(run.outputs, run.output + JSON.stringify(model.results)).toEqual({
    packages: [{ name: "tiny", latest: "2.0.0" }],
    summary: "Updated tiny.",
    tested: true,
  });
  expect(w.sh("git show update-dependencies:package.json")).toContain("2.0.0");
});

test("the benchmark example gives a table, and two sealed runs on a recording give identical artifacts", async () => {
  const slug = `export default (s) => s.normalize("NFD").replace(/\\p{M}/gu, "").toLowerCase().match(/[a-z0-9]+/g)?.join("-") ?? "";`;
  const w = flowWorld("benchmark");
  const model = await w.model(({ body }) =>
    body.model.includes("sonnet") ? call("answer", { source: `${slug}\n// ${canary()}` }) : "I would rather not.",
  );
  const live = await w.first(["--sealed", "--record", "tape"], { env: model.env });
  expect(live.benchmark, live.output).toMatchObject([
    { name: "haiku", cases: 3, passed: 0 },
    { name: "sonnet", cases: 3, passed: 1 },
  ]);
  // Each call has 1,000 tokens in and 50 out, and Haiku costs $1 and $5 a million.
  expect(live.benchmark[0].usd).toBeCloseTo(3 * 0.00125, 8);
  const replay = ["--sealed", "--replay", "tape"];
  for (const { artifacts, benchmark } of await Promise.all([w.again(replay), w.again(replay)])) {
    expect(artifacts).toEqual(live.artifacts);
    expect(benchmark.map(({ usd }) => usd)).toEqual(live.benchmark.map(({ usd }) => usd));
  }
  expect(model.requests).toHaveLength(6);
  const { stdout } = await w.mwk(["flow", "run", "flow.yaml", ...replay]);
  expect(stdout).toMatch(/^sonnet +1\/3 +33% +\$0\.\d{4} +[\d.]+ s$/m);
});
