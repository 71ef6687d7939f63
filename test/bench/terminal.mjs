// Times the terminal front end in a pseudo-terminal: launch, key to echo while a reply streams, and idle CPU.
//   PEERS=DIR node test/bench/terminal.mjs [launch] [echo]
// DIR is an npm prefix that holds any of Claude Code, Codex, pi and opencode. Needs Node 22.18 or later, and Linux.
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openPty } from "../support/pty.ts";

// Everything runs in a network namespace that has only loopback, so no agent reaches anything but the mock.
if (!process.env.BENCH_SEALED) {
  const sealed = ["-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...process.argv];
  process.exit(spawnSync("unshare", sealed, { stdio: "inherit", env: { ...process.env, BENCH_SEALED: "1" } }).status);
}

const LAUNCHES = Number(process.env.RUNS ?? 11);
const KEYSTROKES = 1000;
const MESSAGES = 2000;
const IDLE_SECONDS = 10;
const KEY = "sk-ant-bench-0123456789abcdef0123";
const MODEL = "claude-sonnet-4-5";
const MWK = resolve(import.meta.dirname, "../../dist/mwk.cjs");
const peer = (name) => join(process.env.PEERS ?? "/nonexistent", "node_modules/.bin", name);
const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];

const scratch = mkdtempSync(join(tmpdir(), "mwk-bench-"));
const cwd = join(scratch, "project");
function put(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof text === "string" ? text : JSON.stringify(text));
}
put(join(cwd, "notes.txt"), "hello\n");
execFileSync("git", ["init", "-q"], { cwd });

const PASSAGE = [
  "## What changed\n\nThe parser now keeps **byte offsets**, so `edit` can splice without decoding the file again. ",
  "That matters for large inputs, where the second pass took most of the time — and for 日本語 text.\n\n",
  "- the scanner reads each chunk once\n- errors name the line and the column\n\n",
  "```ts\nexport function splice(bytes: Uint8Array, at: number) {\n  // no copy\n  return bytes.subarray(0, at);\n}\n```\n\n",
].join("");

/** Asks for tool calls until the session is long enough. Told to, it streams Markdown at 1,200 characters a second. */
const server = createServer(async (request, response) => {
  const { messages = [] } = JSON.parse(Buffer.concat(await request.toArray()).toString() || "{}");
  const send = (type, data) => response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`);
  const last = JSON.stringify(messages.at(-1) ?? "");
  const calls = messages.length < MESSAGES && JSON.stringify(messages[0] ?? "").includes("fill the session");
  response.writeHead(200, { "content-type": "text/event-stream" });
  send("message_start", {
    message: { role: "assistant", content: [], usage: { input_tokens: 100, output_tokens: 0 } },
  });
  if (calls) {
    const id = `call_${messages.length}`;
    send("content_block_start", { index: 0, content_block: { type: "tool_use", id, name: "glob", input: {} } });
    send("content_block_delta", { index: 0, delta: { type: "input_json_delta", partial_json: `{"pattern":"${id}"}` } });
  } else {
    const say = (text) => send("content_block_delta", { index: 0, delta: { type: "text_delta", text } });
    send("content_block_start", { index: 0, content_block: { type: "text", text: "" } });
    for (let at = 0; last.includes("stream") && !response.destroyed; at = (at + 12) % PASSAGE.length) {
      say(PASSAGE.repeat(2).slice(at, at + 12));
      await sleep(10);
    }
    say("The session is full.");
  }
  send("content_block_stop", { index: 0 });
  send("message_delta", { delta: { stop_reason: calls ? "tool_use" : "end_turn" }, usage: { output_tokens: 10 } });
  send("message_stop");
  response.end();
}).listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${server.address().port}`;

/** Each is past its first-run questions, with update checks and telemetry off. `prompt` shows once it takes input. */
const AGENTS = {
  mwk: () => ({ argv: [MWK, "--model", `anthropic/${MODEL}`], prompt: /^›/m }),
  claude(home) {
    put(join(home, ".claude.json"), {
      hasCompletedOnboarding: true,
      customApiKeyResponses: { approved: [KEY.slice(-20)] },
      projects: { [cwd]: { hasTrustDialogAccepted: true } },
    });
    return { argv: [peer("claude")], env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" }, prompt: /^[❯>]/m };
  },
  codex(home) {
    const config = [
      'model = "bench"\nmodel_provider = "bench"\ncheck_for_update_on_startup = false\n[analytics]\nenabled = false',
      `[model_providers.bench]\nname = "bench"\nbase_url = "${url}/v1"\nenv_key = "ANTHROPIC_API_KEY"`,
      `[projects."${cwd}"]\ntrust_level = "trusted"`,
    ];
    put(join(home, ".codex/config.toml"), config.join("\n"));
    return { argv: [peer("codex")], prompt: /^›/m };
  },
  pi: () => ({ argv: [peer("pi"), "--model", `anthropic/${MODEL}`], env: { PI_OFFLINE: "1" }, prompt: /^───/m }),
  opencode(home) {
    put(join(home, ".config/opencode/opencode.json"), { autoupdate: false });
    const env = {
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      npm_config_offline: "true",
    };
    return { argv: [peer("opencode")], env, prompt: /Ask anything/ };
  },
};

/** The clock starts once the pseudo-terminal exists, and stops when a key that only an editor obeys has worked. */
async function launch(name, args = []) {
  const home = join(scratch, name);
  mkdirSync(home, { recursive: true });
  const { argv, env, prompt } = AGENTS[name](home);
  const PATH = `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`;
  const pty = openPty(["sh", "-c", 'echo waiting; read go; exec "$@"', "sh", ...argv, ...args], {
    cwd,
    env: { HOME: home, PATH, LANG: "C.UTF-8", ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: url, ...env },
    columns: 120,
    rows: 40,
  });
  try {
    await pty.see("waiting");
    const start = performance.now();
    pty.type("\r");
    await pty.see(prompt);
    const type = () => pty.type("zx\x1b[Dq");
    // Some drop what is typed just after their prompt appears.
    const again = setInterval(type, 25);
    type();
    await pty.see(/zq+z*x|zqzq/).finally(() => clearInterval(again));
    return { pty, ms: performance.now() - start };
  } catch (error) {
    await pty.close();
    throw error;
  }
}

async function benchLaunch() {
  const names = Object.keys(AGENTS).filter((name) => existsSync(name === "mwk" ? MWK : peer(name)));
  const times = new Map(names.map((name) => [name, []]));
  for (let round = 0; round <= LAUNCHES; round++)
    for (const name of names) {
      const { pty, ms } = await launch(name);
      if (round > 0) times.get(name).push(ms);
      // The first launch fills caches: it gets the time to do so, and is quit as a person would quit it.
      for (let presses = 0; round === 0 && presses < 4; presses++) await sleep(400).then(() => pty.type("\x03"));
      if (round === 0) await Promise.race([pty.exited, sleep(2000)]);
      await pty.close();
      await sleep(300);
    }
  const medians = Object.fromEntries([...times].map(([name, values]) => [name, percentile(values, 0.5)]));
  for (const [name, ms] of Object.entries(medians)) console.log(`launch ${name.padEnd(9)} ${ms.toFixed(0)} ms`);
  const { mwk, ...peers } = medians;
  if (names.length > 1)
    console.log(`launch ratio     ${(mwk / Math.min(...Object.values(peers))).toFixed(2)} of the best peer's`);
}

/** Nanoseconds on a CPU, over all threads of a process and its descendants. */
function cpuTime(pid) {
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => {
    const read = (file) => readFileSync(`/proc/${pid}/task/${thread}/${file}`, "utf8").split(" ").filter(Boolean);
    return read("children").reduce((all, child) => all + cpuTime(child), sum + Number(read("schedstat")[0]));
  }, 0);
}

async function benchEcho() {
  const { pty } = await launch("mwk");
  try {
    pty.type("\x03fill the session\r");
    // The whole session is built in this one process, so all of it has been on the screen.
    for (let step = 1; step < MESSAGES; step += 200) await pty.see(`call_${step}`);
    await pty.see(() => /session is full/.test(pty.screen()) && !pty.screen().includes("Esc interrupts"));
    pty.type("stream\r");
    await pty.see(() => pty.screen().includes("What changed"));
    const delays = [];
    for (let draft = ""; delays.length < KEYSTROKES; await sleep(10 + Math.random() * 30)) {
      if (draft.length === 60) {
        pty.type("\x15");
        draft = "";
      }
      draft += String.fromCharCode(97 + (delays.length % 26));
      const start = performance.now();
      pty.type(draft.at(-1));
      await pty.see(() => pty.screen().includes(`› ${draft}\n`));
      delays.push(performance.now() - start);
    }
    const shown = [0.5, 0.99, 1].map((share) => `p${share * 100} ${percentile(delays, share).toFixed(1)} ms`);
    console.log(`key to echo      ${shown.join(", ")} (${KEYSTROKES} keys, streaming into ${MESSAGES} messages)`);

    pty.type("\x1b");
    await pty.see(() => pty.screen().includes("Interrupted"));
    // V8 tidies its heaps once after a burst of work.
    await sleep(30_000);
    const before = cpuTime(pty.pid());
    await sleep(IDLE_SECONDS * 1000);
    console.log(`idle             ${((cpuTime(pty.pid()) - before) / 1e6).toFixed(1)} ms of CPU in ${IDLE_SECONDS} s`);
  } finally {
    await pty.close();
  }
}

const wanted = (name) => process.argv.length === 2 || process.argv.includes(name);
try {
  if (wanted("launch")) await benchLaunch();
  if (wanted("echo")) await benchEcho();
} finally {
  server.close().closeAllConnections();
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}
