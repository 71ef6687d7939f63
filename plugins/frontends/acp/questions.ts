import type { AgentContext, CreateElicitationResponse } from "@agentclientprotocol/sdk";
import { type Kernel, type Question, visible } from "../../sdk/index.ts";

/** Shows plugins' questions as forms, never in the permission dialog, until the session closes. */
export function relayQuestions(kernel: Kernel, client: AgentContext, sessionId: string): Promise<unknown> {
  const open = new Map<string, AbortController>();
  async function ask({ id, from, text, options }: Question) {
    const closed = new AbortController();
    open.set(id, closed);
    const field = { type: "string" as const, title: "Answer", ...(options?.length && { enum: options }) };
    const response = await client
      .request(
        "elicitation/create",
        {
          sessionId,
          mode: "form",
          message: `${from} asks: ${visible(text)}`,
          requestedSchema: { type: "object", properties: { answer: field }, required: ["answer"] },
        },
        { cancellationSignal: closed.signal },
      )
      .catch((): CreateElicitationResponse => ({ action: "cancel" }));
    open.delete(id);
    const answer: unknown = response.action === "accept" && Object(response.content).answer;
    await kernel.call("session.reply", { id, answer: typeof answer === "string" ? answer : undefined });
  }
  return kernel.call(
    "session.questions",
    {},
    {
      onEvent(event) {
        if (event.type === "question") ask(event.question).catch(() => {});
        else open.get(event.id)?.abort();
      },
    },
  );
}
