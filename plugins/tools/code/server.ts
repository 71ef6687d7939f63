// One running language server, kept in step with the files.
import { type Failure, fail, type Kernel } from "../../sdk/index.ts";
import type { Language } from "./catalogue.ts";
import type { Connection } from "./connection.ts";
import { type Changed, Feed, textOf } from "./feed.ts";
import { extensionOf } from "./grammars.ts";

export interface Position {
  line: number;
  character: number;
}

export interface Diagnostic {
  range: { start: Position };
  /** 1 is an error and 2 a warning. */
  severity?: number;
  message: string;
}

interface TypeScriptDiagnostic {
  start: { line: number; offset: number };
  category: string;
  text: string;
}

/** Open files are sent again whenever they change, so only the latest few stay open. */
const MAX_OPEN = 12;
/** A server that announces its findings may do so in several rounds. */
const SETTLE_MS = 200;
const TSSERVER_REQUEST = "typescript.tsserverRequest";

export const uriOf = (path: string): string => `file://${path.split("/").map(encodeURIComponent).join("/")}`;
export const pathOf = (uri: string): string => decodeURIComponent(uri.replace(/^file:\/\//, ""));

/** Undefined if `work` takes longer. */
export function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(undefined), ms);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export class Server {
  private readonly open = new Map<string, { version: number; text: string }>();
  private readonly announced = new Map<string, Diagnostic[]>();
  private readonly listeners = new Set<(path: string) => void>();
  private readonly feed: Feed;
  private capabilities: { diagnosticProvider?: unknown; executeCommandProvider?: { commands: string[] } } = {};
  private version = 0;

  constructor(
    private readonly connection: Connection,
    private readonly lease: Kernel,
    private readonly language: Language,
    readonly root: string,
  ) {
    const extensions = Object.keys(language.ids);
    this.feed = new Feed({ feed: `server-${extensions[0]}`, extensions, skipExisting: true }, this.pass);
    connection.rpc.onRequest((method, params) => {
      if (method === "workspace/configuration") return (params as { items: unknown[] }).items.map(() => null);
      const { registrations } = Object(params) as { registrations?: { method: string }[] };
      if (registrations?.some((one) => one.method === "textDocument/diagnostic")) {
        this.capabilities.diagnosticProvider = true;
        for (const path of this.open.keys()) for (const listener of this.listeners) listener(path);
      }
      return null;
    });
    connection.rpc.onNotification(
      "textDocument/publishDiagnostics",
      ({ uri, version, diagnostics }: { uri: string; version?: number; diagnostics: Diagnostic[] }) => {
        const path = pathOf(uri);
        const current = this.open.get(path)?.version;
        if (current === undefined || (version ?? current) !== current) return;
        this.announced.set(path, diagnostics);
        for (const listener of this.listeners) listener(path);
      },
    );
  }

  async initialize(): Promise<void> {
    const uri = uriOf(this.root);
    const { capabilities } = await this.request<{ capabilities: Server["capabilities"] }>("initialize", {
      processId: null,
      rootUri: uri,
      workspaceFolders: [{ uri, name: "project" }],
      // Left to itself, the TypeScript server answers from one file until it has loaded the rest.
      initializationOptions: { disableAutomaticTypingAcquisition: true, tsserver: { useSyntaxServer: "never" } },
      capabilities: {
        workspace: { didChangeWatchedFiles: { dynamicRegistration: true } },
        textDocument: { publishDiagnostics: { versionSupport: true }, diagnostic: { dynamicRegistration: true } },
      },
    });
    // A server may have registered more before it answered.
    this.capabilities = { ...capabilities, ...this.capabilities };
    await this.notify("initialized", {});
    await this.feed.catchUp(this.lease);
  }

  async request<Result>(method: string, params: object): Promise<Result> {
    try {
      return await this.connection.rpc.sendRequest<Result>(method, params);
    } catch (error) {
      const reason = (await within(100, this.connection.ended)) ?? (error as Failure).message;
      return fail("failed", `The ${this.language.name} server failed: ${reason}`);
    }
  }

  private notify(method: string, params: object): Promise<void> {
    return this.connection.rpc.sendNotification(method, params);
  }

  private close(path: string): Promise<void> {
    this.open.delete(path);
    return this.notify("textDocument/didClose", { textDocument: { uri: uriOf(path) } });
  }

  private pass = async (files: Changed[]): Promise<void> => {
    if (!files.length) return;
    this.announced.clear();
    const changes = [];
    for (const { path: name, bytes, isNew } of files) {
      const path = name.startsWith("/") ? name : `${this.root}/${name}`;
      if (this.open.has(path)) await (bytes ? this.send(path, textOf(bytes)) : this.close(path));
      changes.push({ uri: uriOf(path), type: !bytes ? 3 : isNew ? 1 : 2 });
    }
    await this.notify("workspace/didChangeWatchedFiles", { changes });
  };

  private async send(path: string, text: string): Promise<void> {
    const before = this.open.get(path);
    const [uri, version] = [uriOf(path), ++this.version];
    this.open.delete(path);
    this.open.set(path, { version, text });
    this.announced.delete(path);
    if (before)
      return this.notify("textDocument/didChange", { textDocument: { uri, version }, contentChanges: [{ text }] });
    const languageId = this.language.ids[extensionOf(path)];
    return this.notify("textDocument/didOpen", { textDocument: { uri, languageId, version, text } });
  }

  /** Tells the server what has changed in the project, and opens one file. */
  async show(path: string, text: string): Promise<void> {
    await this.feed.catchUp(this.lease);
    if (this.open.get(path)?.text !== text) await this.send(path, text);
    for (const oldest of [...this.open.keys()].slice(0, -MAX_OPEN)) if (oldest !== path) await this.close(oldest);
  }

  /** For a file that has been shown. Undefined if the server has said nothing in time. */
  diagnostics(path: string, waitMs: number): Promise<Diagnostic[] | undefined> {
    const uri = uriOf(path);
    if (this.capabilities.executeCommandProvider?.commands.includes(TSSERVER_REQUEST))
      return within(waitMs, this.askTypeScript(uri));
    if (!this.capabilities.diagnosticProvider) return this.awaitAnnouncement(path, waitMs);
    const pulled = this.request<{ items?: Diagnostic[] }>("textDocument/diagnostic", { textDocument: { uri } });
    return within(
      waitMs,
      pulled.then(({ items }) => items),
    );
  }

  /** That server stays silent when a clean file is still clean, so waiting for it would tell nothing. */
  private async askTypeScript(file: string): Promise<Diagnostic[]> {
    const answers = await Promise.all(
      ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"].map((kind) =>
        this.request<{ body?: TypeScriptDiagnostic[] }>("workspace/executeCommand", {
          command: TSSERVER_REQUEST,
          arguments: [kind, { file }],
        }),
      ),
    );
    return answers
      .flatMap(({ body = [] }) => body)
      .map(({ start, category, text }) => ({
        range: { start: { line: start.line - 1, character: start.offset - 1 } },
        severity: category === "error" ? 1 : category === "warning" ? 2 : 3,
        message: text,
      }));
  }

  private async awaitAnnouncement(path: string, waitMs: number): Promise<Diagnostic[] | undefined> {
    const text = this.open.get(path)?.text;
    if (this.announced.has(path) || text === undefined) return this.announced.get(path);
    let listener = (_: string) => {};
    const settled = new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      listener = (announced) => {
        if (announced !== path) return;
        clearTimeout(timer);
        timer = setTimeout(resolve, SETTLE_MS);
      };
    });
    this.listeners.add(listener);
    try {
      // If only another file has changed, this makes the server look at this one again.
      await this.send(path, text);
      await within(waitMs, settled);
    } finally {
      this.listeners.delete(listener);
    }
    // It may have said meanwhile that it wants to be asked.
    return this.capabilities.diagnosticProvider ? this.diagnostics(path, waitMs) : this.announced.get(path);
  }
}
