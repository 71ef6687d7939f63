import { definePlugin, visible } from "mwk/sdk";

/** It holds no `approve`, so it can only say where an approval is to be answered. */
function render(event) {
  if (event.type === "text" && !event.agent) return event.text;
  if (event.type === "tool_start") return `[${event.name}]\n`;
  if (event.type === "approval_pending") return `${event.summary}\nTo allow it: mwk approve ${event.hash}\n`;
  if (event.type === "turn_end") return `${event.error?.message ?? ""}\n`;
  return "";
}

export default definePlugin({
  async frontend({ prompted }, kernel) {
    let turnEnded;
    const nextTurnEnd = () =>
      new Promise((resolve) => {
        turnEnded = resolve;
      });
    const firstTurn = prompted && nextTurnEnd();
    const onEvent = async (events) => {
      // A model's text can hold escape sequences, so it never goes to a terminal as it is.
      await kernel.call("terminal.write", { text: visible(events.map(render).join("")) });
      if (events.some((event) => event.type === "turn_end")) turnEnded();
    };
    // This call ends with the session.
    kernel.call("session.events", {}, { onEvent }).catch(() => {});
    await firstTurn;

    let turns = Promise.resolve();
    const send = (text) => {
      if (!text.trim()) return;
      const prompt = () => kernel.call("session.prompt", { content: [{ type: "text", text }] });
      turns = turns.then(() => Promise.all([nextTurnEnd(), prompt()]));
    };
    let unfinished = "";
    const onInput = (event) => {
      if (event.type !== "data") return;
      const lines = (unfinished + event.text).split(/\r?\n/);
      unfinished = lines.pop();
      lines.forEach(send);
    };
    await kernel.call("terminal.read", {}, { onEvent: onInput });
    send(unfinished);
    await turns;
    return 0;
  },
});
