import type {
  AgentContext,
  ClientCapabilities,
  ContentBlock,
  SessionUpdate,
  StopReason,
} from "@agentclientprotocol/sdk";
import { fail, type Kernel, type SessionEvent, type SessionInfo, visible } from "../../sdk/index.ts";
import { slashCommands } from "./commands.ts";
import { fenced, inlineCode, toParts } from "./content.ts";
import { configOptions } from "./options.ts";
import { relayQuestions } from "./questions.ts";
import { toolEnd, toolProgress, toolStart } from "./tool-calls.ts";

/** Each update replaces a tool's output, so only its tail is sent while it runs. */
const LIVE_OUTPUT_CHARACTERS = 4000;
const PLAN_STATUS = { pending: "pending", active: "in_progress", done: "completed" } as const;

/** One of the kernel's sessions, as one thread in the editor. */
export class EditorSession {
  readonly id: string;
  private readonly outputs = new Map<string, string>();
  private readonly events: Promise<unknown>;
  private turn?: AbortController;
  private onTurnShown?: () => void;
  private usd = 0;

  constructor(
    readonly kernel: Kernel,
    public info: SessionInfo,
    private readonly client: AgentContext,
    private readonly editor: ClientCapabilities,
  ) {
    this.id = info.id;
    // Both calls end with the session.
    this.events = kernel.call("session.events", {}, { onEvent: (batch) => this.show(batch) }).catch(() => {});
    if (editor.elicitation?.form) relayQuestions(kernel, client, this.id).catch(() => {});
  }

  send(update: SessionUpdate): Promise<void> {
    return this.client.notify("session/update", { sessionId: this.id, update });
  }

  async greet(editorServers: string[]): Promise<void> {
    const commands = await slashCommands(this.kernel);
    const availableCommands = commands.map(({ name, description, input }) => ({ name, description, input }));
    await this.send({ sessionUpdate: "available_commands_update", availableCommands });
    if (this.info.noSandbox) await this.send(this.notice("warning", `There is no sandbox. ${this.info.noSandbox}`));
    if (editorServers.length === 0) return;
    const text = `The editor's MCP servers (${editorServers.join(", ")}) were not started. Add them with mwk mcp add.`;
    await this.send(this.notice("info", text));
  }

  async prompt(blocks: ContentBlock[], withdrawn: AbortSignal): Promise<StopReason> {
    if (this.turn) fail("invalid", "This session is still working on a prompt. Cancel that one first.");
    this.turn = new AbortController();
    const { signal } = this.turn;
    const cancel = () => void this.cancel();
    withdrawn.addEventListener("abort", cancel);
    try {
      await this.run(blocks, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      withdrawn.removeEventListener("abort", cancel);
      this.turn = undefined;
    }
    return signal.aborted ? "cancelled" : "end_turn";
  }

  async cancel(): Promise<void> {
    if (!this.turn) return;
    this.turn.abort();
    await this.kernel.call("session.interrupt", {}).catch(() => {});
  }

  async close(): Promise<void> {
    await this.cancel();
    await this.kernel.call("session.close", {});
  }

  private async run(blocks: ContentBlock[], signal: AbortSignal): Promise<void> {
    let content = toParts(blocks);
    const [first, ...rest] = content;
    const [, name, input = ""] = (first?.type === "text" && /^\/(\S+)(.*)$/s.exec(first.text.trim())) || [];
    const command = name && (await slashCommands(this.kernel)).find((known) => known.name === name);
    if (command) {
      const { text, prompt } = await command.run(input.trim(), signal);
      if (text) await this.send(say(`${fenced(text, command.language)}\n`));
      if (!prompt) return;
      content = [{ type: "text", text: prompt }, ...rest];
    }
    signal.throwIfAborted();
    const shown = new Promise<void>((resolve) => {
      this.onTurnShown = resolve;
    });
    const { error } = await this.kernel.call("session.prompt", { content });
    // The response ends the turn for the editor, so it waits for the turn's last update.
    await Promise.race([shown, this.events]);
    if (error) fail(error.code, error.message);
  }

  private async show(batch: SessionEvent[]): Promise<void> {
    const sent: Promise<void>[] = [];
    for (const [index, event] of batch.entries()) {
      if (event.type === "session") sent.push(this.follow(event.session));
      const update = this.translate(event);
      const next = batch[index + 1];
      if (event.type === "tool_output" && next?.type === "tool_output" && next.id === event.id) continue;
      if (update) sent.push(this.send(update));
      if (event.type === "turn_end" && !event.agent) this.onTurnShown?.();
    }
    await Promise.all(sent);
  }

  private async follow(info: SessionInfo): Promise<void> {
    const before = this.info;
    this.info = info;
    if (info.mode === before.mode && info.model === before.model && info.think === before.think) return;
    if (info.mode !== before.mode) await this.send({ sessionUpdate: "current_mode_update", currentModeId: info.mode });
    await this.send({
      sessionUpdate: "config_option_update",
      configOptions: await configOptions(this.kernel, this.info),
    });
  }

  private translate(event: SessionEvent): SessionUpdate | undefined {
    // Sub-agents' calls are shown, under ids of their own; their words reach the person through their parent.
    const id = "id" in event ? [event.agent, event.id].filter(Boolean).join("/") : "";
    switch (event.type) {
      case "tool_start":
        return toolStart(id, event.name, event.args, this.info.cwd);
      case "tool_output": {
        const output = `${this.outputs.get(id) ?? ""}${event.text}`.slice(-LIVE_OUTPUT_CHARACTERS);
        this.outputs.set(id, output);
        return toolProgress(id, output);
      }
      case "tool_end":
        this.outputs.delete(id);
        return toolEnd(id, event.text, event.isError, event.diff);
      case "notice":
        return this.notice(event.level, event.text);
      case "approval_pending":
        return this.notice("warning", `${event.summary} needs approval: mwk approve ${event.hash}`);
      case "usage":
        this.usd += event.usd ?? 0;
    }
    if (event.agent) return undefined;
    switch (event.type) {
      case "text":
        return say(event.text);
      case "thinking":
        return { sessionUpdate: "agent_thought_chunk", content: { type: "text", text: event.text } };
      case "retry":
        return this.notice("warning", `Asking the model again, which voids its reply so far: ${event.reason}`);
      case "todos": {
        const entries = event.items.map(({ text, status }) => ({
          content: text,
          status: PLAN_STATUS[status],
          priority: "medium" as const,
        }));
        return { sessionUpdate: "plan", entries };
      }
      case "usage": {
        const { context: used, contextWindow: size, total } = event;
        const cost = total.unpricedCalls === 0 ? { amount: this.usd, currency: "USD" } : undefined;
        return used && size ? { sessionUpdate: "usage_update", used, size, cost } : undefined;
      }
      default:
        return undefined;
    }
  }

  private notice(severity: "info" | "warning", text: string): SessionUpdate {
    if (this.editor.session?.notices) return { sessionUpdate: "notice", severity, title: visible(text) };
    return say(`\n\n> mwk: ${inlineCode(text, 2000)}\n\n`);
  }
}

const say = (text: string): SessionUpdate => ({
  sessionUpdate: "agent_message_chunk",
  content: { type: "text", text },
});
