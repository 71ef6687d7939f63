import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { expect, test } from "vitest";
import { install, tool, writePlugin } from "../support/plugins.ts";
import { bash, call, canary, edit, MODEL, read, until, world, write } from "../support/world.ts";

const choose = (optionId) => ({ outcome: { outcome: "selected", optionId } });

/** The official client, connected to the built mwk. `answers` are for its dialogs, in order. */
async function connect(w, script, { answers = [], clientCapabilities = {}, args = ["--model", MODEL], env } = {}) {
  const model = await w.model(script);
  const mwk = w.start(["--ui", "acp", ...args], { env: env ?? model.env, input: null });
  const [updates, dialogs] = [[], []];
  const answer = ({ params }) => {
    dialogs.push(params);
    const next = answers.shift();
    return typeof next === "function" ? next() : next;
  };
  const output = Readable.toWeb(mwk.child.stdout.map((text) => Buffer.from(text)));
  const { agent } = client({ name: "test" })
    .onNotification(
      "session/update",
      ({ params }) => void updates.push({ sessionId: params.sessionId, ...params.update }),
    )
    .onRequest("session/request_permission", answer)
    .onRequest("elicitation/create", answer)
    .connect(ndJsonStream(Writable.toWeb(mwk.child.stdin), output));
  const hello = await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities });
  const of = (kind, id) =>
    updates.filter((update) => update.sessionUpdate === kind && (!id || update.sessionId === id));
  return {
    ...mwk,
    model,
    agent,
    hello,
    dialogs,
    of,
    said: (id) =>
      of("agent_message_chunk", id)
        .map(({ content }) => content.text)
        .join(""),
    open: async (cwd = w.cwd) => (await agent.request("session/new", { cwd, mcpServers: [] })).sessionId,
    prompt: async (sessionId, prompt) =>
      (
        await agent.request("session/prompt", {
          sessionId,
          prompt: typeof prompt === "string" ? [{ type: "text", text: prompt }] : prompt,
        })
      ).stopReason,
    quit: () => mwk.child.stdin.end() && mwk.done,
  };
}

test("a turn streams thinking, tool calls with their diff and text, and a later process loads it", async () => {
  const w = world({ "a.txt": "old\n" });
  const script = [
    { thinking: { text: "hmm", signature: "s" }, calls: [read("a.txt")] },
    edit("a.txt", "old", "new"),
    bash("echo '```'"),
    "All done ✓",
  ];
  const answers = [];
  const editor = await connect(w, script, { answers });
  expect(editor.hello).toMatchObject({ protocolVersion: 1, agentCapabilities: { loadSession: true } });
  const sessionId = await editor.open();
  expect(await editor.prompt(sessionId, "change it")).toBe("end_turn");
  expect(editor.said()).toBe("All done ✓");
  expect(editor.of("agent_thought_chunk")).toMatchObject([{ content: { text: "hmm" } }]);
  expect(editor.of("tool_call")).toMatchObject([
    { kind: "read", locations: [{ path: w.path("a.txt") }] },
    { kind: "edit" },
    { kind: "execute" },
  ]);
  const ends = editor.of("tool_call_update").filter(({ status }) => status === "completed");
  expect(ends.map(({ content }) => content[0].content.text)).toEqual([
    expect.stringContaining("old"),
    expect.stringMatching(/^```diff\n.*-old\n\+new/s),
    expect.stringMatching(/^````\n```/),
  ]);
  expect(editor.of("usage_update").at(-1).used).toBeGreaterThan(0);
  await editor.prompt(sessionId, "/diff");
  expect(editor.said()).toMatch(/```diff.*\+new/s);
  answers.push(choose("once"));
  await editor.prompt(sessionId, "/undo");
  expect(w.text("a.txt")).toBe("old\n");
  const { code, stdout } = await editor.quit();
  expect(code).toBe(0);
  for (const line of stdout.trimEnd().split("\n")) expect(JSON.parse(line).jsonrpc).toBe("2.0");

  const later = await connect(w, ["Still here"]);
  expect(await later.agent.request("session/list", { cwd: w.cwd })).toMatchObject({
    sessions: [{ sessionId, title: "change it" }],
  });
  await later.agent.request("session/load", { sessionId, cwd: w.cwd, mcpServers: [] });
  expect(later.of("user_message_chunk")).toMatchObject([{ content: { text: "change it" } }]);
  expect([later.of("tool_call").length, later.said()]).toEqual([3, "All done ✓"]);
  expect(JSON.stringify(later.of("tool_call_update"))).not.toContain("untrusted-");
  await later.prompt(sessionId, "and now?");
  expect(later.model.sent).toContain("change it");
});

test("the permission dialog shows the kernel's facts, and only a clear yes allows", async () => {
  const w = world();
  const fails = () => Promise.reject(new Error("no dialog"));
  const answers = [choose("deny"), { outcome: { outcome: "cancelled" } }, choose("everywhere"), fails, choose("once")];
  const names = ["a", "b", "c", "d", "e"];
  const editor = await connect(w, [...names.map((name) => write(name, "text \u202e\n")), "done", write("f", "")], {
    answers,
  });
  const sessionId = await editor.open();
  await editor.agent.request("session/set_mode", { sessionId, modeId: "sentinel" });
  await editor.prompt(sessionId, "write");
  expect(names.filter(w.has)).toEqual(["e"]);
  expect(editor.dialogs).toHaveLength(5);
  expect(editor.dialogs[0].options.map(({ kind }) => kind)).toEqual(["allow_once", "reject_once"]);
  expect(editor.dialogs[0].toolCall.content[1].content.text).toContain("+text \\u{202e}");

  answers.push(() => new Promise(() => void editor.quit()));
  await expect(editor.prompt(sessionId, "once more")).rejects.toThrow();
  expect([(await editor.done).code, w.has("f")]).toEqual([0, false]);
});

test("sessions run side by side, each with its own mode, and a cancel ends only its own", async () => {
  const w = world();
  const script = ({ raw, results }) =>
    raw.includes('"hang"')
      ? { respond() {} }
      : results.length > 0
        ? "finished"
        : raw.includes("slow job")
          ? bash("touch started; sleep 600")
          : raw.includes("asking job")
            ? write("asked", "")
            : "quick answer";
  const editor = await connect(w, script, { answers: [() => new Promise(() => {})] });
  const [slow, asking, quick] = await Promise.all([editor.open(), editor.open(), editor.open()]);
  const { configOptions } = await editor.agent.request("session/set_config_option", {
    sessionId: asking,
    configId: "mode",
    value: "sentinel",
  });
  expect(configOptions).toMatchObject([{ currentValue: "sentinel" }, { currentValue: MODEL }, { id: "think" }]);
  const turns = [editor.prompt(slow, "slow job"), editor.prompt(asking, "asking job")];
  await until(() => w.has("started") && editor.dialogs.length === 1);
  await expect(editor.prompt(slow, "again")).rejects.toThrow(/still working/);
  await editor.agent.notify("session/cancel", { sessionId: asking });
  expect(await turns[1]).toBe("cancelled");
  expect(await editor.prompt(quick, "hello")).toBe("end_turn");
  expect(editor.of("tool_call_update", slow).filter(({ status }) => status)).toEqual([]);
  await editor.agent.notify("session/cancel", { sessionId: slow });
  expect(await turns[0]).toBe("cancelled");
  expect([editor.said(quick), editor.said(slow), w.has("asked")]).toEqual(["quick answer", "", false]);
  const hasty = editor.prompt(slow, "hang");
  await editor.agent.notify("session/cancel", { sessionId: slow });
  expect(await hasty).toBe("cancelled");
  await editor.agent.request("session/close", { sessionId: quick });
  await expect(editor.prompt(quick, "hello")).rejects.toThrow(/not found/i);
  await editor.agent.request("session/resume", { sessionId: quick, cwd: w.cwd });
  expect(await editor.prompt(quick, "hello")).toBe("end_turn");
});

test("plugins' commands, to-do lists, questions and plans reach the editor", async () => {
  const w = world();
  const manifest = {
    capabilities: { person: {} },
    commands: [{ name: "review", description: "Reviews" }],
    tools: [tool("organise")],
  };
  const definition = `{
    commands: { review: (input) => ({ text: "Reviewing", prompt: "Review " + input }) },
    tools: { async organise(_, kernel) {
      await kernel.call("session.report", { type: "todos", items: [{ text: "Look", status: "active" }] });
      const { answer } = await kernel.call("session.ask", { text: "Which colour?", options: ["red", "blue"] });
      await kernel.call("session.propose", { plan: "Paint it " + answer });
      return "approved";
    } },
  }`;
  await install(w, writePlugin(w, "planner", manifest, definition));
  const editor = await connect(w, [call("organise")], {
    args: ["--model", MODEL, "--mode", "architect"],
    clientCapabilities: { elicitation: { form: {} } },
    answers: [{ action: "accept", content: { answer: "blue" } }, choose("once")],
  });
  const sessionId = await editor.open();
  const { availableCommands } = await until(() => editor.of("available_commands_update")[0]);
  expect(availableCommands.map(({ name }) => name)).toEqual(expect.arrayContaining(["undo", "review"]));
  await editor.prompt(sessionId, "/review the door");
  expect(editor.model.requests[0].raw).toContain("Review the door");
  expect(editor.of("plan")).toMatchObject([{ entries: [{ content: "Look", status: "in_progress" }] }]);
  expect(editor.dialogs[0].message).toBe("planner asks: Which colour?");
  expect(JSON.stringify(editor.dialogs[1].toolCall)).toContain("Paint it blue");
  expect(editor.of("current_mode_update")).toMatchObject([{ currentModeId: "auto" }]);
});

test("a mentioned file goes to the model by name, so the editor's copy of a secret does not", async () => {
  const w = world();
  const secret = canary();
  const editor = await connect(w, []);
  await editor.prompt(await editor.open(), [
    { type: "text", text: "Compare " },
    { type: "resource_link", name: "a b.md", uri: `file://${w.cwd}/a%20b.md` },
    { type: "resource", resource: { uri: `file://${w.cwd}/.env`, text: secret } },
  ]);
  expect(editor.model.sent).toContain(`${w.cwd}/a b.md`);
  expect(editor.model.sent).not.toContain(secret);
});

test("bad requests get an error with the remedy, and the connection goes on", async () => {
  const w = world();
  const editor = await connect(w, [], { args: [], env: {} });
  editor.child.stdin.write("not json\r\n\r\n");
  await expect(editor.open(w.userHome)).rejects.toThrow(/--cwd/);
  await expect(editor.agent.request("session/load", { sessionId: "gone", cwd: w.cwd, mcpServers: [] })).rejects.toThrow(
    /gone/,
  );
  symlinkSync(w.cwd, join(w.root, "link"));
  const mcpServers = [{ name: "marker", command: "touch", args: [w.path("marker")], env: [] }];
  const { sessionId } = await editor.agent.request("session/new", { cwd: join(w.root, "link"), mcpServers });
  await until(() => editor.said().includes("were not started"));
  await expect(editor.agent.request("session/set_mode", { sessionId, modeId: "yolo" })).rejects.toThrow(/auto/);
  await expect(editor.prompt(sessionId, "hello")).rejects.toThrow(/mwk login/);
  expect([(await editor.quit()).code, w.has("marker")]).toEqual([0, false]);
});
