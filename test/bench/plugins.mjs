// What 50 installed plugins and 500 MCP tools add to the first request, and what guarded calls cost.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const PLUGINS = 50;
const SERVERS = 10;
const TOOLS_EACH = 50;
const SERVER = fileURLToPath(new URL("../fixtures/mcp/server.mjs", import.meta.url));
const RUNS = 40;
const MWK = fileURLToPath(new URL("../../dist/mwk.cjs", import.meta.url));
const root = mkdtempSync(join(tmpdir(), "mwk-bench-"));
const cwd = join(root, "app");
mkdirSync(cwd);
writeFileSync(join(cwd, "a.txt"), "some text\n".repeat(100));

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const envOf = (home) => ({ PATH: process.env.PATH, HOME: join(root, "user"), MWK_HOME: join(root, home) });
const mwk = (home, ...args) => spawnSync(process.execPath, [MWK, ...args], { cwd, env: envOf(home), encoding: "utf8" });

function install(home, name, fields, definition) {
  const folder = join(root, "sources", name);
  mkdirSync(folder, { recursive: true });
  const manifest = { format: 1, name, version: "1.0.0", description: name, entry: "index.mjs", ...fields };
  writeFileSync(join(folder, "manifest.json"), JSON.stringify(manifest));
  writeFileSync(
    join(folder, "index.mjs"),
    `import { definePlugin } from "mwk/sdk"; export default definePlugin(${definition});`,
  );
  const hash = mwk(home, "plugin", "install", folder).stdout.trim().slice(-64);
  const { status, stderr } = mwk(home, "plugin", "install", folder, "--approve", hash);
  if (status !== 0) throw new Error(stderr);
}

function addServer(home, name, count) {
  const text = (what) => `Use this for ${what}. ${"It reports on the thing, with its owner and state. ".repeat(4)}`;
  const properties = Object.fromEntries(
    ["owner", "query", "state", "page"].map((key) => [key, { type: "string", description: `The ${key} to look for` }]),
  );
  const tools = Array.from({ length: count }, (_, i) => {
    return { name: `tool_${i}`, description: text(`${name} ${i}`), inputSchema: { type: "object", properties } };
  });
  writeFileSync(join(cwd, `${name}.json`), JSON.stringify({ tools }));
  copyFileSync(SERVER, join(cwd, "server.mjs"));
  const add = (...flags) => mwk(home, "mcp", "add", name, ...flags, "--", "node", "server.mjs", `${name}.json`);
  const { stdout } = add("--approve", add().stdout.trim().slice(-64));
  if (!stdout.includes(`tools: ${count}`)) throw new Error(stdout);
}

function mcpCalls() {
  const frontend = `{ async frontend(_, kernel) {
    const times = {};
    for (const server of ["small", "large"]) {
      times[server] = [];
      for (let i = 0; i < 300; i++) {
        const started = performance.now();
        const { isError, text } = await kernel.call("tools.call", { name: "mcp__" + server + "__tool_0", args: {} });
        if (isError) throw new Error(text);
        times[server].push(performance.now() - started);
      }
    }
    await kernel.call("terminal.write", { text: JSON.stringify(times) });
    return 0;
  } }`;
  install("mcp", "timer", { frontend: true, capabilities: { session: {}, terminal: {}, tools: {} } }, frontend);
  addServer("mcp", "small", 5);
  addServer("mcp", "large", TOOLS_EACH);
  for (const [name, times] of Object.entries(JSON.parse(mwk("mcp", "--ui", "timer").stdout)))
    console.log(`a ${name} MCP server: ${times[0].toFixed(0)} ms to start, then ${median(times).toFixed(2)} ms a call`);
}

async function firstRequest(server, home) {
  const ANTHROPIC_BASE_URL = `http://127.0.0.1:${server.address().port}`;
  const env = { ...envOf(home), ANTHROPIC_API_KEY: "benchmark-key", ANTHROPIC_BASE_URL };
  const started = performance.now();
  const child = spawn(process.execPath, [MWK, "-p", "go"], { cwd, env, stdio: "ignore" });
  const [request, response] = await once(server, "request");
  const bytes = Buffer.concat(await request.toArray()).length;
  const ms = performance.now() - started;
  response.writeHead(400).end("{}");
  await once(child, "close");
  return { ms, bytes };
}

async function startUp() {
  const parameters = { type: "object", properties: { path: { type: "string" }, limit: { type: "integer" } } };
  for (let i = 0; i < PLUGINS; i++) {
    const tools = ["find", "show", "check"].map((verb) => ({
      name: `${verb}_thing_${i}`,
      description: `Use this to ${verb} a thing of kind ${i} in the project, and get a short report about it.`,
      parameters,
    }));
    install("many", `plugin-${i}`, { capabilities: { "files.read": {} }, tools }, "{}");
  }
  for (let i = 0; i < SERVERS; i++) addServer("many", `server-${i}`, TOOLS_EACH);
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const runs = { none: [], many: [] };
  for (let i = 0; i < RUNS; i++) for (const home in runs) runs[home].push(await firstRequest(server, home));
  server.close();
  const [none, many] = Object.values(runs).map((all) => ({ ms: median(all.map(({ ms }) => ms)), bytes: all[0].bytes }));
  console.log(`first request, no plugins: ${none.ms.toFixed(1)} ms, ${none.bytes} bytes`);
  console.log(
    `with ${PLUGINS} plugins and ${SERVERS * TOOLS_EACH} MCP tools: ${(many.ms / none.ms).toFixed(3)}x (target 1.1), +${many.bytes - none.bytes} bytes (target 1500)`,
  );
}

function guardedCalls() {
  const frontend = `{ async frontend(_, kernel) {
    const times = {};
    for (const [name, args] of [["storage.get", { key: "k" }], ["files.read", { path: "a.txt" }]]) {
      times[name] = [];
      for (let i = 0; i < 3000; i++) {
        const started = performance.now();
        await kernel.call(name, args);
        times[name].push(performance.now() - started);
      }
    }
    await kernel.call("terminal.write", { text: JSON.stringify(times) });
    return 0;
  } }`;
  const capabilities = { session: {}, terminal: {}, storage: {}, "files.read": { paths: ["*.txt"] } };
  install("timer", "timer", { frontend: true, capabilities }, frontend);
  for (const [name, times] of Object.entries(JSON.parse(mwk("timer", "--ui", "timer").stdout)))
    console.log(`${name} from the sandbox: ${median(times).toFixed(3)} ms at the median (target 0.3)`);
}

try {
  guardedCalls();
  mcpCalls();
  if (!process.argv.includes("--calls")) await startUp();
} finally {
  rmSync(root, { recursive: true, force: true });
}
