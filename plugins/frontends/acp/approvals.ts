import type { AgentContext, PermissionOption, RequestPermissionResponse } from "@agentclientprotocol/sdk";
import type { ApprovalRequest, Kernel, Reach } from "../../sdk/index.ts";
import { fenced, inlineCode, toolText } from "./content.ts";

const OFFERS: Record<Reach, string> = {
  once: "Allow once",
  session: "Allow for this session",
  project: "Always allow in this project",
  everywhere: "Always allow in every project",
};

/** Makes the editor's permission dialog the trust surface, until `signal` aborts. */
export function relayApprovals(kernel: Kernel, client: AgentContext, signal: AbortSignal): Promise<unknown> {
  const open = new Map<string, AbortController>();
  return kernel.call(
    "approval.listen",
    {},
    {
      signal,
      onEvent(event) {
        if (event.type === "closed") return open.get(event.hash)?.abort();
        const { hash } = event.request;
        const closed = new AbortController();
        open.set(hash, closed);
        // The answer fails if the request has closed meanwhile, and then there is nobody to tell.
        void relay(kernel, client, event.request, closed.signal)
          .catch(() => {})
          .finally(() => open.get(hash) === closed && open.delete(hash));
      },
    },
  );
}

async function relay(kernel: Kernel, client: AgentContext, request: ApprovalRequest, closed: AbortSignal) {
  const { hash, session: sessionId, summary, reason, detail, reaches, facts } = request;
  // A card of its own: on the tool call's card, a command's output would overwrite what the person is reading.
  const toolCallId = `approval-${Math.random().toString(36).slice(2)}`;
  const toolCall = {
    toolCallId,
    title: `Approve ${inlineCode(summary)}`,
    status: "pending" as const,
    content: [
      toolText(fenced(`${summary}\n\n${reason}\n\nAsked by the plugin ${facts.plugin}.`)),
      ...(detail ? [toolText(fenced(detail.text, detail.kind === "diff" ? "diff" : ""))] : []),
    ],
  };
  const options: PermissionOption[] = [
    ...reaches.map((reach): PermissionOption => {
      return { optionId: reach, name: OFFERS[reach], kind: reach === "once" ? "allow_once" : "allow_always" };
    }),
    { optionId: "deny", name: "Deny", kind: "reject_once" },
  ];
  await client.notify("session/update", { sessionId, update: { sessionUpdate: "tool_call", ...toolCall } });
  const response = await Promise.race<RequestPermissionResponse | undefined>([
    client.request("session/request_permission", { sessionId, toolCall, options }, { cancellationSignal: closed }),
    new Promise((resolve) => closed.addEventListener("abort", () => resolve(undefined))),
  ]).catch(() => undefined);
  const outcome = response?.outcome;
  const reach = reaches.find((offered) => outcome?.outcome === "selected" && outcome.optionId === offered);
  const status = reach ? "completed" : "failed";
  void client
    .notify("session/update", { sessionId, update: { sessionUpdate: "tool_call_update", toolCallId, status } })
    .catch(() => {});
  // The same facts may be asked about again, so an answer to a closed request must not be passed on.
  if (!closed.aborted)
    await kernel.call("approval.answer", { hash, answer: reach ? { allow: true, reach } : { allow: false } });
}
