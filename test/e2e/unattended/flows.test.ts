import { SendMessageRequest } from "@a2a-js/sdk";
import { expect, test } from "vitest";
import { until, world } from "../../support/world.ts";
import { a2aClient, httpTransport, mcpClient, nextApproval, startDaemon, startServe } from "./support.ts";

const hello = (name = "hello", greeting = "hi") => `name: ${name}
inputs: { who: { type: string } }
nodes:
  save: { use: write, path: hello.txt, content: "${greeting} \${{ inputs.who }}" }
outputs: { file: "\${{ nodes.save.path }}" }
`;
const list = async (w) => JSON.parse((await w.mwk(["daemon", "list", "--json"])).stdout);

test("only approved flows are offered over MCP and A2A, and one that has changed waits for the person", async () => {
  const w = world({ "hello.yaml": hello(), "other.yaml": hello("other") });
  await w.consenting(["flow", "plan", "hello.yaml"]);
  await startDaemon(w);
  const server = await startServe(w);
  const mcp = await mcpClient(httpTransport(server));
  const offered = (await mcp.listTools()).tools.filter(({ name }) => name.startsWith("mwk_flow"));
  expect(offered).toMatchObject([{ name: "mwk_flow_hello", inputSchema: { required: ["who"] } }]);
  const result = await mcp.callTool({ name: "mwk_flow_hello", arguments: { who: "Ada" } });
  expect([JSON.parse(result.structuredContent.answer).file, w.text("hello.txt")]).toEqual(["hello.txt", "hi Ada"]);
  expect((await mcp.callTool({ name: "mwk_flow_hello", arguments: {} })).isError).toBe(true);

  const a2a = await a2aClient(server);
  const run = (flow) => {
    const parts = [{ data: { flow, inputs: { who: "Bo" } } }];
    return a2a.sendMessage(SendMessageRequest.fromJSON({ message: { messageId: flow, role: "ROLE_USER", parts } }));
  };
  expect((await a2a.getAgentCard()).skills.map(({ id }) => id)).toEqual(["agent", "flow:hello"]);
  expect(await (await fetch(`${server.url}/.well-known/agent-card.json`)).text()).not.toContain("hello");
  for (const flow of ["other", "other.yaml"]) await expect(run(flow)).rejects.toThrow("No approved flow");
  w.put("hello.yaml", hello("hello", "bye"));
  await a2a.cancelTask(await run("hello"));
  const { contextId } = await run("hello");
  expect(w.text("hello.txt")).toBe("hi Ada");
  await w.mwk(["approve", (await nextApproval(w)).hash]);
  expect([(await w.mwk(["daemon", "wait", contextId])).code, w.text("hello.txt")]).toEqual([0, "bye Bo"]);
});

test("an approved flow runs on its schedule, one run at a time, and after a crash goes on from its finished nodes", async () => {
  const w = world({
    "slow.yaml": `name: slow
inputs: { who: { type: string } }
nodes:
  first: { use: model, prompt: "first for \${{ inputs.who }}" }
  second: { use: model, prompt: "second", needs: [first] }
`,
  });
  const model = await w.model(["one", () => new Promise(() => {}), "two"]);
  const daemon = await startDaemon(w, model);
  const schedule = (...args) => w.mwk(["daemon", "schedule", "slow.yaml", ...args]);
  expect((await schedule("* * * * *")).stderr).toContain("not an approved flow");
  await w.consenting(["flow", "plan", "slow.yaml"], { env: model.env });
  expect((await schedule("daily")).stderr).toContain("is no schedule");
  expect((await schedule("* * * * *")).stderr).toContain("--input who=VALUE");
  expect((await schedule("* * * * * *", "-i", "who=Ada")).code).toBe(0);
  await until(() => model.requests.length === 2);
  const began = Date.now();
  await until(() => Date.now() - began > 1100, "the schedule's next time");
  expect((await w.mwk(["daemon", "unschedule", "slow.yaml"])).code).toBe(0);
  const runs = await list(w);
  expect(runs).toMatchObject([{ state: "running" }]);

  daemon.child.kill("SIGKILL");
  await startDaemon(w, model);
  const waited = await w.mwk(["daemon", "wait", runs[0].id]);
  expect(waited.code, waited.output).toBe(0);
  expect(model.requests.map(({ raw }) => raw.includes("first for Ada"))).toEqual([true, false, false]);
});
