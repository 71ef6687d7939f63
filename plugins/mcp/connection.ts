// One session's connection to one server, kept under a lease. Whatever goes wrong becomes its state.
import { Client, type RequestOptions, type Tool } from "@modelcontextprotocol/client";
import * as z from "zod/mini";
import { type Context, fail, type Kernel, type McpConnect, type McpRequest } from "../sdk/index.ts";
import { elicit } from "./elicit.ts";
import { promptParts, resourceList, toolOutput } from "./results.ts";
import { type Channel, ProgramTransport, remoteTransport } from "./transports.ts";

const MAX_LISTED = 2000;
const MAX_PAGES = 200;
/** How long a remote server's list is taken as current when it has announced no change. */
const REMOTE_LIST_MS = 30_000;
/** The library's own clock is set out of the way: it cannot wait while the person answers a question. */
const NEVER_MS = 2 ** 31 - 1;
const METHOD_NOT_FOUND = -32601;

/** Entries are left unread, so that one bad tool does not spoil the list. */
const pageSchema = z.looseObject({ nextCursor: z.nullish(z.string()) });

/** Lets one caller give up on work that others may be waiting for. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

export class Connection {
  state = "starting";
  private problem?: string;
  private readonly stopped = new AbortController();
  private readonly opening: Promise<void>;
  private lease!: Kernel;
  private client!: Client;
  private channel?: Channel;
  private tools: unknown[] = [];
  private prompts?: unknown[];
  private reported = "";
  private listedAt = 0;
  private listing: Promise<unknown> = Promise.resolve();
  private nextListing?: Promise<void>;
  private requests = 0;
  private questions = 0;

  constructor(
    private readonly target: McpConnect,
    kernel: Kernel,
    previous?: Connection,
  ) {
    this.opening = this.open(kernel, previous).catch((error: Error) => {
      this.stop(error.message);
      throw this.explained(error);
    });
  }

  serves({ fingerprint, writes }: McpConnect): boolean {
    return !this.stopped.signal.aborted && fingerprint === this.target.fingerprint && (this.target.writes || !writes);
  }

  opened(signal: AbortSignal): Promise<void> {
    return unlessAborted(this.opening, signal);
  }

  /** A server need not announce a change, so its tools are listed again before they are used. */
  async refresh(signal: AbortSignal): Promise<void> {
    await this.opened(signal);
    const announces = this.client.getServerCapabilities()?.tools?.listChanged;
    const isCurrent = this.target.isRemote && announces && Date.now() - this.listedAt < REMOTE_LIST_MS;
    await unlessAborted(isCurrent ? this.listing : this.relist(), signal).catch((error) => {
      throw signal.aborted ? error : this.explained(error);
    });
  }

  async request(request: McpRequest, context: Context<string>): Promise<unknown> {
    this.requests++;
    try {
      const result = await this.timed((options) => this.send(request, options), context);
      // A change that this call announced should reach the model's next step.
      await unlessAborted(this.listing, context.signal);
      this.state = "running";
      return result;
    } catch (error) {
      throw context.signal.aborted ? context.signal.reason : this.explained(error);
    } finally {
      this.requests--;
    }
  }

  async close(): Promise<void> {
    if (!this.stopped.signal.aborted) this.state = "stopped";
    this.stopped.abort();
    await this.channel?.close().catch(() => {});
    await this.lease?.call("lease.close", {}).catch(() => {});
  }

  private readonly stop = (problem: string): void => {
    if (this.stopped.signal.aborted) return;
    this.problem = problem;
    void this.close();
    this.state = `failed. ${problem}`;
  };

  private explained(error: unknown): Error {
    const { message, status, data } = error as Error & { status?: number; data?: { status?: number } };
    const isForgotten = (status ?? data?.status) === 404 && this.channel?.sessionId !== undefined;
    if (isForgotten) this.stop("It has forgotten this session.");
    const text = `The ${this.target.server} MCP server failed: ${this.problem ?? String(message).slice(0, 4000)}`;
    return Object.assign(new Error(text), { code: isForgotten ? "resync" : "failed" });
  }

  private async open(kernel: Kernel, previous?: Connection): Promise<void> {
    this.lease = kernel.withToken((await kernel.call("lease.open", {})).token);
    await previous?.close();
    // Some programs exit at a first message that is not `initialize`, so those are probed only if they refuse it.
    await this.greet(this.target.isRemote ? "auto" : "legacy").catch(async (error) => {
      if (this.target.isRemote || this.stopped.signal.aborted) throw error;
      await this.channel?.close();
      await this.greet("auto");
    });
    await this.relist();
    this.state = "running";
  }

  private async greet(mode: "auto" | "legacy"): Promise<void> {
    const { lease, target, stop } = this;
    const onChanged = () => {
      this.prompts = undefined;
      this.relist().catch(() => {});
    };
    const watch = { autoRefresh: false, debounceMs: 0, onChanged };
    const client = new Client(
      { name: "mwk", version: "0.1.0" },
      {
        capabilities: { elicitation: { form: { applyDefaults: true }, url: {} } },
        versionNegotiation: { mode },
        listChanged: { tools: watch, prompts: watch },
        logger: {},
      },
    );
    client.setRequestHandler("elicitation/create", async ({ params }, { mcpReq }) => {
      // A server may ask only about something that was asked of it, and one thing at a time.
      if (this.requests === 0 || this.questions >= this.requests) return { action: "decline" };
      this.questions++;
      return elicit(lease, target.server, params, mcpReq.signal).finally(() => this.questions--);
    });
    const channel = target.isRemote ? remoteTransport(lease, target, stop) : new ProgramTransport(lease, target, stop);
    [this.client, this.channel] = [client, channel];
    await this.timed((options) => client.connect(channel, options));
  }

  /** Gives up after a silence. Progress, or a question that the person has open, is not silence. */
  private async timed<T>(work: (options: RequestOptions) => Promise<T>, caller?: Context<string>): Promise<T> {
    const { timeoutSeconds } = this.target;
    const silence = new AbortController();
    const clock = setTimeout(() => {
      if (this.questions > 0) return clock.refresh();
      const problem = `It did not answer for ${timeoutSeconds} s. If it is only slow, raise its timeoutSeconds.`;
      silence.abort(new Error(problem));
      return this.stop(problem);
    }, timeoutSeconds * 1000);
    const signal = AbortSignal.any([silence.signal, this.stopped.signal, ...(caller ? [caller.signal] : [])]);
    const onprogress: RequestOptions["onprogress"] = ({ progress, total, message = "" }) => {
      clock.refresh();
      caller?.emit(`${progress}${total ? `/${total}` : ""} ${message.slice(0, 200)}\n`).catch(() => {});
    };
    try {
      return await unlessAborted(work({ signal, timeout: NEVER_MS, ...(caller && { onprogress }) }), signal);
    } finally {
      clearTimeout(clock);
    }
  }

  private async list(method: string, field: string, options: RequestOptions): Promise<unknown[]> {
    const entries: unknown[] = [];
    let cursor: string | null | undefined;
    for (let pages = 0; pages < MAX_PAGES && entries.length < MAX_LISTED; pages++) {
      const page = await this.client
        .request({ method, params: cursor ? { cursor } : {} }, pageSchema, options)
        .catch((error) => (error.code === METHOD_NOT_FOUND ? pageSchema.parse({}) : Promise.reject(error)));
      if (Array.isArray(page[field])) entries.push(...page[field].slice(0, MAX_LISTED - entries.length));
      cursor = page.nextCursor;
      if (!cursor) break;
    }
    return entries;
  }

  /** One listing runs and at most one waits, however often it is asked for. */
  private relist(): Promise<void> {
    this.nextListing ??= this.listing.then(() => {
      this.nextListing = undefined;
      return this.timed((options) => this.report(options));
    });
    this.listing = this.nextListing.catch(() => {});
    return this.nextListing;
  }

  private async report(options: RequestOptions): Promise<void> {
    const has = this.client.getServerCapabilities() ?? {};
    const [tools, prompts] = await Promise.all([
      this.list("tools/list", "tools", options).catch((error) => (has.tools ? Promise.reject(error) : [])),
      this.prompts ?? (has.prompts ? this.list("prompts/list", "prompts", options).catch(() => []) : []),
    ]);
    [this.tools, this.prompts] = [tools, prompts];
    const offer = { tools, prompts, instructions: this.client.getInstructions(), hasResources: Boolean(has.resources) };
    const text = JSON.stringify(offer);
    if (text !== this.reported) await this.lease.call("mcp.offer", { server: this.target.server, offer });
    [this.reported, this.listedAt] = [text, Date.now()];
  }

  private async send(request: McpRequest, options: RequestOptions): Promise<unknown> {
    const { client } = this;
    if (request.kind === "prompt")
      return promptParts(await client.getPrompt({ name: request.name, arguments: request.args }, options));
    if (request.kind === "tool") {
      const { name, args } = request;
      const tool = this.tools.find((one) => (one as Tool | null)?.name === name) as Tool | undefined;
      // Without its output schema, whose patterns the library would run.
      const toolDefinition = { name, inputSchema: (tool ?? fail("failed", "It has no such tool.")).inputSchema };
      return toolOutput(await client.callTool({ name, arguments: args }, { ...options, toolDefinition }));
    }
    if (request.uri === undefined) {
      const fixed = await this.list("resources/list", "resources", options);
      return resourceList([...fixed, ...(await this.list("resources/templates/list", "resourceTemplates", options))]);
    }
    const { contents } = await client.readResource({ uri: request.uri }, options);
    return toolOutput({ content: contents.map((resource) => ({ type: "resource", resource })) });
  }
}
