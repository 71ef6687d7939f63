// What the proxy costs: the same curl commands inside mwk's sandbox and outside it, against a server on loopback.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { importSource, root } from "../../scripts/bundle.mjs";

const { startModel, bash, MODEL } = await importSource('export * from "./test/support/model.ts"');
const run = promisify(execFile);
const large = Buffer.alloc(200 << 20);
const site = createServer(({ url }, response) => response.end(url === "/large" ? large : "ok"));
await once(site.listen(0, "127.0.0.2"), "listening");
const at = `127.0.0.2:${site.address().port}`;

const curl = (rest) => `curl -sf ${rest} >/dev/null && echo fine`;
const steps = {
  "first command, offline": "echo fine",
  "first request (starts the proxy)": curl(`${at}/`),
  "second request": curl(`${at}/`),
  "500 requests, relayed": curl(`'${at}/[1-500]'`),
  "500 requests, a tunnel each": curl(`-p -H 'connection: close' '${at}/[1-500]'`),
  "200 MiB, relayed": curl(`${at}/large`),
  "200 MiB, tunnelled": curl(`-p ${at}/large`),
};

const folder = mkdtempSync(join(tmpdir(), "mwk-"));
const [cwd, home] = ["app", "home"].map((name) => join(folder, name));
for (const made of [cwd, home]) mkdirSync(made);
writeFileSync(join(home, "config.json"), JSON.stringify({ hosts: [at] }));
const times = Object.keys(steps).map(() => ({ inside: [], outside: [] }));
for (let round = 0; round < 5; round++) {
  const stamps = [];
  const model = await startModel(({ index }) => {
    stamps.push(performance.now());
    return index < times.length ? bash(Object.values(steps)[index]) : "done";
  });
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    MWK_HOME: home,
    ANTHROPIC_API_KEY: "unused",
    ANTHROPIC_BASE_URL: model.url,
  };
  await run(process.execPath, [join(root, "dist/mwk.cjs"), "-p", "go", "--model", MODEL], { cwd, env });
  model.close();
  for (const [index, command] of Object.values(steps).entries()) {
    if (!model.results[index]?.text.includes("fine"))
      throw new Error(`${command} failed: ${model.results[index]?.text}`);
    const start = performance.now();
    await run("bash", ["-c", command], { env });
    times[index].outside.push(performance.now() - start);
    times[index].inside.push(stamps[index + 1] - stamps[index]);
  }
}
site.close();
rmSync(folder, { recursive: true });

const median = (list) => list.sort((a, b) => a - b)[list.length >> 1];
console.table(
  Object.keys(steps).map((step, index) => {
    const [inside, outside] = [median(times[index].inside), median(times[index].outside)];
    return { step, "mwk ms": inside.toFixed(1), "bare ms": outside.toFixed(1), ratio: (inside / outside).toFixed(2) };
  }),
);
