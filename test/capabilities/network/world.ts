// A real kernel whose resolver and dialer are stubs: whatever it dials is a test's own server on loopback.
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { outsideOf } from "../../../capabilities/network/hosts.ts";
import { Kernel } from "../../../kernel/kernel.ts";
import { findProject } from "../../../kernel/project.ts";

vi.mock("../../../sandbox/paths.ts", async (original) => ({
  ...(await original()),
  builtFile: (...parts) => join(import.meta.dirname, "../../../dist", ...parts),
}));

/** Only ever a label for the stub dialer. */
export const PUBLIC = "93.184.216.34";

/** `names` maps names to addresses, PUBLIC by default. `answer` plays the person; without it nobody is there. */
export function world({ port = 0, config = {}, env = {}, names = {}, answer = undefined, secrets = "" } = {}) {
  const base = mkdtempSync(join(tmpdir(), "mwk-"));
  const [root, home] = ["app", "home/.mindweave"].map((name) => join(base, name));
  for (const folder of [root, home]) mkdirSync(folder, { recursive: true });
  writeFileSync(join(home, "config.json"), JSON.stringify(config));
  writeFileSync(join(home, ".env"), secrets);
  const launch = { PATH: process.env.PATH, HOME: join(base, "home"), ...env };
  const kernel = new Kernel({ project: findProject(launch, root), env: launch });
  const session = kernel.openSession();
  onTestFinished(async () => {
    await kernel.close();
    rmSync(base, { recursive: true });
  });

  const [resolved, dialled, asked] = [[], [], []];
  Object.assign(outsideOf(kernel), {
    async resolve(host) {
      resolved.push(host);
      return names[host]?.() ?? [PUBLIC];
    },
    async dial({ host, port: wanted, addresses }) {
      dialled.push(`${host}:${wanted} at ${addresses}`);
      const socket = connect(port, "127.0.0.1");
      await once(socket, "connect");
      return socket;
    },
  });
  if (answer)
    kernel.broker.listen(({ request }) => {
      if (!request) return;
      asked.push(request.summary);
      const reach = answer(request);
      if (reach !== "wait") setImmediate(() => kernel.broker.answer(request.hash, { allow: !!reach, reach }));
    }, session.signal);

  const as = (manifest = {}) =>
    kernel.actAs({ manifest: { name: "tester", capabilities: { network: {}, servers: {} }, ...manifest } }, session);
  return { kernel, session, home, as, resolved, dialled, asked };
}
