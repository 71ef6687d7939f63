import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { KEYS, openPty } from "../../support/pty.ts";
import { MODEL, MWK, sse } from "../../support/world.ts";

/** Starts mwk in a pseudo-terminal. `ready` is what it shows once it has started. */
export async function open(w, args = [], { env = {}, ready = " · sandbox · ", ...size } = {}) {
  const pty = openPty([process.execPath, MWK, ...args], { cwd: w.cwd, env: { ...w.env, ...env }, ...size });
  onTestFinished(() => pty.close());
  const onScreen = (text) => pty.see(() => pty.screen().includes(text));
  if (ready) await pty.see(ready);
  return Object.assign(pty, {
    onScreen,
    send: (text) => pty.type(text + KEYS.enter),
    /** Waits for `text` and for the end of the turn. */
    settled: (text) => pty.see(() => pty.text().includes(text) && !/Esc (interrupts|declines)/.test(pty.screen())),
    /** Waits until a prompt about `subject` takes keys. */
    asked: (subject) => pty.see(() => pty.screen().includes(subject) && pty.screen().includes("Choose by key")),
    quit() {
      pty.type(KEYS.ctrlD);
      return pty.exited;
    },
  });
}

/** The same against a scripted model. */
export async function chat(w, script, args = [], options = {}) {
  const model = await w.model(script);
  const pty = await open(w, ["--model", MODEL, ...args], { ...options, env: { ...model.env, ...options.env } });
  return Object.assign(pty, { model });
}

/** A step of the scripted model that sends each piece by itself, and ends once they run out. */
export const streamed = (pieces) => ({
  async respond(response) {
    const send = (...events) => response.write(events.map(sse).join(""));
    response.writeHead(200, { "content-type": "text/event-stream" });
    send(
      { type: "message_start", message: { role: "assistant", content: [], usage: { input_tokens: 10 } } },
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    );
    for await (const text of pieces) {
      if (response.destroyed) return;
      send({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } });
      await sleep(3);
    }
    send(
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 10 } },
      { type: "message_stop" },
    );
    response.end();
  },
});

export function descendants(pid) {
  try {
    return readdirSync(`/proc/${pid}/task`)
      .flatMap((thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").split(" ").filter(Boolean))
      .flatMap((child) => [Number(child), ...descendants(child)]);
  } catch {
    return [];
  }
}
