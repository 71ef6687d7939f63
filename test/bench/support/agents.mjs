// How to start each agent against a scripted model, and how it spells three kinds of step.
// Peers run unattended, with telemetry and update checks off, and otherwise on their defaults.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { bash, call, edit, MODEL, read, replyEvents, sse } from "../../support/model.ts";
import { MWK, memoryOf, put } from "./measure.mjs";

const peer = (name) => join(process.env.PEERS ?? "", "node_modules/.bin", name);
const exec = (cmd) => call("exec_command", { cmd });

export const AGENTS = {
  mwk: { launch: () => [[MWK, "-p", "go", "--model", MODEL]], bash, read, edit },
  pi: {
    launch(home, baseUrl) {
      put(join(home, ".pi/agent/models.json"), JSON.stringify({ providers: { anthropic: { baseUrl } } }));
      return [[peer("pi"), "-p", "--model", MODEL, "go"], { PI_OFFLINE: "1" }];
    },
    bash,
    read,
    edit,
  },
  claude: {
    launch: () => [
      [
        peer("claude"),
        "-p",
        "go",
        "--model",
        MODEL.split("/")[1],
        "--permission-mode=acceptEdits",
        "--allowedTools=Bash,Read,Edit",
      ],
      { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
    ],
    bash: (command) => call("Bash", { command }),
    read: (path) => call("Read", { file_path: path }),
    edit: (path, from, to) => call("Edit", { file_path: path, old_string: from, new_string: to }),
  },
  codex: {
    launch(home, url) {
      const provider = `{ name = "bench", base_url = "${url}/v1", wire_api = "responses", env_key = "ANTHROPIC_API_KEY" }`;
      const quiet = "check_for_update_on_startup = false\nanalytics.enabled = false";
      put(
        join(home, ".codex/config.toml"),
        `model = "gpt-5.1-codex"\nmodel_provider = "bench"\n${quiet}\nmodel_providers.bench = ${provider}\n`,
      );
      return [[peer("codex"), "exec", "-s", "workspace-write", "go"]];
    },
    bash: exec,
    read: (path) => exec(`cat ${path}`),
    edit: (path, from, to) =>
      exec(`apply_patch <<'END'\n*** Begin Patch\n*** Update File: ${path}\n@@\n-${from}\n+${to}\n*** End Patch\nEND`),
  },
};

function responsesEvents(step, id) {
  const item = step
    ? {
        type: "function_call",
        id: `fc_${id}`,
        call_id: `call_${id}`,
        name: step.name,
        arguments: JSON.stringify(step.args),
      }
    : { type: "message", id: `msg_${id}`, role: "assistant", content: [{ type: "output_text", text: "done" }] };
  const response = { id: `resp_${id}`, usage: { input_tokens: 1000, output_tokens: 50, total_tokens: 1050 } };
  return [
    { type: "response.created", response },
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response },
  ].map(sse);
}

/** Runs an agent through `steps`. The model answers at once and parses nothing, so only the agent is timed. */
export async function drive(name, { cwd, home, steps, weigh = false }) {
  const requests = [];
  let [child, mib] = [];
  const server = createServer(async (incoming, response) => {
    const at = performance.now();
    const body = Buffer.concat(await incoming.toArray());
    const isResponses = incoming.url.includes("/responses");
    if (incoming.method !== "POST" || !(isResponses || /\/messages(\?|$)/.test(incoming.url)))
      return response.writeHead(404).end("{}");
    // A request without tools, such as one for a title, is no step.
    const isStep = body.includes('"tools":[{');
    const [index, step] = [requests.length, isStep && steps[requests.length]];
    if (weigh && isStep && !step) mib = memoryOf(child.pid);
    const events = isResponses
      ? responsesEvents(step, index)
      : replyEvents(step ? { calls: [step] } : { text: "done" }, index);
    response.writeHead(200, { "content-type": "text/event-stream" }).end(events.join(""));
    if (isStep) requests.push({ at, body, answeredAt: performance.now() });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const [[command, ...args], own] = AGENTS[name].launch(home, url);
  const env = {
    HOME: home,
    PWD: cwd,
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
    SHELL: "/bin/bash",
    LANG: "C.UTF-8",
  };
  const began = performance.now();
  child = spawn(command, args, {
    cwd,
    env: { ...env, ANTHROPIC_API_KEY: "sk-ant-bench-0123456789abcdef", ANTHROPIC_BASE_URL: url, ...own },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const output = Promise.all([child.stdout.toArray(), child.stderr.toArray()]);
  const [code] = await once(child, "exit");
  const wall = performance.now() - began;
  server.closeAllConnections();
  server.close();
  if (code !== 0 || requests.length !== steps.length + 1)
    throw new Error(`${name} failed (${code}): ${(await output).join("")}`);
  const gaps = requests.slice(1).map(({ at }, index) => at - requests[index].answeredAt);
  return { wall, mib, gaps, requests, first: requests[0].at - began, bytes: requests[0].body.length };
}
