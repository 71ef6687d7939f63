export interface HttpArgs {
  url: string;
  method?: string;
  headers?: Record<string, string>;
  body?: Uint8Array;
  /** One of the manifest's secrets, which the kernel adds if the request goes to that secret's origin. */
  secret?: string;
  /** `manual` returns a redirect as the answer. Otherwise each one is judged like a new request. */
  redirect?: "follow" | "manual";
}

export interface HttpHead {
  /** Where the answer came from, after redirects. */
  url: string;
  status: number;
  headers: Record<string, string>;
}

/** Answers are decompressed and redacted. Any method but GET and HEAD counts as a change. */
export interface NetworkOperations {
  /** One HTTP request. An answer over `maxBytes` (10 MiB by default, 64 at most) is an error. */
  "network.request": { args: HttpArgs & { maxBytes?: number }; result: HttpHead & { body: Uint8Array } };
  /** The same for UTF-8 text that may never end, such as server-sent events: first its head, then its pieces. */
  "network.stream": { args: HttpArgs; event: ({ type: "head" } & HttpHead) | { type: "text"; text: string } };
  /** Asks the person to let commands reach `HOST[:PORT]`. With `localhost:PORT`, that port leads to this machine's. */
  "network.allow": { args: { host: string } };
  /** Asks the person to open a port of the shell's sandbox to their browser. */
  "network.publish": { args: { port: number }; result: { url: string } };
}
