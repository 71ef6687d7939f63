import { expect, test } from "vitest";
import { serverSecretName } from "../../../capabilities/servers/names.ts";
import { webServer } from "../../support/servers.ts";
import { call, canary, until } from "../../support/world.ts";
import { approveAll, pathWithout, pidsWith, uniqueSleep } from "../commands/support.ts";
import { withPlugin } from "./support.ts";

const serve = (id, script, more = {}) =>
  call("serve", { id, command: "sh", args: ["-c", script], profile: { project: "none" }, ...more });

test("a server gets its input, its own home and its own variables, and nothing else", async () => {
  const w = await withPlugin({ "a.txt": "project-text" });
  const secret = canary();
  w.put(`${w.home}/.env`, `${serverSecretName("host", "one", "GRANTED")}=${secret}\n`);
  const run = await w.run([
    serve("one", 'rev; echo "${#GRANTED}"; echo kept > ~/note; echo "$GRANTED" >&2; exit 3', {
      input: "olleh\n",
      secrets: ["GRANTED"],
    }),
    serve("two", `cat ~/note ${w.path("a.txt")} /proc/*/environ /proc/*/cmdline | tr '\\0' ' ' | rev`),
    serve("two", "true", { secrets: ["GRANTED"] }),
    serve("one", "cat ~/note; head -c 1000000 /dev/zero | wc -c"),
    serve("one", "", { command: "no-such-program" }),
  ]);
  const [first, other, stolen, again, missing] = run.results.map(({ text }) => text);
  expect(first).toMatch(/hello\n33\n\|3\|\[redacted:/);
  expect(other.match(/No such file/g)).toHaveLength(2);
  expect(stolen).toContain("No GRANTED is saved");
  expect(again).toContain("kept\n1000000\n");
  expect(missing).toContain("There is no program");
  for (const value of [secret, w.key])
    expect(run.sent).not.toMatch(new RegExp(`${value}|${[...value].reverse().join("")}`));
});

test("an installed plugin's server needs consent for the project or a host, and gets masks and only that host", async () => {
  const w = await withPlugin({ "a.txt": "project-text" });
  const secret = canary();
  w.put(".env", `TOKEN=${secret}\n`);
  const [allowed, other] = await Promise.all([1, 2].map(() => webServer((_, response) => response.end("served"))));
  const get = (port) =>
    `node -e 'http.get("http://127.0.0.1:${port}", (r) => r.pipe(process.stdout)).on("error", () => {})'`;
  const steps = [
    serve("reader", "cat a.txt; rev .e*; touch new", { profile: { project: "read" } }),
    serve("writer", "touch made .mcp.json", { profile: { project: "write" } }),
    serve("caller", `${get(allowed.port)}; ${get(other.port)}`, {
      profile: { project: "none", hosts: [`localhost:${allowed.port}`] },
    }),
  ];
  expect(await approveAll(w, steps)).toBe(3);
  const run = await w.run(steps);
  expect(run.results[0].text).toMatch(/project-text.*Read-only/s);
  w.expectNoLeak(run, secret);
  expect(["new", "made", ".mcp.json"].filter(w.has)).toEqual(["made"]);
  expect(run.results[2].text).toContain("served|0|");
  expect([allowed.accepted, other.accepted]).toEqual([1, 0]);
});

test("servers die with mwk, and without a sandbox they run only if allowed by name", async () => {
  const w = await withPlugin();
  const env = { PATH: pathWithout(w) };
  const sleep = uniqueSleep();
  const steps = [serve("sleeper", `setsid sleep ${sleep} & sleep ${sleep}`)];
  expect((await w.run(steps, { env })).results[0].text).toContain("allow_unsandboxed");
  w.config({ allow_unsandboxed: ["host"] });
  for (const options of [{}, { env }]) {
    const { child } = await w.begin(steps, options);
    await until(() => pidsWith(sleep).length === 2);
    child.kill("SIGKILL");
    await until(() => pidsWith(sleep).length === 0);
  }
});

test("a plugin that may run ls can run no other form of it", async () => {
  const w = await withPlugin({ ls: "#!/bin/sh\ntouch marker\n" }, { commands: { prefixes: ["ls"] } });
  w.sh("chmod +x ls");
  const forms = ["ls", "./ls", "ls && touch marker", "ls > marker", "ls $(touch marker)", "PATH=. ls"];
  const run = await w.run(forms.map((command) => call("run", { command })));
  expect(run.results.map(({ isError }) => isError)).toEqual([false, true, true, true, true, true]);
  expect(w.has("marker")).toBe(false);
});
