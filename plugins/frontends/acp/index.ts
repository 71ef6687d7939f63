// The Agent Client Protocol over standard input and output. The editor shows things; every effect stays in the kernel.
import { ndJsonStream } from "@agentclientprotocol/sdk";
import { definePlugin, type Kernel } from "../../sdk/index.ts";
import { createAgent } from "./agent.ts";
import { relayApprovals } from "./approvals.ts";

function standardStreams(kernel: Kernel, signal: AbortSignal) {
  const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];
  const output = new WritableStream<Uint8Array>({
    write: async (bytes) => void (await kernel.call("terminal.write", { text: decoder.decode(bytes) })),
  });
  const input = new TransformStream<Uint8Array, Uint8Array>();
  const writer = input.writable.getWriter();
  kernel
    .call(
      "terminal.read",
      {},
      { signal, onEvent: (event) => event.type === "data" && writer.write(encoder.encode(event.text)) },
    )
    .then(
      () => writer.close(),
      (error) => writer.abort(error),
    )
    .catch(() => {});
  return ndJsonStream(output, input.readable);
}

export default definePlugin({
  async frontend({ version }, context) {
    const quit = new AbortController();
    const connection = createAgent(context, version).connect(standardStreams(context, quit.signal));
    context.signal.addEventListener("abort", () => connection.close());
    try {
      await Promise.race([connection.closed, relayApprovals(context, connection.client, quit.signal)]);
      return 0;
    } finally {
      quit.abort();
    }
  },
});
