// The tools that an MCP client gets besides the guarded ones: the agent, the flows, and their state.
import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import * as z from "zod/mini";
import type { SessionEvent } from "../../../capabilities/contract.ts";
import { validate } from "../../../capabilities/validate.ts";
import type { RunView } from "../daemon/protocol.ts";
import { type Backend, describeApproval } from "./backend.ts";

export interface Caller {
  signal: AbortSignal;
  report(event: SessionEvent): void;
}

export interface OwnTool extends Tool {
  run(args: Record<string, unknown>, caller: Caller): Promise<CallToolResult>;
}

function defineTool<Args>(
  name: string,
  description: string,
  schema: z.ZodMiniType<Args>,
  run: (args: Args, caller: Caller) => Promise<CallToolResult>,
): OwnTool {
  return {
    name,
    description,
    inputSchema: z.toJSONSchema(schema) as Tool["inputSchema"],
    run: (args, caller) => run(validate(schema, args, `Bad arguments for ${name}`), caller),
  };
}

function resultOf({ id: session, state, approvals, result }: RunView): CallToolResult {
  const answer = [result?.text, result?.error?.message].filter(Boolean).join("\n");
  const texts = [answer, ...approvals.map(describeApproval), `Session ${session}: ${state}`];
  return {
    content: texts.filter(Boolean).map((text) => ({ type: "text", text })),
    structuredContent: { session, state, answer, approvals },
    isError: result !== undefined && result.stop !== "done",
  };
}

export function ownTools(backend: Backend): OwnTool[] {
  /** The job ends with the call that waits for it. */
  async function finish({ id }: RunView, { signal, report }: Caller): Promise<CallToolResult> {
    const cancel = () => void backend.cancel(id).catch(() => {});
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    const run = await backend.call("watch", { id }, { onEvent: (events) => events.forEach(report) });
    signal.removeEventListener("abort", cancel);
    return resultOf(run);
  }
  const session = z.string().check(z.describe("A session's id, from an earlier result"));
  const flows = backend.flows().map(
    ({ name, description, file, inputs }): OwnTool => ({
      name: `mwk_flow_${name}`.slice(0, 64),
      description: description || `Run the flow ${name}.`,
      inputSchema: { ...inputs, type: "object" },
      run: async (args, caller) => finish(await backend.start({ flow: file, inputs: args }), caller),
    }),
  );
  return [
    defineTool(
      "mwk_agent",
      "Give mwk's coding agent a task in this project, and get its answer.",
      z.strictObject({
        prompt: z.string().check(z.minLength(1)),
        session: z.optional(session),
        background: z.optional(z.boolean().check(z.describe("Return at once, and get the answer from mwk_status"))),
      }),
      async ({ prompt, session, background }, caller) => {
        const run = await backend.start({ prompt }, session);
        return background ? resultOf(run) : finish(run, caller);
      },
    ),
    defineTool(
      "mwk_status",
      "Show a session's state, pending approvals and answer. Without a session, list those that are at work.",
      z.strictObject({ session: z.optional(session) }),
      async ({ session }) => {
        if (session) return { ...resultOf(await backend.find(session)), isError: false };
        const busy = (await backend.list()).filter(({ state }) => state === "running" || state === "waiting");
        const results = busy.map(resultOf);
        return {
          content: busy.length
            ? results.flatMap(({ content }) => content)
            : [{ type: "text", text: "None is at work." }],
          structuredContent: { sessions: results.map(({ structuredContent }) => structuredContent) },
        };
      },
    ),
    defineTool("mwk_cancel", "Interrupt what a session is doing.", z.strictObject({ session }), async ({ session }) => {
      const { id } = await backend.find(session);
      return { ...resultOf(await backend.cancel(id)), isError: false };
    }),
    ...flows,
  ];
}
