// Runs inside a bundled plugin's thread.
import { readFileSync } from "node:fs";
import { type MessagePort, parentPort } from "node:worker_threads";
import { loadCompiled } from "./compiled.ts";
import { builtFile } from "./paths.ts";
import pureModules from "./pure-modules.json" with { type: "json" };
import { type Plugin, servePlugin } from "./serve.ts";

for (const name of ["fetch", "WebSocket", "EventSource"]) Reflect.deleteProperty(globalThis, name);
for (const name of ["getBuiltinModule", "binding", "dlopen", "mainModule"]) Reflect.deleteProperty(process, name);

function requirePure(name: string): unknown {
  if (pureModules.includes(name.replace(/^node:/, ""))) return require(name);
  if (/^wasm\/[\w.-]+\.wasm$/.test(name)) return readFileSync(builtFile(name));
  throw new Error(`A plugin cannot load ${name}: it reaches the world through the kernel.`);
}

const port = parentPort as MessagePort;
port.once("message", ({ bundle, cacheFolder }: { bundle: string; cacheFolder: string }) => {
  const { exports, save } = loadCompiled(bundle, cacheFolder, requirePure);
  const plugin = (exports as { default: Plugin }).default;
  servePlugin(
    { handle: (...call) => plugin.handle(...call).finally(call[0] ? save : undefined) },
    { send: (message) => port.postMessage(message), listen: (receive) => port.on("message", receive) },
  );
});
