import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { webServer } from "../../support/servers.ts";
import { call } from "../../support/world.ts";
import { approveAll } from "../commands/support.ts";
import { withPlugin } from "./support.ts";

test("npx fetches a server from the one host that it was granted, and keeps it in its own home", async () => {
  const w = await withPlugin();
  const manifest = { name: "greeter", version: "1.0.0", bin: { greeter: "main.js" } };
  w.put("../package/package.json", JSON.stringify(manifest));
  w.put("../package/main.js", "#!/usr/bin/env node\nconsole.log('greetings from', __dirname);\n");
  w.sh("cd .. && tar czf greeter.tgz package");
  const { port } = await webServer(({ url }, response) => {
    const versions = { "1.0.0": { ...manifest, dist: { tarball: `http://127.0.0.1:${port}/greeter.tgz` } } };
    if (url.endsWith(".tgz")) response.end(readFileSync(w.path("../greeter.tgz")));
    else response.end(JSON.stringify({ name: "greeter", "dist-tags": { latest: "1.0.0" }, versions }));
  });
  w.put(join(w.userHome, ".npmrc"), `registry=http://127.0.0.1:${port}/\naudit=false\n`);
  const profile = { project: "none", hosts: [`localhost:${port}`] };
  const steps = [call("serve", { id: "greeter", command: "npx", args: ["-y", "greeter"], profile })];
  await approveAll(w, steps);
  expect((await w.run(steps)).results[0].text).toMatch(/greetings from \/home\/sandbox\/.*\|0\|/s);
});
