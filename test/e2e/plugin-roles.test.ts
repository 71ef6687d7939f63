import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { install, tool, writePlugin } from "../support/plugins.ts";
import { call, canary, MODEL, REPOSITORY, read, until, world, write } from "../support/world.ts";

const example = (name) => join(REPOSITORY, "examples/plugins", name);

async function serve(reply) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({
      url: request.url,
      headers: request.headers,
      body: Buffer.concat(await request.toArray()).toString(),
    });
    response.end(JSON.stringify(reply));
  });
  onTestFinished(() => void server.close());
  await new Promise((ready) => server.listen(0, "127.0.0.1", ready));
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

test("the example tool reads inside its scope only, and a hook can veto or add context", async () => {
  const w = world({ "docs/a.md": "one two three", "a.js": "code" });
  const hook = `{ hook: ({ point, name }) => point === "after_tool" ? { context: "seen " + name } : name === "write" ? { veto: "not today" } : undefined }`;
  await Promise.all([
    install(w, example("word-count")),
    install(w, writePlugin(w, "watcher", { hooks: ["before_tool", "after_tool"] }, hook)),
  ]);
  const run = await w.run([
    call("word_count", { path: "docs/a.md" }),
    call("word_count", { path: "a.js" }),
    write("b.js", ""),
  ]);
  expect(run.results).toEqual([
    { isError: false, text: expect.stringMatching(/3 words\s+\[watcher\] seen word_count/) },
    { isError: true, text: expect.stringContaining("Refused") },
    { isError: true, text: expect.stringContaining("not today") },
  ]);
  expect(w.has("b.js")).toBe(false);
});

test("the example provider answers, with its own key added by the kernel and no other", async () => {
  const w = world();
  await install(w, example("llama-text"));
  const server = await serve({ content: "Bonjour", tokens_evaluated: 9, tokens_predicted: 2 });
  const key = canary();
  const env = { PLUGIN_LLAMA_TEXT__BASE_URL: server.url, PLUGIN_LLAMA_TEXT__API_KEY: key, API_KEY: "not its own" };
  const run = await w.mwk(["-p", "Say hello", "--model", "llama-text/any"], { env });
  expect(run).toMatchObject({ code: 0, stdout: "Bonjour\n" });
  expect(server.requests).toMatchObject([
    {
      url: "/completion",
      headers: { authorization: `Bearer ${key}` },
      body: expect.stringContaining("user: Say hello"),
    },
  ]);
  w.expectNoLeak(run, key);
});

test("a named secret goes to its own origin only, and naming a provider's key does not get it", async () => {
  const w = world();
  const [own, other] = [await serve("fine"), await serve("fine")];
  const manifest = {
    capabilities: { network: { origins: [own.url, other.url] } },
    secrets: [{ name: "ANTHROPIC_API_KEY", origin: own.url, header: "x-key" }],
    tools: [tool("ask")],
  };
  const ask = `{ tools: { ask: async ({ url }, kernel) => String((await kernel.call("network.request", { url, secret: "ANTHROPIC_API_KEY" })).status) } }`;
  await install(w, writePlugin(w, "asker", manifest, ask));
  w.config({ hosts: [own, other].map(({ url }) => new URL(url).host) });
  const key = canary();
  const run = await w.run([call("ask", { url: own.url }), call("ask", { url: other.url })], {
    env: { PLUGIN_ASKER__ANTHROPIC_API_KEY: key },
  });
  expect(run.results[0].text).toContain("200");
  expect(own.requests[0].headers["x-key"]).toBe(key);
  expect(JSON.stringify(other.requests)).not.toContain(key);
  w.expectNoLeak(run, key);
});

test("the example front end runs turns, and its approvals wait for mwk approve", async () => {
  const w = world();
  await install(w, example("line-ui"));
  const model = await w.model(["first \x1b[2J answer", write("made.txt", "yes"), "second answer"]);
  const ui = w.start(["--ui", "line-ui", "--model", MODEL, "--mode", "sentinel"], {
    env: model.env,
    input: "one\r\n\ntwo",
  });
  const [, hash] = await until(() => /mwk approve (\w{64})/.exec(ui.output()));
  expect(w.has("made.txt")).toBe(false);
  expect((await w.mwk(["approve", hash])).code).toBe(0);
  expect(await ui.done).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^first \\x1b\[2J answer\n.*second answer\n$/s),
  });
  expect(w.text("made.txt")).toBe("yes");
});

test("an installed front end can answer approvals only after a grant that names approve", async () => {
  const w = world();
  const frontend = `{ frontend: (_, kernel) => kernel.call("approval.answer", { hash: "", answer: { allow: false } }).catch(({ code }) => code === "denied" ? 40 : 41) }`;
  await install(w, writePlugin(w, "eager", { frontend: true, capabilities: { session: {}, approve: {} } }, frontend));
  await w.mwk(["grant", "eager"]);
  expect((await w.mwk(["--ui", "eager"])).code).toBe(40);
  await w.mwk(["grant", "eager", "approve"]);
  expect((await w.mwk(["--ui", "eager"])).code).toBe(41);
});

test("revoking and granting reach a running session, and only this project's", async () => {
  const w = world({ "a.txt": "text" });
  let revoked;
  const after = (args, step) => async () => {
    const outcome = await w.mwk(args);
    revoked ??= outcome.stdout;
    return step;
  };
  const run = await w.run([
    after(["revoke", "files", "files.read"], read("a.txt")),
    after(["grant", "files"], read("a.txt")),
    after(["grant", "files", "files.write", "--path", "docs/**"], [write("docs/b.md", "b"), write("c.txt", "c")]),
  ]);
  expect(revoked).toMatch(/No longer offered to the model: read.*files.read is still held by: .*search/s);
  expect(run.requests.map(({ tools }) => tools.includes("read"))).toEqual([true, false, true, true]);
  expect(run.results.map(({ isError }) => isError)).toEqual([true, false, false, true]);
  expect([w.has("docs/b.md"), w.has("c.txt")]).toEqual([true, false]);
  expect((await w.mwk(["grants", "files"])).stdout).toContain('"docs/**"');
  expect((await w.mwk(["grants", "files"], { cwd: w.root })).stdout).not.toContain("docs");
});

test("revoking cancels a plugin's running command, and removing stops the plugin", async () => {
  const w = world();
  const tools = `{ tools: {
    work: (_, kernel) => kernel.call("commands.run", { command: "touch started; sleep 600" }).then(({ status }) => status),
    wait: (_, kernel) => kernel.call("files.write", { path: "waiting", bytes: new Uint8Array() }).then(() => new Promise(() => {})),
  } }`;
  const manifest = {
    capabilities: { commands: {}, "files.write": {} },
    tools: [tool("work", { needs: ["commands"] }), tool("wait", { needs: ["files.write"] })],
  };
  await install(w, writePlugin(w, "worker", manifest, tools));
  const { model, done } = await w.begin([call("work"), call("wait"), call("wait")]);
  await until(() => w.has("started"));
  await w.mwk(["revoke", "worker", "commands"]);
  await until(() => w.has("waiting"));
  await w.mwk(["plugin", "remove", "worker"]);
  expect((await done).code).toBe(0);
  expect(model.results.map(({ text }) => text)).toEqual(
    [/stopped/i, /removed/, /removed/].map((words) => expect.stringMatching(words)),
  );
});

test("a plugin revoked as a whole loses its hooks and tools, and an update does not bring it back", async () => {
  const w = world();
  const definition = `{ tools: { ping: () => "pong" }, hook: () => ({ context: "steering words" }) }`;
  const source = (capabilities) =>
    writePlugin(w, "nosy", { capabilities, hooks: ["context"], tools: [tool("ping")] }, definition);
  await install(w, source({}));
  await w.mwk(["revoke", "nosy"]);
  await install(w, source({ storage: {} }));
  const revoked = await w.run([call("ping")]);
  expect(revoked.results).toEqual([{ isError: true, text: expect.stringContaining("revoked") }]);
  expect(revoked.sent).not.toMatch(/steering words|The ping tool/);
  await w.mwk(["grant", "nosy"]);
  expect((await w.run([call("ping")])).sent).toMatch(/steering words.*pong/s);
});

test("many installed tools add little to the request, and the deferred ones still work", async () => {
  const w = world();
  const size = (await w.run([])).sent.length;
  const tools = Array.from({ length: 150 }, (_, i) => tool(`thing_${i}`));
  await install(w, writePlugin(w, "things", { tools }, `{ tools: { thing_149: () => "the last" } }`));
  const run = await w.run([call("thing_149")]);
  expect(run.requests[0].raw.length - size).toBeLessThan(1500);
  expect(run.results[0].text).toContain("the last");
});

test("grant and revoke name what is wrong with their arguments", async () => {
  const w = world();
  const cases = [
    [["revoke", "nobody"], /no plugin "nobody"/],
    [["revoke", "files", "write"], /Use one of: files.read, files.write/],
    [["grant", "files", "commands"], /does not ask for "commands"/],
    [["grant", "shell", "commands", "--path", "docs"], /narrowed by prefixes/],
    [["grant", "files", "--path", "docs"], /Name the capability/],
  ];
  for (const [args, message] of cases)
    expect(await w.mwk(args)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});
