import { definePlugin, fail } from "mwk/sdk";

const line = ({ role, content }) => `${role}: ${content.map((part) => part.text ?? "").join("")}`;

export default definePlugin({
  provider: {
    async complete({ prefix, messages, maxTokens }, kernel) {
      const prompt = [prefix.system, ...messages.map(line), "assistant:"].join("\n\n");
      const body = new TextEncoder().encode(JSON.stringify({ prompt, n_predict: maxTokens, stop: ["\nuser:"] }));
      // The kernel adds the base URL and the key. The body arrives in pieces, and the result holds the last.
      const pieces = [];
      const response = await kernel.call(
        "model.send",
        { path: "/completion", headers: { "content-type": "application/json" }, body },
        { signal: kernel.signal, onEvent: (piece) => pieces.push(piece) },
      );
      if (response.status !== 200)
        fail(response.status >= 500 ? "retryable" : "failed", `The server said ${response.status}: ${response.body}`);
      const reply = JSON.parse(pieces.join("") + response.body);
      await kernel.emit({ type: "text", text: reply.content });
      return {
        content: [{ type: "text", text: reply.content }],
        stop: reply.stop_type === "limit" ? "length" : "end",
        usage: { input: reply.tokens_evaluated, output: reply.tokens_predicted, cacheRead: 0, cacheWrite: 0 },
      };
    },
  },
});
