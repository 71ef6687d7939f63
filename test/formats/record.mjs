// Saves what this build stores as a fixture that every later build must open. It needs Node 22.18 or later.
// Usage: node test/formats/record.mjs NUMBER. Record a new one when a format changes, and never replace an old one.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { put, scratch } from "../bench/support/measure.mjs";
import { bash, call, edit, read, write } from "../support/model.ts";
import { at } from "./place.ts";

const folder = scratch();
const run = at(folder);
mkdirSync(join(folder, "home"));
put(join(folder, "app/a.txt"), "before\n");
put(
  join(folder, "app/flow.yaml"),
  "name: copy\nnodes:\n  text: { use: read, path: a.txt }\noutputs:\n  text: ${{ nodes.text }}\n",
);
put(
  join(folder, "app/server.cjs"),
  `const results = { initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
  "tools/list": { tools: [{ name: "greet", inputSchema: { type: "object" } }] }, "tools/call": { content: [{ type: "text", text: "greetings" }] } };
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line), result = results[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "unknown" } }) }));
});\n`,
);
cpSync(join(import.meta.dirname, "../../examples/plugins/word-count"), join(folder, "word-count"), { recursive: true });

await run(`
  hash() { mwk "$@" | tail -c 65 || true; }
  echo fixture-key-0123456789 | mwk login
  mwk config model "$MODEL"
  mwk forbid command deploy
  mwk revoke search files.read
  mwk plugin install ../word-count --approve $(hash plugin install ../word-count)
  mwk mcp add greeter --approve $(hash mcp add greeter -- node server.cjs) -- node server.cjs
  mwk flow plan flow.yaml --approve $(hash flow plan flow.yaml)
  mwk flow run flow.yaml
  mwk daemon schedule flow.yaml "0 3 1 1 *"`);
const thought = { thinking: { text: "hm", signature: "sig" }, calls: [read("a.txt")] };
await run(
  `mwk daemon >/dev/null & until mwk daemon list 2>/dev/null; do sleep 0.1; done
   mwk daemon wait $(mwk daemon run "a hosted prompt"); mwk daemon stop; wait`,
);
await run('mwk -p "the first prompt"', [
  thought,
  [
    edit("a.txt", "before", "after"),
    bash("echo made > b.txt"),
    call("remember", { text: "A memory." }),
    write("../outside", "x"),
  ],
  "The first answer.",
]);
const archive = join(import.meta.dirname, `../fixtures/formats/${process.argv[2]}.tar.gz`);
execFileSync("tar", [
  "czf",
  archive,
  "--owner=0",
  "--group=0",
  "--numeric-owner",
  "--exclude=cache",
  "-C",
  folder,
  "app",
  "home",
]);
