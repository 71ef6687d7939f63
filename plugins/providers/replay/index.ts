// Stands in for a model in `mwk demo`. It sends nothing anywhere and reads none of the results.
import { definePlugin, fail } from "../../sdk/index.ts";
import { STEPS } from "./steps.ts";

export default definePlugin({
  provider: {
    async complete({ messages }, context) {
      const step = messages.filter(({ role }) => role === "assistant").length;
      const { text, calls } = STEPS[step] ?? fail("config", "The replay is over. Choose a real model with --model.");
      await context.emit({ type: "text", text });
      const parts = calls.map((call, index) => ({
        type: "tool_call" as const,
        id: `replay_${step}_${index}`,
        ...call,
      }));
      return {
        content: [{ type: "text", text }, ...parts],
        stop: calls.length > 0 ? "tool_use" : "end",
        usage: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
      };
    },
  },
});
