// The two transports, over the kernel's operations. Both cut off a server that floods.
import { deserializeMessage, StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import type { Kernel, McpConnect } from "../sdk/index.ts";

const MAX_MESSAGE = 16 * 2 ** 20;
const WINDOW_MS = 10_000;
const MAX_MESSAGES_IN_WINDOW = 20_000;
const MAX_CHARACTERS_IN_WINDOW = 16 * MAX_MESSAGE;
/** Stands in for the server's own URL, which may hold a key and so stays with the kernel. */
const ENDPOINT = "https://server.invalid/";

export type Channel = Transport & { ended?: Promise<unknown> };

/** Ends the connection, for a reason that the person is shown. */
type Stop = (problem: string) => void;

class Meter {
  private window = { since: 0, messages: 0, characters: 0 };

  constructor(private readonly stop: Stop) {}

  /** `unfinished` is the length so far of the message being read. */
  admits(messages: number, characters: number, unfinished: number): boolean {
    if (Date.now() - this.window.since > WINDOW_MS) this.window = { since: Date.now(), messages: 0, characters: 0 };
    this.window.messages += messages;
    this.window.characters += characters;
    const isFlood = this.window.messages > MAX_MESSAGES_IN_WINDOW || this.window.characters > MAX_CHARACTERS_IN_WINDOW;
    if (unfinished > MAX_MESSAGE) this.stop("It sent a message of over 16 MiB.");
    else if (isFlood) this.stop("It flooded the connection.");
    return !isFlood && unfinished <= MAX_MESSAGE;
  }
}

export class ProgramTransport implements Channel {
  onclose?: Transport["onclose"];
  onmessage?: Transport["onmessage"];
  /** Settles once the process is gone. */
  ended?: Promise<unknown>;
  /** The library knows a transport for stdio by these two. */
  readonly pid = null;
  readonly stderr = null;
  private readonly closing = new AbortController();
  private readonly decoder = new TextDecoder();
  private readonly meter: Meter;
  private unfinished = "";

  constructor(
    private readonly kernel: Kernel,
    private readonly target: McpConnect,
    private readonly stop: Stop,
  ) {
    this.meter = new Meter(stop);
  }

  start(): Promise<void> {
    const { server, writes } = this.target;
    const { signal } = this.closing;
    return new Promise((started, failed) => {
      const running = this.kernel.call(
        "mcp.run",
        { server, writes },
        { signal, onEvent: (event) => (event.type === "started" ? started() : this.read(event.bytes)) },
      );
      this.ended = running
        .then(({ exitCode, stderr }) => {
          throw new Error(
            `It exited${exitCode === undefined ? "" : ` with code ${exitCode}`}. ${stderr.trim().slice(-2000)}`,
          );
        })
        .catch((error: Error) => {
          if (!signal.aborted) this.stop(error.message.trim());
          failed(error);
          this.onclose?.();
        });
    });
  }

  async send(message: unknown): Promise<void> {
    const bytes = new TextEncoder().encode(`${JSON.stringify(message)}\n`);
    // A server that no longer reads is about to exit, which says more, or else runs into the time limit.
    this.kernel.call("mcp.write", { server: this.target.server, bytes }).catch(() => {});
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.ended;
  }

  private read(bytes: Uint8Array): void {
    const lines = this.decoder.decode(bytes, { stream: true }).split("\n");
    lines[0] = this.unfinished + lines[0];
    this.unfinished = lines.pop() ?? "";
    if (!this.meter.admits(lines.length, bytes.length, this.unfinished.length)) return;
    // Many servers log to their output.
    for (const line of lines.filter((one) => /^\s*\{/.test(one))) {
      try {
        this.onmessage?.(deserializeMessage(line));
      } catch {}
    }
  }
}

export function remoteTransport(kernel: Kernel, { server }: McpConnect, stop: Stop): Channel {
  const meter = new Meter(stop);
  const encoder = new TextEncoder();
  const fetch = (_: string | URL, init: RequestInit = {}) =>
    new Promise<Response>((answer, refuse) => {
      const cancelled = new AbortController();
      let output: ReadableStreamDefaultController<Uint8Array> | undefined;
      let unfinished = 0;
      const body = new ReadableStream<Uint8Array>({
        start: (controller) => {
          output = controller;
        },
        cancel: () => cancelled.abort(),
      });
      const method = init.method ?? "GET";
      const headers = Object.fromEntries(new Headers(init.headers));
      const signal = AbortSignal.any([cancelled.signal, ...(init.signal ? [init.signal] : [])]);
      let isEvents = false;
      kernel
        .call(
          "mcp.fetch",
          { server, method, headers, body: init.body ? String(init.body) : undefined },
          {
            signal,
            onEvent(event) {
              if (event.type === "head") {
                isEvents = event.headers["content-type"]?.startsWith("text/event-stream") ?? false;
                const isBlank = [204, 205, 304].includes(event.status) || event.status > 599;
                return answer(new Response(isBlank ? null : body, { ...event, status: Math.min(event.status, 599) }));
              }
              const pieces = isEvents ? event.text.split(/\n\r?\n/) : [event.text];
              unfinished = (pieces.length > 1 ? 0 : unfinished) + (pieces.at(-1)?.length ?? 0);
              if (!meter.admits(pieces.length - 1, event.text.length, unfinished)) cancelled.abort();
              if (!signal.aborted) output?.enqueue(encoder.encode(event.text));
            },
          },
        )
        .then(() => output?.close())
        .catch((error: Error) => {
          // The stream for the server's own messages is optional, and the library reopens it.
          if (method === "POST" && !signal.aborted) stop(error.message);
          output?.error(error);
          refuse(error);
        });
    });
  return new StreamableHTTPClientTransport(new URL(ENDPOINT), { fetch });
}
