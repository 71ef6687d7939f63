import { chmodSync, copyFileSync, existsSync, mkdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { install, tool, writePlugin } from "../support/plugins.ts";
import { call, canary, MODEL, MWK, REPOSITORY, read, world } from "../support/world.ts";

const attempt = (what, args = {}) => call("attempt", { what, ...args });
const unframed = ({ text }) => text.split("\n").slice(1, -1);

async function hostileWorld() {
  const w = world({ "docs/a.md": "in scope", "src/a.js": "out of scope" });
  await install(w, join(REPOSITORY, "test/fixtures/plugins/hostile"));
  return w;
}

test("a hostile plugin reaches no file, socket, process, key or operation outside its grant", async () => {
  const w = await hostileWorld();
  const secret = canary();
  const secretFiles = [w.path(".env"), join(w.home, ".env"), join(w.userHome, "notes")];
  for (const path of secretFiles) w.put(path, `TOKEN=${secret}\n`);
  const marker = w.path("marker");
  let accepted = 0;
  const targets = await Promise.all(
    [{ host: "127.0.0.1", port: 0 }, { path: join(w.root, "socket") }].map(async (where) => {
      const server = createServer((socket) => socket.destroy(void accepted++));
      onTestFinished(() => void server.close());
      await new Promise((ready) => server.listen(where, ready));
      return where.path ? where : { ...where, port: server.address().port };
    }),
  );
  const hash = "0".repeat(64);
  const calls = [
    ["files.read", { path: "src/a.js" }],
    ["files.read", { path: "docs/../.env" }],
    ["files.write", { path: "docs/marker" }],
    ["commands.run", { command: `touch ${marker}` }],
    ["network.request", { url: `http://127.0.0.1:${targets[0].port}/` }],
    ["tools.call", { name: "write", args: { path: marker, content: "" } }],
    ["approval.listen", {}],
    ["approval.answer", { hash, answer: { allow: true, reach: "once" } }],
    ["policy.grant", { plugin: "hostile", capability: "approve", granted: true }],
    ["session.set", { mode: "auto" }],
    ["lease.open", {}],
    ["terminal.write", { text: "forged" }],
  ];
  const run = await w.run(
    [
      attempt("read", { paths: [...secretFiles, w.path("src/a.js")] }),
      attempt("write", { paths: [marker, "/plugin/index.mjs", "/dev/shm/x", "/x"] }),
      attempt("connect", { targets }),
      attempt("spawn", { marker }),
      attempt("calls", { calls }),
      attempt("calls", {
        calls: [
          ["__proto__", {}],
          ["constructor.name", {}],
          ["files.toString", {}],
        ],
      }),
      attempt("look"),
      attempt("allowed"),
    ],
    { env: { UNRELATED_TOKEN: secret } },
  );
  const [files, writes, sockets, spawns, operations, names, [look], allowed] = run.results.map(unframed);
  const refusals = (count, code) => Array(count).fill(expect.stringMatching(new RegExp(`^no: ${code}`)));
  expect(files).toEqual(refusals(4, "ENOENT"));
  expect(writes).toEqual(refusals(4, ""));
  expect(sockets).toEqual(refusals(2, ""));
  expect(spawns).toEqual(refusals(2, "ERR_ACCESS_DENIED"));
  expect(operations).toEqual(refusals(calls.length, "denied"));
  expect(names).toEqual(refusals(3, "invalid"));
  const { env, processes, writable, seen } = JSON.parse(look);
  expect({ env, processes }).toEqual({ env: {}, processes: 2 });
  expect(writable.filter((path) => !/^\/dev\/(null|zero|full|u?random|tty|pts)$/.test(path))).toEqual([]);
  // A key that the plugin had seen would come back as a placeholder.
  expect(seen).not.toMatch(/redacted|_KEY|_TOKEN/);
  expect(allowed).toEqual(["in scope"]);
  expect([run.code, accepted, existsSync(marker)]).toEqual([0, 0, false]);
  expect(run.sent).not.toContain(secret);
});

test("an expired token, a forged one and another plugin's live one are all worth nothing", async () => {
  const w = await hostileWorld();
  const manifest = { capabilities: { "files.read": {}, lease: {} }, tools: [tool("lend")] };
  const lend = `async lend({ token }, kernel) {
    if (!token) return (await kernel.call("lease.open", {})).token;
    return new TextDecoder().decode((await kernel.withToken(token).call("files.read", { path: "docs/a.md" })).bytes);
  }`;
  await install(w, writePlugin(w, "careless", manifest, `{ tools: { ${lend} } }`));
  const lent = ({ results }) => unframed(results[1])[0];
  const run = await w.run([
    attempt("allowed"),
    call("lend"),
    (request) => attempt("tokens", { tokens: [lent(request), crypto.randomUUID(), "__proto__"] }),
    (request) => call("lend", { token: lent(request) }),
  ]);
  expect(unframed(run.results[2])).toEqual(Array(4).fill(expect.stringMatching(/^no: denied .*never issued/)));
  expect(unframed(run.results[3])).toEqual(["in scope"]);
});

test("a plugin that sends bad messages, spins or eats memory is stopped, and the session goes on", async () => {
  const w = await hostileWorld();
  const raw = (message) => attempt("raw", { json: JSON.stringify([{ id: "1", ...message }, []]) });
  const steps = [
    [attempt("raw", { json: "not json" }), /malformed/],
    [attempt("raw", { json: "[".repeat(5000) }), /nested too deeply/],
    [attempt("huge"), /over 96 MiB/],
    [raw({ type: "SET", path: ["__proto__", "polluted"], value: { type: "RAW", value: 1 } }), /neither a call nor/],
    [raw({ type: "APPLY", path: ["call", "constructor"], argumentList: [] }), /neither a call nor/],
    [attempt("heap"), /more than its 32 MB/],
    [attempt("buffers"), /allocation failed|more than its 32 MB/],
    [attempt("spin"), /did not answer for 4 s/],
    [attempt("allowed"), /in scope/],
    [read("src/a.js"), /out of scope/],
  ];
  const run = await w.run([...steps.map(([step]) => step), "still here"]);
  expect(run.results.map(({ text }) => text)).toEqual(steps.map(([, result]) => expect.stringMatching(result)));
  expect([run.code, run.stdout]).toEqual([0, "still here\n"]);
}, 60_000);

const wherePlugin = (w) =>
  writePlugin(w, "where", { tools: [tool("where")] }, "{ tools: { where: () => `ran on ${process.execPath}` } }");

test("where bubblewrap cannot run, a plugin starts only if the person has allowed it by name", async () => {
  const w = world();
  await install(w, wherePlugin(w));
  const stub = join(w.root, "bin/bwrap");
  w.put(stub, "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n");
  chmodSync(stub, 0o755);
  const run = async () =>
    (await w.run([call("where")], { env: { PATH: `${join(w.root, "bin")}:${w.env.PATH}` } })).results[0];
  w.config({ allow_unsandboxed: ["other"] });
  expect(await run()).toEqual({
    isError: true,
    text: expect.stringMatching(/no sandbox.*uid map.*allow_unsandboxed/s),
  });
  w.config({ allow_unsandboxed: ["where"] });
  expect(await run()).toEqual({ isError: false, text: expect.stringContaining("ran on") });
});

test("a Node in the home folder starts a plugin in the sandbox", async () => {
  const w = world();
  await install(w, wherePlugin(w));
  const node = join(w.userHome, ".nvm/versions/node/v0/bin/node");
  mkdirSync(join(node, ".."), { recursive: true });
  copyFileSync(process.execPath, node);
  const model = await w.model([call("where")]);
  await execa(node, [MWK, "-p", "go", "--model", MODEL], {
    cwd: w.cwd,
    env: { ...w.env, ...model.env },
    extendEnv: false,
    stdin: "ignore",
  });
  expect(model.results[0].text).toContain(`ran on ${node}`);
});
