import type { Kernel, Question } from "../../../sdk/index.ts";
import { style } from "../terminal/style.ts";
import { oneLine, safe, wrap } from "../terminal/text.ts";
import type { Dialogs } from "./dialogs.ts";

async function ask(dialogs: Dialogs, { from, text, options = [] }: Question, signal: AbortSignal) {
  // The title and the bar are ours, so that a question cannot be dressed up as an approval.
  const frame = {
    title: `A question from ${from}`,
    body: (width: number) => wrap(safe(text), width - 4).map((row) => `  ${style.dim("│")} ${row}`),
    signal,
  };
  if (options.length === 0) return dialogs.text({ ...frame, unasked: true });
  const choice = await dialogs.answer<string | null>(frame, [
    ...options.map((option) => ({ label: oneLine(option), value: option })),
    { word: "other", label: "Other: type an answer", value: null },
  ]);
  return choice === null ? dialogs.text(frame) : choice;
}

/** Shows a session's questions until `signal` aborts. */
export async function answerQuestions(
  kernel: Kernel,
  dialogs: Dialogs,
  signal: AbortSignal,
  onError: (error: Error) => void,
): Promise<void> {
  const open = new Map<string, AbortController>();
  const reply = async (question: Question) => {
    const withdrawn = new AbortController();
    open.set(question.id, withdrawn);
    const answer = await ask(dialogs, question, withdrawn.signal);
    if (!withdrawn.signal.aborted) await kernel.call("session.reply", { id: question.id, ...(answer && { answer }) });
  };
  await kernel.call(
    "session.questions",
    {},
    {
      signal,
      onEvent(event) {
        if (event.type === "question") return void reply(event.question).catch(onError);
        open.get(event.id)?.abort();
        open.delete(event.id);
      },
    },
  );
}
