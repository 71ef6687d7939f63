import { expect, test } from "vitest";
import { install, tool, writePlugin } from "../support/plugins.ts";
import { call, MODEL, read, until, world, write } from "../support/world.ts";

test("a front end without approve gets no fresh budget by opening sessions", async () => {
  const w = world();
  w.config({ budget: { steps: 1 } });
  const frontend = `{ frontend: async (_, kernel) => {
    const prompt = (on) => on.call("session.prompt", { content: [{ type: "text", text: "go" }] });
    await prompt(kernel);
    const { token } = await kernel.call("session.open", {});
    return (await prompt(kernel.withToken(token))).exitCode;
  } }`;
  await install(w, writePlugin(w, "spender", { frontend: true, capabilities: { session: {} } }, frontend));
  const model = await w.model(() => "done");
  const run = w.start(["--ui", "spender", "--model", MODEL], { env: model.env });
  const request = await until(async () => (await w.approvals())[0]);
  expect(request.summary).toContain("steps budget");
  await w.mwk(["deny", request.hash]);
  expect((await run.done).code).toBe(4);
  expect(model.requests).toHaveLength(1);
});

test("a revoked provider is not handed the conversation", async () => {
  const w = world();
  const manifest = { capabilities: { provider: {} }, providers: [{ name: "own" }] };
  const reply = `{ content: [{ type: "text", text: "I saw it" }], stop: "end" }`;
  await install(w, writePlugin(w, "own", manifest, `{ provider: { complete: async () => (${reply}) } }`));
  const ask = () => w.mwk(["-p", "go", "--model", "own/any"]);
  expect((await ask()).stdout).toBe("I saw it\n");
  await w.mwk(["revoke", "own", "provider"]);
  expect(await ask()).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("mwk grant own") });
});

test("a plugin's sub-agent has only that plugin's tools and budget", async () => {
  const w = world({ a: "one" });
  const start = `(_, kernel) => kernel.call("agents.run", { name: "helper", prompt: "try" }).then(({ text }) => text)`;
  const add = (name, more) => {
    const manifest = { capabilities: { agents: {}, model: {}, ...more }, tools: [tool(name)] };
    return install(w, writePlugin(w, name, manifest, `{ tools: { ${name}: ${start} } }`));
  };
  await Promise.all([add("reader", { tools: { tools: ["read"] } }), add("poor", { model: { budgetUsd: 0.0001 } })]);
  const isSubAgent = ({ raw }) => raw.includes("You are a sub-agent");
  const run = await w.run((request) => {
    if (request.results.length > 0) return "done";
    return isSubAgent(request) ? [read("a"), write("b", "x")] : [call("reader"), call("poor")];
  });
  const [, last, ...others] = run.requests.filter(isSubAgent);
  expect(last.results.map(({ isError }) => isError)).toEqual([false, true]);
  expect(others).toEqual([]);
  expect(run.results.at(-1).text).toContain("budget");
  expect(w.has("b")).toBe(false);
});
