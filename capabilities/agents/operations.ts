import { randomBytes } from "node:crypto";
import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import type { AgentOperations, Ceiling } from "../contract.ts";
import type { Call } from "../host.ts";
import { allowanceOf } from "../model/billing.ts";
import type { Family, Operation } from "../operation.ts";
import { capabilitySchema, scopeSchema } from "../scope.ts";
import { runAgent } from "../session/turn.ts";

const SHARED = ["usd", "tokens", "steps", "bytes_written", "files_changed"] as const;

/** Foreign code reaches no tool through a sub-agent that it could not call itself. */
function ownTools(call: Call, ceiling: Ceiling): Pick<Ceiling, "tools"> {
  if (!call.plugin.installed) return {};
  const scopes = call.scopes("tools") ?? [{ tools: [] }];
  const lists = [ceiling, ...scopes].flatMap(({ tools }) => (tools ? [tools] : []));
  return { tools: lists[0]?.filter((tool) => lists.every((list) => list.includes(tool))) };
}

const run: Operation<"agents.run", { name: string; ceiling: Ceiling }> = {
  capability: "agents",
  args: z.object({
    name: z.string().check(z.maxLength(80)),
    prompt: z.string(),
    model: z.optional(z.string()),
    ceiling: z.optional(
      z.extend(scopeSchema, { readOnly: z.optional(z.boolean()), without: z.optional(z.array(capabilitySchema)) }),
    ),
    share: z.optional(z.number().check(z.gt(0), z.lte(1))),
  }),
  describe: ({ name }) => `start the sub-agent ${name}`,
  resolve: ({ name, prompt, model, ceiling = {}, share = 0.5 }, call) => ({
    facts: { name, ceiling },
    async perform() {
      if (call.plugin.installed && !call.scopes("model"))
        throw new MwkError("denied", 'An installed plugin needs the "model" capability to start a sub-agent.');
      const agent = `${name
        .toLowerCase()
        .replace(/[^a-z0-9]+/g, "-")
        .slice(0, 40)}-${randomBytes(2).toString("hex")}`;
      const purse = allowanceOf(call) ?? call.budget;
      const text = await runAgent(call, [{ type: "text", text: prompt }], {
        ceiling: { ...ceiling, ...ownTools(call, ceiling), without: [...(ceiling.without ?? []), "agents"] },
        budget: purse.child(Object.fromEntries(SHARED.map((kind) => [kind, purse.left(kind) * share]))),
        context: { agent, ...(model && { model }) },
      });
      return { text };
    },
  }),
};

export default { "agents.run": run } satisfies Family<AgentOperations>;
