import { count, oneLine } from "../terminal/text.ts";
import type { Scene } from "./command.ts";

const LISTED = 200;

function age(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${count(minutes, "minute")} ago`;
  return `${minutes < 1440 ? count(Math.floor(minutes / 60), "hour") : count(Math.floor(minutes / 1440), "day")} ago`;
}

export async function resume({ ui, chat }: Scene, input: string): Promise<void> {
  const others = (await chat.kernel.call("session.list", { limit: LISTED })).filter(({ id }) => id !== chat.info?.id);
  if (!input && others.length === 0) return ui.transcript.note("This project has no other session.");
  const options = others.map(({ id, title, updatedAt, inUse }) => ({
    value: id,
    label: oneLine(title),
    hint: age(updatedAt) + (inUse ? " · open elsewhere" : ""),
  }));
  const id = input || (await ui.dialogs.pick("Continue a session", options));
  if (id) await chat.open({ resume: id }, () => ui.transcript.note(`Continuing session ${id}.`));
}

export async function fork({ ui, chat }: Scene): Promise<void> {
  if (!chat.saved) return ui.transcript.note("This session is empty, so there is nothing to fork.");
  const id = chat.info?.id;
  await chat.open({ fork: id }, () => ui.transcript.note(`This is now a copy. /continue ${id} goes back.`));
}

export async function clear({ ui, chat }: Scene): Promise<void> {
  await chat.open({}, () => {
    ui.screen.clear();
    ui.transcript.note("This is a new session. /continue goes back.");
  });
}
