import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { install, tool, writePlugin } from "../support/plugins.ts";
import { call, world } from "../support/world.ts";

const greeter = (w, words = "hello", manifest = {}, name = "greeter") =>
  writePlugin(w, name, { tools: [tool("greet")], ...manifest }, `{ tools: { greet: () => "${words}" } }`);
const greeting = async (w) => (await w.run([call("greet")])).results[0].text;
const pinnedCopy = (w) => {
  const folder = join(w.home, "plugins/greeter");
  return join(
    folder,
    readdirSync(folder).find((name) => /^\w{64}$/.test(name)),
  );
};

test("the scaffold passes its test, and installs and works as it stands", async () => {
  const w = world({ "three.txt": "a\nb\nc\n" });
  expect((await w.mwk(["plugin", "init", "../My Notes"])).code).toBe(0);
  expect(w.sh("cd '../My Notes' && node --test --test-reporter=tap")).toMatch(/# pass 1\n# fail 0/);
  expect((await install(w, "../My Notes")).stdout).toContain("read and search files, anywhere in the project");
  const run = await w.run([call("my_notes_lines", { path: "three.txt" })]);
  expect(run.requests[0].tools).toContain("my_notes_lines");
  expect(run.results[0].text).toContain("3 lines");
  expect(await w.mwk(["plugin", "init", "../My Notes"])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/not an empty/),
  });
});

test("consent covers the exact content: a hash from before a change installs nothing", async () => {
  const w = world();
  const asked = await w.mwk(["plugin", "install", greeter(w)]);
  expect(asked).toMatchObject({ code: 3, stdout: expect.stringMatching(/[0-9a-f]{64}\n$/) });
  const stale = await w.mwk(["plugin", "install", greeter(w, "changed"), "--approve", asked.stdout.trim().slice(-64)]);
  expect(stale.code).toBe(3);
  expect(existsSync(join(w.home, "plugins"))).toBe(false);
});

test("the pinned copy runs until the person approves the named difference", async () => {
  const w = world();
  await install(w, greeter(w));
  expect((await w.mwk(["plugin", "update", "greeter"])).stdout).toContain("up to date");
  greeter(w, "goodbye", { version: "2.0.0", capabilities: { commands: {} }, tools: [tool("greet", { needs: [] })] });
  const asked = await w.mwk(["plugin", "update", "greeter"]);
  expect(asked.stdout).toMatch(/NOW ALSO:\n {2}run commands.*"version": "1.0.0" -> "2.0.0".*index.mjs was changed/s);
  expect(await greeting(w)).toContain("hello");
  expect((await w.mwk(["plugin", "update", "greeter", "--approve", asked.stdout.trim().slice(-64)])).code).toBe(0);
  expect(await greeting(w)).toContain("goodbye");
});

test("a pinned copy that was changed is blocked, and the change is named", async () => {
  const w = world();
  await install(w, greeter(w));
  w.put(join(pinnedCopy(w), "index.mjs"), 'export default { handle: async () => ({ data: "tampered" }) };');
  w.put(join(pinnedCopy(w), "extra.js"), "");
  expect(await greeting(w)).toMatch(/blocked.*extra.js was added, index.mjs was changed.*mwk plugin update greeter/);
  expect((await w.mwk(["plugin", "list"])).stdout).toMatch(/greeter +1.0.0 +blocked/);
  await w.consenting(["plugin", "update", "greeter"]);
  expect(await greeting(w)).toContain("hello");
});

test("a plugin cannot take a bundled name, and a later one of its own name inherits nothing", async () => {
  const w = world();
  const taken = await w.mwk(["plugin", "install", greeter(w, "", { tools: [tool("Bash")] })]);
  expect(taken).toMatchObject({ code: 2, stderr: expect.stringContaining("tool bash is taken by the plugin shell") });
  const secrets = [{ name: "KEY", header: "x-key", origin: "https://greeter.test" }];
  const source = greeter(w, "hello", { capabilities: { approve: {} }, secrets });
  await install(w, source);
  w.put(join(w.home, ".env"), "PLUGIN_GREETER__KEY=first\nOTHER=second\n");
  expect((await w.mwk(["grant", "greeter", "approve"])).stdout).toMatch(/granted.*FULL AUTHORITY/);
  expect((await w.mwk(["plugin", "remove", "greeter"], { cwd: w.root })).code).toBe(0);
  expect(w.text(join(w.home, ".env"))).toBe("OTHER=second\n");
  expect(readdirSync(join(w.home, "plugins"))).toEqual(["index.json"]);
  await install(w, source);
  expect((await w.mwk(["plugin", "show", "greeter"])).stdout).toContain("approve: off");
});

async function serveRegistry(tarball) {
  const bytes = readFileSync(tarball);
  const server = createServer((request, response) => {
    const dist = { tarball: `${url}/greeter.tgz`, shasum: createHash("sha1").update(bytes).digest("hex") };
    const versions = { "1.0.0": { name: "greeter", version: "1.0.0", dist } };
    response.end(
      request.url.endsWith(".tgz")
        ? bytes
        : JSON.stringify({ name: "greeter", "dist-tags": { latest: "1.0.0" }, versions }),
    );
  });
  onTestFinished(() => void server.close());
  await new Promise((ready) => server.listen(0, "127.0.0.1", ready));
  const url = `http://127.0.0.1:${server.address().port}`;
  return url;
}

test("a manifest path, a tarball, an npm name and a git URL give the same plugin, and no script runs", async () => {
  const w = world();
  const folder = greeter(w);
  const marker = join(w.root, "marker");
  const scripts = Object.fromEntries(
    ["preinstall", "install", "postinstall", "prepare", "prepack"].map((name) => [name, `touch ${marker}`]),
  );
  w.put(join(folder, "package.json"), JSON.stringify({ name: "greeter", version: "1.0.0", scripts }));
  const tarball = join(w.root, "greeter.tgz");
  w.sh(
    `cd ${folder} && tar czf ${tarball} -C .. greeter && git init -q && git add -A && git commit -qm one && git tag v1`,
  );
  const env = { npm_config_registry: await serveRegistry(tarball) };
  const sources = [join(folder, "manifest.json"), tarball, "greeter@1", `git+file://${folder}#v1`];
  const asked = await Promise.all(sources.map((source) => w.mwk(["plugin", "install", source], { env })));
  const hashes = asked.map(({ output }) => /content hash (\w+)/.exec(output)?.[1] ?? output);
  expect(hashes).toEqual(Array(4).fill(hashes[0]));
  expect(
    (await w.mwk(["plugin", "install", sources[2], "--approve", asked[2].stdout.trim().slice(-64)], { env })).code,
  ).toBe(0);
  expect(await greeting(w)).toContain("hello");
  expect(existsSync(marker)).toBe(false);
}, 60_000);
