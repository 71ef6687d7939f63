// The session that is on the screen: its state, its events, and what the person sends to it.
import type { ArgsOf, Kernel, Part, SessionEvent, SessionInfo, ToolResult } from "../../sdk/index.ts";
import { answerQuestions } from "./dialogs/question.ts";
import type { Ui } from "./ui.ts";
import { Activity } from "./view/activity.ts";
import type { Meter } from "./view/status.ts";

const REPLAYED_ENTRIES = 100;
const MENTION = /(?<=^|\s)@(?:"([^"\n]+)"|(\S*[^\s,.;:!?)'"]))/g;
const MAX_MENTIONS = 20;

export class Chat {
  info?: SessionInfo;
  meter: Meter = {};
  /** It has messages, so it can be resumed or forked. */
  saved = false;
  /** Typed during a turn, and not yet seen by the model. */
  readonly queued: string[] = [];
  readonly activity: Activity;
  /** Resolves when the running turn's last event has been shown. */
  private turn?: { ended: Promise<void>; end(): void };
  private stepEnded = false;
  private readonly tasks = new Set<AbortController>();
  private listening = new AbortController();
  /** Events are shown, and messages sent, strictly in order. */
  private showing: Promise<unknown> = Promise.resolve();
  private sending: Promise<unknown> = Promise.resolve();
  private carried: Part[] = [];
  private calls = 0;

  constructor(
    public kernel: Kernel,
    private readonly ui: Ui,
  ) {
    this.activity = new Activity(() => ui.screen.draw());
  }

  get busy(): boolean {
    return this.turn !== undefined || this.tasks.size > 0;
  }

  /** Follows the session, after showing the end of its saved conversation if asked to. */
  async attach({ replay }: { replay: boolean }): Promise<void> {
    const { kernel, ui } = this;
    const { signal } = this.listening;
    const failed = (error: Error) => signal.aborted || ui.fail(error);
    const history = replay ? kernel.call("session.history", { limit: REPLAYED_ENTRIES }) : Promise.resolve([]);
    this.showing = history
      .then((entries) => {
        this.saved ||= entries.length > 0;
        if (entries.length === REPLAYED_ENTRIES) ui.transcript.note("Earlier messages are saved, but not shown.");
        return ui.transcript.replay(entries);
      })
      .catch(failed);
    const onEvent = (events: SessionEvent[]) => {
      for (const event of events) this.showing = this.showing.then(() => this.show(event)).catch(failed);
      return this.showing;
    };
    kernel.call("session.events", {}, { signal, onEvent }).catch(failed);
    answerQuestions(kernel, ui.dialogs, signal, ui.fail).catch(failed);
    this.info = await kernel.call("session.info", {});
    ui.screen.draw();
    await this.showing;
  }

  /** Moves to a new, resumed or forked session. The old one is closed only once the other has opened. */
  async open(which: ArgsOf<"session.open">, announce: () => void): Promise<void> {
    const old = this.kernel;
    const { mode, model, think } = this.info ?? {};
    const opened = await old.call("session.open", which);
    this.kernel = old.withToken(opened.token);
    this.detach();
    await old.call("session.close", {});
    await this.set({ mode, think, ...(model !== opened.session.model && { model }) });
    this.meter = which.fork ? { ...this.meter, total: undefined } : {};
    if (!which.fork) [this.carried, this.saved] = [[], false];
    announce();
    await this.attach({ replay: which.resume !== undefined });
  }

  detach(): void {
    this.listening.abort();
    this.listening = new AbortController();
  }

  async set(change: ArgsOf<"session.set">): Promise<void> {
    this.info = await this.kernel.call("session.set", change);
    this.ui.screen.draw();
  }

  /** Starts a turn, or steers the running one. `shown` stands for the text on the screen. */
  send(text: string, shown = text): void {
    this.sending = this.sending
      .then(() => this.deliver(text, shown))
      .catch((error: Error) => {
        this.ui.composer.restore(shown);
        this.ui.fail(error);
      });
  }

  async runCommand(command: string): Promise<void> {
    const { content } = await this.callTool("bash", { command }, "expanded");
    this.carry(`I ran this command myself: ${command}`, content);
  }

  /** Tells the model, with the next message, of something that the person did. */
  carry(text: string, content: Part[] = []): void {
    this.carried.push({ type: "text", text }, ...content);
  }

  /** Shows the spinner while `work` runs, and lets Esc cancel it. */
  async task<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    if (!this.busy) this.activity.start();
    this.tasks.add(controller);
    this.ui.screen.draw();
    try {
      return await work(controller.signal);
    } finally {
      this.tasks.delete(controller);
      this.ui.screen.draw();
    }
  }

  async interrupt(): Promise<void> {
    for (const task of this.tasks) task.abort();
    const ended = this.turn?.ended;
    if (ended) await Promise.all([this.kernel.call("session.interrupt", {}), ended]);
  }

  private async deliver(text: string, shown: string): Promise<void> {
    const steering = this.turn !== undefined;
    if (!steering) this.ui.transcript.prompt(shown);
    const content: Part[] = [{ type: "text", text }, ...(await this.attachments(shown)), ...this.carried.splice(0)];
    if (steering) {
      if (await this.kernel.call("session.steer", { content })) {
        this.queued.push(shown);
        if (!this.turn) this.showQueued();
        return this.ui.screen.draw();
      }
      await this.turn?.ended;
      this.ui.transcript.prompt(shown);
    }
    const turn = this.beginTurn();
    this.kernel.call("session.prompt", { content }).catch((error: Error) => {
      turn.end();
      this.ui.composer.restore(shown);
      this.ui.fail(error);
    });
    await this.ui.screen.flushed();
    await (await this.ui.transcript.reply.prepare()).warm();
  }

  /** Each `@path` goes through the `read` tool, and so through the guard. */
  private async attachments(text: string): Promise<Part[]> {
    const paths = [...new Set([...text.matchAll(MENTION)].map((match) => match[1] ?? match[2] ?? ""))];
    if (paths.length > MAX_MENTIONS) this.ui.transcript.note(`Only ${MAX_MENTIONS} paths are attached.`, "warning");
    const parts: Part[] = [];
    for (const path of paths.slice(0, MAX_MENTIONS)) {
      const result = await this.callTool("read", { path }, "hidden");
      // A word such as @Override is no path, and needs no warning.
      if (result.isError && /[./]/.test(path)) this.ui.transcript.note(`Not attached: ${result.text}`, "warning");
      if (result.isError) continue;
      this.ui.transcript.note(`Attached ${path}`);
      parts.push({ type: "text", text: `I attached ${path}:` }, ...result.content);
    }
    return parts;
  }

  private callTool(name: string, args: Record<string, unknown>, manner: "expanded" | "hidden"): Promise<ToolResult> {
    const id = `person-${++this.calls}`;
    this.ui.transcript.own.set(id, manner);
    return this.task((signal) => this.kernel.call("tools.call", { id, name, args }, { signal }));
  }

  private beginTurn() {
    let end = () => {};
    const ended = new Promise<void>((resolve) => {
      end = () => {
        this.turn = undefined;
        resolve();
      };
    });
    this.turn = { ended, end };
    [this.stepEnded, this.saved] = [false, true];
    this.activity.start();
    this.ui.screen.draw();
    return this.turn;
  }

  private async show(event: SessionEvent): Promise<void> {
    if (event.type === "usage") this.meter.total = event.total;
    if (!event.agent) this.track(event);
    await this.ui.transcript.show(event);
    if (event.type !== "turn_end" || event.agent) return;
    const unsent = event.stop !== "done" && this.queued.length > 0;
    this.showQueued();
    if (unsent) this.ui.transcript.note("The model will read that with your next message.");
    this.turn?.end();
  }

  private track(event: SessionEvent): void {
    if (event.type === "session") this.info = event.session;
    else if (event.type === "turn_start" && !this.turn) {
      if (event.prompt) this.ui.transcript.prompt(event.prompt);
      this.beginTurn();
    } else if (event.type === "usage") {
      this.stepEnded = true;
      if (event.context) Object.assign(this.meter, { context: event.context, contextWindow: event.contextWindow });
    } else if (this.stepEnded && (event.type === "text" || event.type === "thinking")) {
      this.stepEnded = false;
      this.showQueued();
    }
  }

  private showQueued(): void {
    for (const text of this.queued.splice(0)) this.ui.transcript.prompt(text);
  }
}
