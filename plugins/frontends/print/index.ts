import { definePlugin, jsonLine, type SessionEvent, type TurnResult, visible } from "../../sdk/index.ts";

const SHOWN: SessionEvent["type"][] = ["notice", "retry", "approval_pending", "turn_end"];

/** What a person is told on standard error, which leaves standard output to the answer. */
function aside(event: SessionEvent): string | undefined {
  switch (event.type) {
    case "tool_start": {
      const subject = Object.values(event.args).find((value) => typeof value === "string") ?? "";
      return `· ${event.name} ${subject.split("\n")[0]?.slice(0, 160)}`;
    }
    case "notice":
      return `mwk: ${event.text}`;
    case "retry":
      return `mwk: ${event.reason} Trying again in ${(event.delayMs / 1000).toFixed(1)} s.`;
    case "approval_pending":
      return `mwk: refused without approval: ${event.summary}\n     To allow it once: mwk approve ${event.hash}`;
    case "turn_end":
      return event.stop === "done" ? undefined : `mwk: ${event.error?.message ?? "Interrupted."}`;
  }
}

export default definePlugin({
  async frontend({ json, prompted }, kernel) {
    const write = (to: "out" | "err", text: string) => text && kernel.call("terminal.write", { to, text });
    if (!prompted) {
      await write("err", 'mwk: the print front end needs a prompt, as in: mwk -p "fix the failing test"\n');
      return 2;
    }
    const [{ tty }, session] = await Promise.all([kernel.call("terminal.info", {}), kernel.call("session.info", {})]);
    if (json) await write("out", jsonLine({ type: "session", session }));
    else if (session.noSandbox)
      await write("err", `mwk: there is no sandbox, so each command needs approval. ${session.noSandbox}\n`);

    const { text, exitCode } = await new Promise<TurnResult>((resolve, reject) => {
      const onEvent = async (events: SessionEvent[]) => {
        const asides = events.flatMap((event) => (!json || event.type === "turn_end" ? (aside(event) ?? []) : []));
        await Promise.all([
          json && write("out", events.map(jsonLine).join("")),
          write("err", asides.map((line) => `${visible(line)}\n`).join("")),
        ]);
        for (const event of events) if (event.type === "turn_end") resolve(event);
      };
      const only = json ? undefined : tty.err ? [...SHOWN, "tool_start" as const] : SHOWN;
      kernel.call("session.events", { only }, { onEvent }).catch(reject);
    });
    if (!json && text) await write("out", `${tty.out ? visible(text) : text}\n`);
    return exitCode;
  },
});
