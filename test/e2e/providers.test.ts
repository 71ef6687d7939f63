import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { LLMock } from "@copilotkit/aimock";
import { describe, expect, onTestFinished, test } from "vitest";
import { vendors } from "../plugins/providers/vendors.ts";
import { canary, until, world } from "../support/world.ts";

const FILES = { "a.txt": "alpha\n", "big.txt": "a line of filler text\n".repeat(400) };
const SUMMARY = "The user asked for a look at the files. They were read, and nothing has been changed.";
const read = (path) => ({ name: "read", args: { path } });
const signaturesIn = ({ entries }) => entries.filter((entry) => "signature" in entry).length;

/**
 * A vendor's server that signs each thought over its text, the model and all that came before it, and refuses any
 * other. A step is a reply, `{ refuse }` with an error, or `{ hang }` with a reply that stops after its thinking.
 */
async function serve(name, script) {
  const vendor = vendors[name];
  const key = canary();
  const [requests, refused] = [[], []];
  const sign = ({ model, system, tools }, before, thinking) => {
    const said = before.filter((entry) => !("signature" in entry));
    // Gemini's thoughts are not sent back, only their signatures.
    const covered = [model, system, tools, said, name === "google" || thinking];
    return createHash("sha256").update(JSON.stringify(covered)).digest("base64");
  };
  let step = 0;
  const server = createServer(async (incoming, response) => {
    const raw = Buffer.concat(await incoming.toArray()).toString();
    const refuse = (body) => response.writeHead(400).end(JSON.stringify(body));
    let request;
    try {
      request = { ...vendor.read(JSON.parse(raw), incoming.url), raw, headers: incoming.headers, url: incoming.url };
    } catch ({ message }) {
      return refused.push(message) && refuse({ error: { message } });
    }
    requests.push(request);
    const { entries } = request;
    const isForged = (it, at) => "signature" in it && it.signature !== sign(request, entries.slice(0, at), it.thinking);
    if (entries.some(isForged)) return refused.push("signature") && refuse(vendor.badSignature);

    const reply = typeof script === "function" ? script(request) : (script[step++] ?? { text: "done" });
    if (reply.refuse) return refuse(reply.refuse);
    const thinking = `Thought ${requests.length} ✓\n`;
    const calls = reply.calls?.map((call, index) => ({ id: `${name}:${requests.length}.${index}`, ...call }));
    const events = vendor.stream({ ...reply, calls, thinking, signature: sign(request, entries, thinking) });
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (reply.hang) response.write(events.slice(0, name === "google" ? 2 : 3).join(""));
    else response.end(events.join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const [urlVariable, keyVariable] = vendor.variables;
  const env = { [urlVariable]: `http://127.0.0.1:${server.address().port}${vendor.base}`, [keyVariable]: key };
  return { env, key, requests, refused };
}

describe.each(Object.keys(vendors))("%s", (name) => {
  const vendor = vendors[name];
  const args = (model, ...more) => ["-p", "go", "--model", `${name}/${model}`, ...more];

  test("aimock's tool calls are carried out, and its answer is printed", async () => {
    const mock = new LLMock({ port: 0, chunkSize: 3 });
    const toolCalls = [read("a.txt"), { name: "write", args: { path: "b.txt", content: "bêta\n" } }];
    mock.addFixture({ match: { hasToolResult: true }, response: { content: "Both are done.", reasoning: "Fine." } });
    mock.addFixture({
      match: { userMessage: "go" },
      response: { toolCalls: toolCalls.map((call) => ({ name: call.name, arguments: JSON.stringify(call.args) })) },
    });
    const url = await mock.start();
    onTestFinished(() => mock.stop());
    const w = world(FILES);
    const env = { [vendor.variables[0]]: url + vendor.base, [vendor.variables[1]]: canary() };
    const run = await w.mwk(args("some-model"), { env });
    expect([run.code, run.stdout], run.stderr).toEqual([0, "Both are done.\n"]);
    expect(w.text("b.txt")).toBe("bêta\n");
    const results = mock.getRequests()[1].body.messages.filter(({ role }) => role === "tool");
    expect(results.map(({ content }) => content.includes("alpha"))).toEqual([true, false]);
  });

  test("signed thinking returns exactly or is left out, through resuming, interrupting, modes, models and compaction", async () => {
    const w = world(FILES);
    const [look, answer] = [{ calls: [read("big.txt")] }, { text: SUMMARY }];
    const server = await serve(name, [
      ...[look, answer],
      { hang: true },
      answer,
      ...[look, answer],
      ...[look, look, { refuse: vendor.overflow }, look, answer],
    ]);
    const { env, requests } = server;
    const turn = async (...flags) => {
      const [first, run] = [requests.length, await w.mwk(args(...flags), { env })];
      expect(run.code, run.stderr).toBe(0);
      return requests.slice(first).map(signaturesIn);
    };
    expect(await turn("one")).toEqual([0, 1]);

    const interrupted = w.start(args("one", "--continue", "--json"), { env });
    await until(() => interrupted.output().includes('"thinking"'));
    interrupted.child.kill("SIGINT");
    expect((await interrupted.done).code).toBe(130);

    expect(await turn("one", "--continue")).toEqual([2]);
    expect(await turn("one", "--continue", "--mode", "architect")).toEqual([0, 1]);
    expect(await turn("two", "--continue", "--mode", "architect")).toEqual([0, 1, 2, 0, 1]);
    expect(server.refused).toEqual([]);
  });

  test("rejected thinking is left out once, and a second rejection ends the run", async () => {
    const w = world(FILES);
    const [look, rejection] = [{ calls: [read("a.txt")] }, { refuse: vendor.badSignature }];
    const { env, requests } = await serve(name, [look, rejection, look, rejection, rejection]);
    const run = await w.mwk(args("one"), { env });
    expect([run.code, requests.map(signaturesIn)]).toEqual([1, [0, 1, 0, 1, 0]]);
    expect(run.stderr).toMatch(/signature|encrypted/);
  });

  test("a context that always overflows stops within three tries, billed, with the history kept", async () => {
    const w = world(FILES);
    w.config({ models: { [`${name}/one`]: { price: { input: 1000, output: 2000, cache_read: 100 } } } });
    let steps = 0;
    const { env, requests } = await serve(name, ({ tools }) => {
      if (tools.length === 0) return { text: SUMMARY };
      return ++steps <= 2 ? { text: "Looking. ".repeat(900), calls: [read("a.txt")] } : { refuse: vendor.overflow };
    });
    const run = await w.mwk(args("one", "--json"), { env });
    expect([run.code, run.stderr]).toEqual([1, expect.stringContaining("context window")]);
    expect(requests.length - 2).toBeLessThanOrEqual(3);
    expect(w.stored()).toContain("alpha");
    // Two steps and the summary, each of 100 fresh, 900 cached and 40 output tokens.
    const events = run.stdout.trim().split("\n").map(JSON.parse);
    expect(events.findLast(({ type }) => type === "usage").total.usd).toBeCloseTo(3 * (0.1 + 0.09 + 0.08));
  });
});

test("one session moves through every provider, and each server sees only its own key", async () => {
  const w = world(FILES);
  const names = [...Object.keys(vendors), "anthropic"];
  const turn = [{ calls: [read("a.txt"), { name: "bash", args: { command: "env" } }] }, { text: "Read." }];
  const servers = {};
  for (const name of Object.keys(vendors)) servers[name] = await serve(name, [...turn, ...turn]);
  const env = Object.assign({}, ...Object.values(servers).map((server) => server.env));
  for (const [index, name] of names.entries()) {
    const run = await w.mwk(["-p", "go", "--model", `${name}/one`, ...(index ? ["--continue"] : [])], { env });
    expect(run.code, run.stderr).toBe(0);
    expect(servers[name].requests.at(-1).entries.filter((entry) => entry.result)).toHaveLength(2 * (index + 1));
  }
  for (const server of Object.values(servers)) {
    expect(server.refused).toEqual([]);
    for (const other of Object.values(servers)) {
      for (const { headers, url, raw } of server.requests) {
        expect(JSON.stringify(headers).includes(other.key)).toBe(other === server);
        expect(url + raw).not.toContain(other.key);
      }
    }
    expect(w.stored()).not.toContain(server.key);
  }
});

test("presets that share one plugin keep their keys apart, and a local one sends none", async () => {
  const w = world(FILES);
  const servers = {};
  const env = {};
  for (const name of ["deepseek", "groq", "ollama"]) {
    servers[name] = await serve("compatible", []);
    env[`${name.toUpperCase()}_BASE_URL`] = servers[name].env.COMPATIBLE_BASE_URL;
    env[`${name.toUpperCase()}_API_KEY`] = servers[name].key;
  }
  for (const [name, { requests, key }] of Object.entries(servers)) {
    expect((await w.mwk(["-p", "go", "--model", `${name}/one`], { env })).stdout).toBe("done\n");
    expect(requests.map(({ headers }) => headers.authorization)).toEqual([
      name === "ollama" ? undefined : `Bearer ${key}`,
    ]);
  }
});
