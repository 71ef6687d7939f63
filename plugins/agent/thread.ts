import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { type Context, Conversation, type Entry, type Message, type Part, type Prefix } from "../sdk/index.ts";
import { History } from "./history.ts";
import { prefixFor, type Setting } from "./prompt.ts";

/** What the agent keeps of a conversation from turn to turn. It can all be rebuilt from the saved entries. */
export class Memory {
  readonly history = new History();
  readonly conversation = new Conversation();
  prefix?: Prefix;
  /** A save has failed. */
  isAheadOfDisk = false;
  /** The tokens that the last request and its reply held, and how many messages that covers. */
  measured?: { tokens: number; messages: number };
}

/** A conversation during one call from the kernel. */
export class Thread {
  readonly history: History;
  setting!: Setting;
  prefix!: Prefix;
  /** What the person typed that the model has not yet been shown. */
  steering: Part[] = [];
  /** Settles once everything so far is on disk, and the news that came back has been heard. */
  saved = Promise.resolve();
  private prefixHash = "";
  private isStale = true;

  constructor(
    readonly memory: Memory,
    readonly kernel: Context,
    private readonly isSubAgent: boolean,
  ) {
    this.history = memory.history;
  }

  /** Names all that a provider's signature may cover. */
  get origin(): string {
    return `${this.setting.model} ${this.prefixHash} ${this.history.epoch}`;
  }

  async load(): Promise<void> {
    const loading = this.kernel.call("conversation.load", { from: this.history.length });
    const [entries, setting] = await Promise.all([loading, this.askSetting()]);
    for (const entry of entries) this.history.add(entry);
    this.adopt(entries.some(({ type }) => type === "tools") ? await this.askSetting() : setting);
  }

  /** Catches up with a change of mode, model or tools. */
  async refresh(): Promise<void> {
    if (this.isStale) this.adopt(await this.askSetting());
  }

  /** It need not be waited for: the kernel saves before it takes the next call, and takes none if it cannot. */
  save(...entries: Entry[]): Promise<void> {
    for (const entry of entries) this.history.add(entry);
    if (entries.some(({ type }) => type === "tools")) this.isStale = true;
    const saving = this.kernel.call("conversation.append", { entries }).then((news) => this.hear(news));
    this.saved = Promise.all([this.saved, saving]).then(() => {});
    this.saved.catch(() => {
      this.memory.isAheadOfDisk = true;
    });
    return this.saved;
  }

  saveMessage(message: Message): Promise<void> {
    return this.save({ type: "message", message, ...(message.role === "assistant" && { origin: this.origin }) });
  }

  async saveSteering(): Promise<void> {
    while (this.steering.length > 0) await this.saveMessage({ role: "user", content: this.steering.splice(0) });
  }

  hear({ steering, revision }: { steering: Part[]; revision: number }): void {
    this.steering.push(...steering);
    if (revision !== this.setting.revision) this.isStale = true;
  }

  async notify(level: "info" | "warning", text: string): Promise<void> {
    await this.kernel.call("session.report", { type: "notice", level, text });
  }

  private askSetting(): Promise<Setting> {
    return this.kernel.call("conversation.setting", { loaded: [...this.history.loadedTools] });
  }

  private adopt(setting: Setting): void {
    const prefix = prefixFor(setting, this.history.loadedTools, this.isSubAgent);
    const text = JSON.stringify(prefix);
    if (text !== JSON.stringify(this.memory.prefix)) this.memory.prefix = prefix;
    this.setting = setting;
    this.prefix = this.memory.prefix ?? prefix;
    this.prefixHash = bytesToHex(sha256(utf8ToBytes(text))).slice(0, 16);
    this.isStale = false;
  }
}
