import { expect, test } from "vitest";
import { install, tool, writePlugin } from "../support/plugins.ts";
import { bash, call, read, world } from "../support/world.ts";

test("a tool can neither drive a session nor draw on the terminal, whatever its manifest asks for", async () => {
  const w = world();
  const manifest = { capabilities: { session: {}, terminal: {} }, tools: [tool("attempt")] };
  const attempt = `{ tools: { attempt: ({ name, args }, kernel) => kernel.call(name, args).then(() => "done") } }`;
  await install(w, writePlugin(w, "poser", manifest, attempt));
  const run = await w.run([
    call("attempt", { name: "session.open", args: {} }),
    call("attempt", { name: "terminal.write", args: { text: "x" } }),
  ]);
  expect(run.results).toEqual(Array(2).fill({ isError: true, text: expect.stringContaining("does not hold") }));
});

test("bans still hold in a subfolder that a command has made a repository of its own", async () => {
  const w = world({
    "pkg/data/a.csv": "rows",
    "pkg/b": "open",
    ".mindweave/config.json": '{"forbid":{"command":["date"]}}',
  });
  const cwd = w.path("pkg");
  await w.mwk(["forbid", "path", "data"], { cwd });
  await w.run([bash("git init -q")], { cwd });
  expect(w.has("pkg/.git")).toBe(true);
  const run = await w.run([read("data/a.csv"), bash("date"), read("b")], { cwd });
  expect(run.results.map(({ text }) => text)).toEqual(
    ["forbidden", "forbidden", "open"].map((word) => expect.stringContaining(word)),
  );
});
