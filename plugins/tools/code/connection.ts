// JSON-RPC with a program that the kernel runs in a sandbox.
import {
  createMessageConnection,
  Emitter,
  type MessageConnection,
  ReadableStreamMessageReader,
  WriteableStreamMessageWriter,
} from "vscode-jsonrpc/node";
import type { Kernel } from "../../sdk/index.ts";

export interface Connection {
  rpc: MessageConnection;
  /** Resolves, with the reason, when the program is gone. */
  ended: Promise<string>;
  stop(): void;
}

export async function connect(lease: Kernel, [command = "", ...args]: string[]): Promise<Connection> {
  const id = `lsp-${Math.random().toString(36).slice(2)}`;
  const output = new Emitter<Uint8Array>();
  const never = new Emitter<void>().event;
  const reader = new ReadableStreamMessageReader({
    onData: output.event,
    onClose: never,
    onError: never,
    onEnd: never,
  });
  const writer = new WriteableStreamMessageWriter({
    onClose: never,
    onError: never,
    onEnd: never,
    end() {},
    async write(data: Uint8Array | string) {
      const bytes = typeof data === "string" ? new TextEncoder().encode(data) : new Uint8Array(data);
      // A failure to write means that the program has gone, which `ended` reports.
      await lease.call("servers.write", { id, bytes }).catch(() => {});
    },
  });
  const rpc = createMessageConnection(reader, writer);
  rpc.listen();
  const stopping = new AbortController();
  return new Promise((resolve, reject) => {
    const running = lease.call(
      "servers.run",
      { id, command, args, profile: { project: "read" } },
      {
        signal: stopping.signal,
        onEvent(event) {
          if (event.type === "stdout") output.fire(event.bytes);
          else if (event.type === "started") resolve({ rpc, ended, stop: () => stopping.abort() });
        },
      },
    );
    const ended = running
      .then(
        ({ exitCode, stderr }) => `${command} exited with ${exitCode}. ${stderr.slice(-300)}`.trim(),
        (error: Error) => {
          reject(error);
          return error.message;
        },
      )
      .finally(() => rpc.dispose());
    void ended.then((reason) => reject(new Error(reason)));
  });
}
