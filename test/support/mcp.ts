// Worlds with a scripted MCP server, and an editor that can answer mwk's dialogs.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { expect } from "vitest";
import { call, MODEL, REPOSITORY, world } from "./world.ts";

export const mcp = (server, tool, args = {}) => call(`mcp__${server}__${tool}`, args);
export const find = (query) => call("find_tools", { query });

/** A project that holds the fixture server. `offer` says what a server has, and `add` adds it as the person would. */
export function mcpWorld(files = {}) {
  const w = world({ "server.mjs": readFileSync(join(REPOSITORY, "test/fixtures/mcp/server.mjs")), ...files });
  const offer = (name, tools, more = {}) => w.put(`${name}.json`, JSON.stringify({ tools, ...more }));
  async function add(name, tools, flags = [], options?) {
    if (tools) offer(name, tools);
    const added = await w.consenting(
      ["mcp", "add", name, ...flags, "--", "node", "server.mjs", `${name}.json`],
      options,
    );
    expect(added.code, added.output).toBe(0);
    return added;
  }
  return Object.assign(w, { offer, add });
}

/** `allow` decides each approval, and `reply` answers each question. */
export async function editor(w, script, { allow = (_) => false, reply = (_) => undefined, args = [] } = {}) {
  const model = await w.model(script);
  const mwk = w.start(["--ui", "acp", "--model", MODEL, ...args], { env: model.env, input: null });
  const [approvals, questions, updates] = [[], [], []];
  const output = Readable.toWeb(mwk.child.stdout.map((text) => Buffer.from(text)));
  const { agent } = client({ name: "test" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", ({ params }) => {
      approvals.push(JSON.stringify(params.toolCall));
      const kind = allow(approvals.at(-1)) ? "allow_once" : "reject_once";
      return { outcome: { outcome: "selected", optionId: params.options.find((one) => one.kind === kind).optionId } };
    })
    .onRequest("elicitation/create", ({ params }) => {
      questions.push(params.message);
      const answer = reply(params.message);
      return answer === undefined ? { action: "decline" } : { action: "accept", content: { answer } };
    })
    .connect(ndJsonStream(Writable.toWeb(mwk.child.stdin), output));
  const clientCapabilities = { elicitation: { form: {} } };
  await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities });
  const { sessionId } = await agent.request("session/new", { cwd: w.cwd, mcpServers: [] });
  return {
    model,
    approvals,
    questions,
    shown: () => JSON.stringify(updates),
    prompt: (text = "go") => agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] }),
    cancel: () => agent.notify("session/cancel", { sessionId }),
    quit: () => mwk.child.stdin.end() && mwk.done,
  };
}

/** Runs `mwk mcp login`, approving what it asks and following its link as a browser would. */
export async function login(w, name, options?) {
  for (const hashes = []; hashes.length < 4; ) {
    const run = w.start(["mcp", "login", name, ...hashes.flatMap((hash) => ["--approve", hash])], options);
    let visited = false;
    run.child.stdout.on("data", () => {
      const page = /To log in, open:\n(\S+)\n/.exec(run.output())?.[1];
      if (page && !visited) visited = Boolean(fetch(page).catch(() => {}));
    });
    const done = await run.done;
    if (done.code !== 3) return done;
    hashes.push(done.stdout.trim().slice(-64));
  }
  throw new Error("The login kept asking.");
}
