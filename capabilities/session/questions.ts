import { randomUUID } from "node:crypto";
import type { EventOf, Question } from "../contract.ts";
import type { Session } from "../host.ts";

type Listener = (event: EventOf<"session.questions">) => void;

/** Plugins' questions to the person. They travel apart from approvals, and no answer reaches the guard. */
class Questions {
  private listener?: Listener;
  private readonly open = new Map<string, (answer?: string) => void>();

  listen(listener: Listener, signal: AbortSignal): void {
    this.listener = listener;
    signal.addEventListener("abort", () => {
      if (this.listener === listener) this.listener = undefined;
      for (const settle of [...this.open.values()]) settle();
    });
  }

  async ask(question: Omit<Question, "id">, signal: AbortSignal): Promise<string | undefined> {
    if (!this.listener || signal.aborted) return undefined;
    const id = randomUUID();
    return new Promise((resolve) => {
      const decline = () => settle();
      const settle = (answer?: string) => {
        this.open.delete(id);
        signal.removeEventListener("abort", decline);
        this.listener?.({ type: "closed", id });
        resolve(answer);
      };
      signal.addEventListener("abort", decline);
      this.open.set(id, settle);
      this.listener?.({ type: "question", question: { ...question, id } });
    });
  }

  reply(id: string, answer?: string): void {
    this.open.get(id)?.(answer);
  }
}

const createQuestions = () => new Questions();
export const questionsOf = (session: Session): Questions => session.resources.use(createQuestions);
