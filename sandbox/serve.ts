import { type CallOptions, Channel, type Port } from "./channel.ts";

/** A plugin's line to the kernel during one call. */
export interface Link {
  token: string;
  signal: AbortSignal;
  emit(event: unknown): Promise<void>;
  call(token: string, operation: string, args: unknown, options?: CallOptions): Promise<unknown>;
}

/** The default export of a plugin's entry module. */
export interface Plugin {
  handle(method: string, args: unknown, link: Link): Promise<unknown>;
}

/** The plugin's end of the channel, the same in a worker and in a child process. */
export function servePlugin(plugin: Plugin, port: Port): void {
  const call: Link["call"] = (token, name, args, options) => channel.call({ token, name, args }, options);
  const channel: Channel = new Channel(port, ({ token, name, args }, { lifetime, emit }) =>
    plugin.handle(name, args, {
      token,
      emit,
      call,
      get signal() {
        return lifetime.signal;
      },
    }),
  );
}
