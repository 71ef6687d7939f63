import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ConversationLog } from "../../../capabilities/conversation/log.ts";
import { temporaryFolder } from "../../support/folder.ts";
import { bash, read, until, world } from "../../support/world.ts";

const said = (text) => ({ type: "message", message: { role: "user", content: [{ type: "text", text }] } });

function using(path, work) {
  const log = new ConversationLog(path, () => {});
  try {
    return work(log);
  } finally {
    log.dispose();
  }
}

function onlySessionFile(w) {
  const folder = join(w.home, "projects", readdirSync(join(w.home, "projects"))[0], "sessions");
  return join(
    folder,
    readdirSync(folder).find((name) => name.endsWith(".jsonl")),
  );
}

test("a log cut at any byte opens, takes more, and keeps every whole entry", () => {
  const path = join(temporaryFolder(), "log.jsonl");
  const entries = [said("one \u2028 line"), said("two 🐑")];
  using(path, (log) => log.append(entries));
  const bytes = readFileSync(path);
  for (let length = 0; length <= bytes.length; length++) {
    writeFileSync(path, bytes.subarray(0, length));
    const whole = entries.slice(0, Math.max(0, bytes.toString("latin1", 0, length).split("\n").length - 2));
    using(path, (log) => log.load() && log.append([said("three")]));
    expect(using(path, (log) => log.load())).toEqual([...whole, said("three")]);
  }
});

test("a session with a damaged line and half a character resumes, and the damage is reported", async () => {
  const w = world({ a: "1" });
  await w.run([read("a"), read("a")]);
  const path = onlySessionFile(w);
  writeFileSync(path, readFileSync(path, "utf8").split("\n").with(2, "{oops").with(5, "[]").join("\n"));
  appendFileSync(path, `${JSON.stringify(said("half \ud83d"))}\n`);
  const run = await w.run([], { args: ["--continue"] });
  expect([run.code, run.stderr]).toEqual([0, expect.stringContaining("damaged at line 3, 6")]);
  expect(run.sent).toContain("half \ufffd");
});

test("a session that is open elsewhere can be forked but not resumed, until its owner dies", async () => {
  const w = world();
  const { child, done } = await w.begin([bash("touch started; sleep 60")], { prompt: "the first prompt" });
  await until(() => w.has("started"));
  const [{ id, title, inUse }] = JSON.parse((await w.mwk(["sessions", "--json"])).stdout);
  expect([title, inUse]).toEqual(["the first prompt", true]);
  expect(await w.run([], { args: ["--resume", id] })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--fork"),
  });
  expect((await w.run([], { args: ["--resume", id, "--fork"], prompt: "only in the fork" })).sent).toContain(
    "the first prompt",
  );
  child.kill("SIGKILL");
  await done;
  const resumed = await w.run([], { args: ["--resume", id] });
  expect([resumed.code, resumed.sent.includes("only in the fork")]).toEqual([0, false]);
});
