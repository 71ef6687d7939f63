import { randomUUID } from "node:crypto";
import * as z from "zod/mini";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import type { ArgsOf, Part, ToolOperations, ToolOutput, ToolResult } from "../contract.ts";
import { nestedInstructions } from "../conversation/instructions.ts";
import type { Call } from "../host.ts";
import { findModel } from "../model/providers.ts";
import { imageSchema } from "../model/schemas.ts";
import { type Action, deny, type Family, plain } from "../operation.ts";
import { turnsOf } from "../session/turn.ts";
import { validate } from "../validate.ts";
import { workspaceOf } from "../workspace.ts";
import { checkArguments } from "./arguments.ts";
import { findTool, offeredTools, type Tool, withheld } from "./catalog.ts";
import { frame } from "./frame.ts";
import { runHooks } from "./hooks.ts";

const MAX_RESULT_CHARACTERS = 100_000;

const outputSchema: z.ZodMiniType<ToolOutput> = z.object({
  message: z.optional(z.string()),
  data: z.optional(z.string()),
  images: z.optional(z.array(imageSchema).check(z.maxLength(20))),
  isError: z.optional(z.boolean()),
  diff: z.optional(z.string()),
});

const useTool: Action<{ name: string; withheld?: string }> = {
  capability: "tools",
  within: ({ name }, { tools }) => tools?.includes(name) ?? true,
  rules: (facts) => (facts.withheld ? [deny("withheld", `${facts.name} is not available. ${facts.withheld}`)] : []),
};

async function runTool(call: Call, tool: Tool, given: Record<string, unknown>, id: string): Promise<ToolOutput> {
  const { host, session, context } = call;
  const { name } = tool;
  await call.authorize("tools.call", useTool, { name, withheld: withheld(tool, call) });
  const args = tool.mcp ? given : await checkArguments(host, tool, given);
  const before = await runHooks(call, { point: "before_tool", name, args });
  const veto = before.find((answer) => answer.veto);
  if (veto) return { message: `Refused by the ${veto.from} hook.`, data: veto.veto, isError: true };

  const live = host.redactor.stream();
  const onEvent = (piece: unknown) => {
    const text = typeof piece === "string" && live.push(piece);
    if (text) session.publish({ type: "tool_output", agent: context.agent, id, text });
  };
  const request = { name, args, conversation: `${session.id} ${context.agent ?? ""}` };
  const answer = await call.invoke(tool.plugin, "tool", request, {
    needs: tool.needs,
    context: { toolCall: id },
    onEvent,
  });
  const output = validate(outputSchema, answer, `${name} gave a bad result`);
  if (call.signal.aborted) return output;
  const after = await runHooks(call, { point: "after_tool", name, args, isError: output.isError ?? false });
  const added = [...before, ...after].flatMap(({ from, context }) => (context ? `[${from}] ${context}` : []));
  return added.length ? { ...output, data: [output.data ?? [], added].flat().join("\n\n") } : output;
}

function bounded(text: string): string {
  const [over, half] = [text.length - MAX_RESULT_CHARACTERS, MAX_RESULT_CHARACTERS / 2];
  return (
    over > 0 ? `${text.slice(0, half)}\n[${over} characters left out]\n${text.slice(-half)}` : text
  ).toWellFormed();
}

async function callTool({ name, args, id = randomUUID() }: ArgsOf<"tools.call">, call: Call): Promise<ToolResult> {
  const { host, session, context } = call;
  const tool = findTool(host, name);
  session.publish({ type: "tool_start", agent: context.agent, id, name, args: host.redacted(args) });
  let output: ToolOutput;
  let spent: unknown;
  try {
    if (!tool) throw new MwkError("invalid", `There is no tool "${name}". Use one of those that you were given.`);
    output = await runTool(call, tool, args, id);
  } catch (error) {
    const { code, message } = toFailure(error);
    output = { message: code === "cancelled" ? "Interrupted. It may have partly run." : message, isError: true };
    if (code === "budget" && tool?.bundled) spent = error;
  }
  // A bundled tool's reads have already waited for the project's secrets to be known.
  if (!tool?.bundled) await workspaceOf(host).sync();
  const clean = (text = "") => bounded(host.redactor.text(text));
  // Words of foreign code are data like the rest.
  let [message, data] = [clean(output.message), clean(output.data)];
  if (tool && !tool.bundled) [message, data] = ["", [message, data].filter(Boolean).join("\n")];
  let images = output.images ?? [];
  if (images.length > 0 && (await findModel(call).catch(() => undefined))?.model.vision === false)
    [images, message] = [[], `${message} This model cannot see images, so none is attached.`.trim()];

  const isError = output.isError ?? false;
  const text = [data, message].filter(Boolean).join("\n");
  const diff = output.diff && clean(output.diff);
  session.publish({ type: "tool_end", agent: context.agent, id, name, text, isError, diff });
  if (spent) throw spent;
  const guidance = !isError && typeof args.path === "string" ? await nestedInstructions(call, args.path) : "";
  const shown = [data && frame(data), message, guidance].filter(Boolean).join("\n") || "(no output)";
  const content: Part[] = [{ type: "text", text: shown }, ...images];
  return { content, text, isError, ...(call.scopes("conversation") && { revision: turnsOf(session).revision }) };
}

export default {
  "tools.list": plain<"tools.list">("tools", z.object({}), (_, call) => offeredTools(call)),
  "tools.call": plain<"tools.call">(
    "tools",
    z.object({ name: z.string(), args: z.record(z.string(), z.unknown()), id: z.optional(z.string()) }),
    callTool,
  ),
} satisfies Family<ToolOperations>;
