// What a session's events and saved messages look like.
import type { Entry, Part, SessionEvent, Todo } from "../../../sdk/index.ts";
import type { Screen } from "../terminal/screen.ts";
import { style } from "../terminal/style.ts";
import { count, oneLine, safe, wrap } from "../terminal/text.ts";
import { Reply } from "./reply.ts";
import { todoRows } from "./todos.ts";
import { expandedRows, finishedRows, runningRows, type ToolRun, title } from "./tool-call.ts";

const KEPT_RUNS = 100;
const KEPT_OUTPUT = 4000;
const PROMPT_LINES = 30;
const PROMPT_CHARACTERS = 2000;
const LIVE_TODOS = 5;
const MARKS = { info: style.dim("· "), warning: style.yellow("! "), error: style.red("× ") };

const textOf = (parts: Part[]) => parts.map((part) => (part.type === "text" ? part.text : "[image]")).join("\n");

export class Transcript {
  readonly reply: Reply;
  /** The latest finished calls, for expanding. */
  readonly runs: ToolRun[] = [];
  /** By call id, those that the person made and that are shown in another way than the model's. */
  readonly own = new Map<string, "expanded" | "hidden">();
  thinking = "";
  /** This front end may not answer approvals, so it says how to. */
  approvesElsewhere = false;
  private readonly running = new Map<string, ToolRun>();
  /** By sub-agent, what it last did. */
  private readonly agents = new Map<string, string>();
  private todos: Todo[] = [];

  constructor(private readonly screen: Screen) {
    this.reply = new Reply(screen);
  }

  prompt(text: string): void {
    const start = text
      .slice(0, PROMPT_CHARACTERS)
      .replace(/[\ud800-\udbff]$/, "")
      .split("\n", PROMPT_LINES);
    const left = text.length - start.join("\n").length;
    const rows = start.flatMap((line, index) =>
      wrap(style.bold(safe(line)), this.screen.columns, index === 0 ? style.cyan("› ") : "  "),
    );
    const more = left > 0 ? [style.dim(`  … and ${count(left, "more character")}`)] : [];
    this.screen.print(["", ...rows, ...more, ""]);
  }

  note(text: string, level: keyof typeof MARKS = "info"): void {
    this.screen.print(wrap(safe(text), this.screen.columns, MARKS[level]));
  }

  async markdown(text: string): Promise<void> {
    const reply = new Reply(this.screen);
    await reply.push(text);
    reply.end();
  }

  async show(event: SessionEvent): Promise<void> {
    const { agent } = event;
    if (agent && !this.agents.has(agent)) this.agents.set(agent, style.dim(`${oneLine(agent)} › working`));
    if (event.type === "text" && !agent) {
      this.thinking = "";
      return this.reply.push(event.text);
    }
    this.update(event);
    this.screen.draw();
  }

  async replay(entries: Entry[]): Promise<void> {
    for (const entry of entries) {
      if (entry.type === "summary") this.note("The conversation was compacted here.");
      if (entry.type !== "message") continue;
      const { message } = entry;
      // Attachments follow what the person typed.
      if (message.role === "user") this.prompt(textOf(message.content.slice(0, 1)));
      else if (message.role === "tool") this.update({ ...message, type: "tool_end", text: unframed(message.content) });
      else
        for (const part of message.content) {
          if (part.type === "text") await this.markdown(part.text);
          if (part.type === "tool_call") this.update({ ...part, type: "tool_start" });
        }
    }
    for (const [key, run] of this.running) this.finish(key, { ...run, isError: true, text: "Its outcome is unknown." });
    this.running.clear();
  }

  /** The part of the live area above the spinner. */
  rows(width: number): string[] {
    const runs = [...this.running].flatMap(([id, run]) => (run.agent || this.own.get(id) === "hidden" ? [] : [run]));
    const thought = this.thinking.trim().split("\n").at(-1);
    return [
      ...this.reply.rows(width),
      ...runs.flatMap((run) => runningRows(run, width)),
      ...[...this.agents.values()].map((doing) => `  ${doing}`),
      ...(thought ? wrap(style.dim(style.italic(oneLine(thought))), width).slice(-2) : []),
    ];
  }

  todoRows(): string[] {
    return todoRows(this.todos, LIVE_TODOS);
  }

  private update(event: SessionEvent): void {
    const { agent } = event;
    const key = "id" in event ? (agent ? `${agent} ${event.id}` : event.id) : "";
    const run = this.running.get(key);
    switch (event.type) {
      case "tool_start": {
        const started = { name: event.name, args: event.args, agent, text: "" };
        this.running.set(key, started);
        if (agent) this.agents.set(agent, title(started));
        else if (!this.own.has(key)) this.endReply();
        return;
      }
      case "tool_output":
        if (run) run.text = (run.text + event.text).slice(-KEPT_OUTPUT);
        return;
      case "tool_end":
        this.running.delete(key);
        this.finish(key, { args: {}, ...run, ...event });
        if (![...this.running.values()].some((other) => !other.agent) && !agent) this.agents.clear();
        return;
      case "notice":
        this.note(agent ? `${agent}: ${event.text}` : event.text, event.level);
        return;
      case "approval_pending":
        if (this.approvesElsewhere)
          this.note(`Waiting for approval: ${event.summary}\nTo give it: mwk approve ${event.hash}`, "warning");
        return;
      case "turn_end":
        if (agent) this.agents.delete(agent);
    }
    if (!agent) this.updateMain(event);
  }

  /** A sub-agent's own text, thoughts and lists stay out of the conversation. */
  private updateMain(event: SessionEvent): void {
    if (event.type === "thinking") this.thinking = (this.thinking + event.text).slice(-480);
    else if (event.type === "usage") this.endReply();
    else if (event.type === "todos") this.todos = event.items;
    else if (event.type === "retry") {
      this.reply.discard();
      const wait = Math.ceil(event.delayMs / 1000);
      this.note(`${event.reason} Asking again${wait > 0 ? ` in ${wait} s` : ""}.`, "warning");
    } else if (event.type === "turn_end") {
      this.endReply();
      for (const [key] of this.running) if (!this.own.has(key)) this.running.delete(key);
      this.agents.clear();
      if (this.todos.length > 0) this.screen.print(["", ...todoRows(this.todos), ""]);
      this.todos = [];
      if (event.stop === "interrupted") this.note("Interrupted.", "warning");
      else if (event.error) this.note(event.error.message, "error");
    }
  }

  private endReply(): void {
    this.thinking = "";
    this.reply.end();
  }

  private finish(key: string, run: ToolRun): void {
    const manner = this.own.get(key);
    this.own.delete(key);
    if (manner === "hidden") return;
    if (this.runs.push(run) > KEPT_RUNS) this.runs.shift();
    if (manner === "expanded") this.screen.print(["", ...expandedRows(run, this.screen.columns), ""]);
    // Of a sub-agent's calls, only changes are worth a line.
    else if (!run.agent || run.diff) this.screen.print(finishedRows(run, this.screen.columns));
  }
}

/** A saved result still has the frame that marks it as data for the model. */
function unframed(content: Part[]): string {
  return textOf(content).replace(/^<\/?untrusted[^>\n]*>\n?/gm, "");
}
