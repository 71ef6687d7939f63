import { expect, onTestFinished, test } from "vitest";
import { world } from "../support/world.ts";
import { startLlama } from "./llama.mjs";

// One project for all three: its path is in the prompt, which a CPU then has to read only once.
test("a real model reads, answers and runs a command through anthropic, openai and compatible", async () => {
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
    w.config({ models: { [model]: { max_output: 150 } }, budget: { steps: 4 }, stall_seconds: 800 });
    const ask = async (prompt) => {
      const run = await w.mwk(["-p", prompt, "--json", "--model", model], { env });
      expect(run.code, run.output).toBe(0);
      const events = run.stdout.trim().split("\n").map(JSON.parse);
      const calls = events.flatMap(({ type, name, args }) => (type === "tool_start" ? { name, args } : []));
      const answer = events.at(-1).text;
      console.log(JSON.stringify({ model, prompt, calls, answer }));
      expect(events.findLast(({ type }) => type === "usage").usage.cacheRead).toBeGreaterThan(0);
      return answer;
    };
    expect.soft(await ask("Read the file notes.txt and tell me what it says.")).toContain("Tuesday");
    await ask("Call the bash tool with the command: cp notes.txt copy.txt");
    expect(w.text("copy.txt")).toBe("The launch is on Tuesday.\n");
    w.sh("rm copy.txt");
  }
}, 1_800_000);
