import type { Chat } from "../chat.ts";
import { style } from "../terminal/style.ts";
import { columns, oneLine } from "../terminal/text.ts";
import type { Command, Scene } from "./command.ts";
import { chooseModel, chooseProvider, chooseThinking } from "./models.ts";
import { chooseMode, forbidden, frontend, grants } from "./policy.ts";
import { clear, fork, resume } from "./sessions.ts";
import { jobs, showCost, showDiff, undo } from "./work.ts";

const COMMANDS: Record<string, Command> = {
  help: { description: "List commands and keys", run: help },
  model: { description: "Choose the model for this project", run: chooseModel },
  provider: { description: "Choose a provider, or enter its key", run: chooseProvider },
  think: { description: "Set how long the model thinks", run: chooseThinking },
  mode: { description: "Choose what mwk may do unasked", run: chooseMode },
  continue: { description: "Go back to an earlier session", needsIdle: true, run: resume },
  fork: { description: "Carry on in a copy of this session", needsIdle: true, run: fork },
  clear: { description: "Start a new session", needsIdle: true, run: clear },
  undo: { description: "Put the files back as they were before the last turn", needsIdle: true, run: undo(false) },
  redo: { description: "Take back the last undo", needsIdle: true, run: undo(true) },
  diff: { description: "Show what this session has changed", run: showDiff },
  cost: { description: "Show tokens and money spent", run: showCost },
  forbidden: { description: "Ban a path at once, or list the bans", run: forbidden },
  grants: { description: "Review and revoke grants and standing answers", run: grants },
  jobs: { description: "Show or stop background commands", run: jobs },
  ui: { description: "Name the front end that mwk starts", run: frontend },
  quit: { description: "Leave mwk", run: ({ ui }) => ui.quit() },
};
const ALIASES = new Map(Object.entries({ exit: "quit", resume: "continue", new: "clear", login: "provider" }));

const KEYS: [string, string][] = [
  ["Enter", "Send, or steer the running turn"],
  ["Shift-Enter", "New line (also Ctrl-J, or \\ then Enter)"],
  ["@path", "Attach a file or an image"],
  ["!command", "Run a command in the sandbox"],
  ["Esc", "Interrupt"],
  ["Shift-Tab", "Next mode"],
  ["Ctrl-O", "Expand a tool call"],
  ["Ctrl-C", "Clear the draft; twice to quit"],
];

/** A plugin cannot take over the name of one of ours. */
export async function listCommands(chat: Chat): Promise<{ name: string; description: string }[]> {
  const added = await chat.kernel.call("session.commands", {});
  return [
    ...Object.entries(COMMANDS).map(([name, { description }]) => ({ name, description })),
    ...added.filter(({ name }) => !Object.hasOwn(COMMANDS, name) && !ALIASES.has(name)),
  ];
}

export async function runCommand(typed: string, input: string, scene: Scene): Promise<void> {
  const { ui, chat } = scene;
  const name = ALIASES.get(typed) ?? typed;
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  const line = `/${typed} ${input}`.trim();
  if (command?.needsIdle && chat.busy) throw new Error(`/${name} has to wait for the running turn. Esc interrupts it.`);
  if (command) {
    if (name !== "quit") ui.transcript.prompt(line);
    return void (await command.run(scene, input));
  }
  if (!(await listCommands(chat)).some((known) => known.name === name)) {
    if (input) ui.composer.restore(line);
    throw new Error(`There is no command /${name}. /help lists them.`);
  }
  const { text, prompt } = await chat.task((signal) =>
    chat.kernel.call("session.command", { name, input }, { signal }),
  );
  if (!prompt) ui.transcript.prompt(line);
  if (text) await ui.transcript.markdown(text);
  if (prompt) chat.send(prompt, line);
}

async function help({ ui: { screen }, chat }: Scene): Promise<void> {
  const commands = (await listCommands(chat)).map(({ name, description }): [string, string] => [
    `/${oneLine(name)}`,
    oneLine(description),
  ]);
  const rows = columns(
    [...commands, ["", ""], ...KEYS].map(([name = "", text = ""]) => [style.cyan(name), text]),
    screen.columns,
  );
  screen.print(rows.map((row) => row.trimEnd()));
}
