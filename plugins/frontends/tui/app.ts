// Puts the parts together: what a key does, and what the live area shows.
import { matchesKey } from "@earendil-works/pi-tui/dist/keys.js";
import { type Context, fail, type Launch, type Mode, type TerminalEvent } from "../../sdk/index.ts";
import { Chat } from "./chat.ts";
import { listCommands, runCommand } from "./commands/index.ts";
import { firstRun } from "./commands/models.ts";
import { expandToolCall } from "./commands/work.ts";
import { answerApprovals } from "./dialogs/approval.ts";
import { Dialogs } from "./dialogs/dialogs.ts";
import { completion } from "./input/completion.ts";
import { Composer } from "./input/composer.ts";
import { addToHistory, loadHistory } from "./input/history.ts";
import { KeyReader } from "./terminal/keys.ts";
import { Screen } from "./terminal/screen.ts";
import { style } from "./terminal/style.ts";
import { oneLine } from "./terminal/text.ts";
import type { Ui } from "./ui.ts";
import { statusLine } from "./view/status.ts";
import { Transcript } from "./view/transcript.ts";

const NEXT_MODE: Record<Mode, Mode> = { auto: "sentinel", sentinel: "architect", architect: "auto" };
const COMMAND = /^\/([\w:-]+)(?:\s+(.*))?$/s;
const COMPLETED_PATHS = 2000;

export async function run(launch: Launch, context: Context): Promise<number> {
  const terminal = await context.call("terminal.info", {});
  if (!terminal.tty.in || !terminal.tty.out || terminal.env.TERM === "dumb")
    fail("config", "The interactive front end needs a terminal. Without one, use mwk -p PROMPT.");
  const app = new App(context);
  app.screen.colour = !terminal.env.NO_COLOR;
  await app.run(launch);
  return 0;
}

class App implements Ui {
  readonly screen: Screen;
  readonly transcript: Transcript;
  readonly composer: Composer;
  readonly dialogs: Dialogs;
  private readonly chat: Chat;
  private readonly keys = new KeyReader((key) => this.handleKey(key));
  private started?: Promise<void>;
  private away = false;
  private leaving = false;
  quit = () => {};

  constructor(private readonly context: Context) {
    this.screen = new Screen(
      (text) => context.call("terminal.write", { text }),
      (width, height) => (this.away ? [] : this.view(width, height)),
    );
    this.chat = new Chat(context, this);
    this.transcript = new Transcript(this.screen);
    const suggestions = completion({
      commands: () => listCommands(this.chat),
      paths: async (pattern, signal) =>
        (await this.chat.kernel.call("search.glob", { pattern, limit: COMPLETED_PATHS }, { signal })).paths,
    });
    this.composer = new Composer(this.screen, suggestions, (text) => void this.submit(text).catch(this.fail));
    this.dialogs = new Dialogs(this.screen, this.composer);
  }

  readonly fail = (error: Error & { code?: string }): void =>
    this.transcript.note(error.message, error.code === "cancelled" ? "warning" : "error");

  async run(launch: Launch): Promise<void> {
    const ending = new AbortController();
    const { signal } = ending;
    const onEvent = (event: TerminalEvent) => {
      if (event.type === "data") return this.keys.push(event.text);
      this.screen.resize(event.columns, event.rows);
      // The first size also says that the terminal is raw.
      this.started ??= this.start(launch, signal).catch(this.fail);
    };
    const reading = this.context.call("terminal.read", { raw: true }, { signal, onEvent });
    try {
      await new Promise<unknown>((resolve, reject) => {
        this.quit = () => resolve(undefined);
        this.context.signal.addEventListener("abort", resolve);
        reading.then(resolve, reject);
      });
      // The end of input is a no. Its answers leave ahead of the last frame.
      this.dialogs.declineAll();
      const id = this.chat.info?.id;
      if (this.chat.saved && id && !launch.hosted)
        this.screen.print(["", style.dim(`To continue this session: mwk --resume ${oneLine(id)}`)]);
      this.away = true;
      this.screen.release();
      await this.screen.flushed();
    } finally {
      this.chat.detach();
      ending.abort();
      await reading.catch(() => {});
    }
  }

  private async start({ prompted, version }: Launch, signal: AbortSignal): Promise<void> {
    const { context, chat } = this;
    this.screen.print([`${style.bold("mwk")} ${style.dim(`${version} · /help lists commands and keys`)}`]);
    await this.screen.flushed();
    answerApprovals(context, this.dialogs, signal, this.fail).catch((error) => {
      this.transcript.approvesElsewhere = true;
      if (!signal.aborted) this.fail(error);
    });
    const remembering = loadHistory(context).then((entries) => {
      for (const entry of entries) this.composer.remember(entry);
    });
    await Promise.all([chat.attach({ replay: !prompted }), remembering.catch(this.fail)]);
    if (chat.info?.noSandbox) this.transcript.note(`There is no sandbox. ${chat.info.noSandbox}`, "warning");
    if (!chat.info?.model) await firstRun({ ui: this, chat });
  }

  private view(width: number, height: number): string[] {
    const { chat, dialogs, transcript } = this;
    if (dialogs.active) return dialogs.rows(width, height - 1);
    const status = chat.info ? statusLine(chat.info, chat.meter, width) : "";
    const bottom = [
      ...(chat.busy ? [chat.activity.row(transcript.thinking ? "Thinking" : "Working")] : []),
      ...transcript.todoRows(),
      ...chat.queued.map((text) => style.dim(`› ${oneLine(text)}`)),
      ...this.composer.rows(width),
      ...(this.composer.completing ? [] : [this.leaving ? "  Press Ctrl-C again to quit" : status]),
    ];
    const above = transcript.rows(width);
    const room = Math.max(0, height - bottom.length - 1);
    return [...(above.length > 0 && room > 0 ? [...above.slice(-room), ""] : this.screen.gap()), ...bottom];
  }

  private handleKey(key: string): void {
    const { chat, composer, dialogs, leaving } = this;
    const is = (name: Parameters<typeof matchesKey>[1]) => matchesKey(key, name);
    this.leaving = false;
    this.screen.draw();
    if (is("ctrl+z")) this.suspend().catch(this.fail);
    else if (dialogs.active) {
      if (is("ctrl+c")) chat.interrupt().catch(this.fail);
      dialogs.handleKey(is("ctrl+d") ? "\x1b" : key);
    } else if (is("ctrl+c")) {
      if (composer.text) composer.clear();
      else if (leaving) this.quit();
      else {
        this.leaving = true;
        chat.interrupt().catch(this.fail);
      }
    } else if (is("ctrl+d") && !composer.text) this.quit();
    else if (is("escape") && !composer.completing) chat.interrupt().catch(this.fail);
    else if (is("shift+tab")) chat.set({ mode: NEXT_MODE[chat.info?.mode ?? "auto"] }).catch(this.fail);
    else if (is("ctrl+o")) expandToolCall({ ui: this, chat }).catch(this.fail);
    else if (is("ctrl+l")) this.screen.clear();
    else {
      composer.handleKey(key);
      dialogs.noteTyping();
    }
  }

  private async submit(text: string): Promise<void> {
    const { chat } = this;
    this.composer.remember(text);
    await this.started;
    // A history that cannot be read was reported at the start.
    addToHistory(this.context, text).catch(() => {});
    const [, name, input = ""] = COMMAND.exec(text) ?? [];
    if (name) return runCommand(name, input.trim(), { ui: this, chat });
    if (/^!\s*\S/.test(text)) return chat.runCommand(text.slice(1).trim());
    if (!chat.info?.model) {
      this.composer.restore(text);
      return firstRun({ ui: this, chat });
    }
    chat.send(text);
  }

  private async suspend(): Promise<void> {
    this.away = true;
    try {
      await this.screen.flushed();
      await this.context.call("terminal.suspend", {});
    } finally {
      this.away = false;
      this.screen.draw();
    }
  }
}
