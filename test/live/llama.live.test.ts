import { expect, onTestFinished, test } from "vitest";
import { world } from "../support/world.ts";
import { startLlama } from "./llama.mjs";

// A model this small needs the call spelled out: left to itself, it invents paths.
const PROMPT = "Call the bash tool with the command: cat notes.txt | tee copy.txt";

// One project for all three: its path is in the prompt, which a CPU then has to read only once.
test("a real model has a command run, and takes its result, through anthropic, openai and compatible", async () => {
  const { url, stop } = await startLlama();
  onTestFinished(stop);
  const env = {
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: "unused",
    OPENAI_BASE_URL: `${url}/v1`,
    OPENAI_API_KEY: "unused",
    COMPATIBLE_BASE_URL: `${url}/v1`,
  };
  const w = world({ "notes.txt": "The launch is on Tuesday.\n" });

  for (const provider of ["anthropic", "openai", "compatible"]) {
    const model = `${provider}/local`;
    w.config({ models: { [model]: { max_output: 150 } }, budget: { steps: 2 }, stall_seconds: 800 });
    const run = await w.mwk(["-p", PROMPT, "--json", "--model", model], { env });
    // It may repeat its call rather than answer, and then the budget of steps ends the run.
    expect([0, 4], run.output).toContain(run.code);
    const events = run.stdout.trim().split("\n").map(JSON.parse);
    const calls = events.flatMap(({ type, name, args }) => (type === "tool_start" ? { name, args } : []));
    const answer = events.at(-1).text;
    console.log(JSON.stringify({ model, calls, answer }));
    // The server took the call and its result back, and found the first request in its cache.
    const [first, second] = events.filter(({ type }) => type === "usage");
    expect(second.usage.cacheRead).toBeGreaterThanOrEqual(first.context - first.usage.output);
    expect(second.context - second.usage.output).toBeGreaterThan(first.context);
    expect(w.text("copy.txt")).toBe("The launch is on Tuesday.\n");
    w.sh("rm copy.txt");
  }
}, 1_800_000);
