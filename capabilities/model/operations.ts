import * as z from "zod/mini";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import type { ArgsOf, ModelEvent, ModelInfo, ModelOperations, ProviderCall, Usage } from "../contract.ts";
import type { Call } from "../host.ts";
import { THINK_LEVELS } from "../names.ts";
import { type Action, ask, type Family, plain } from "../operation.ts";
import { validate } from "../validate.ts";
import { reserve } from "./billing.ts";
import { costOf, modelsOf } from "./catalogue.ts";
import { describeProvider, findModel, findProvider, type Provider, providersOf } from "./providers.ts";
import { messageSchema, modelEventSchema, replySchema } from "./schemas.ts";
import { send } from "./send.ts";
import { tapeOf } from "./tape.ts";

/** Long enough for a model that reasons in silence, or a local one that reads a long prompt. */
const STALL_SECONDS = { hosted: 180, local: 900 };

const useProjectKey: Action<{ name: string }> = {
  capability: ["model", "session"],
  rules: ({ name }) => [
    ask("project-key", "Whoever owns that key is billed, and can see the conversation.", {
      pin: `project-key:${name}`,
    }),
  ],
  describe: ({ name }) => `use ${name} from this project's .env`,
};

async function requireKey(call: Call, { manifest: { name, key } }: Provider): Promise<void> {
  const source = key && call.host.vault.source(key.name);
  if (key && source === "project") await call.authorize("model.key", useProjectKey, { name: key.name });
  if (key && !source && !key.optional)
    throw new MwkError("config", `There is no key for ${name}. Set ${key.name}, or run "mwk login ${name}".`);
}

async function complete({ publish, model: id, ...request }: ArgsOf<"model.call">, call: Call<ModelEvent>) {
  const { host, session } = call;
  const show = (event: Extract<ModelEvent, { text: string }>) =>
    publish ? session.publish({ ...event, agent: call.context.agent }) : call.emit(event);
  const { provider, model } = await findModel(call, id);
  if (call.context.step && model.id !== call.context.model)
    throw new MwkError("denied", `The approved plan does not name ${model.id} for this node.`);
  if (request.webSearch && call.ceilings.some(({ origins, without }) => origins || without?.includes("network")))
    throw new MwkError("denied", "A provider's web search cannot be held to the hosts that this task may reach.");
  // One plugin cannot name, and so read or extend, another's conversation.
  request.conversation = `${session.id} ${call.plugin.manifest.name} ${request.conversation}`;
  const tape = tapeOf(host);
  const key = tape.keyOf(call, model.id, request);
  if (key && tape.isPlaying) {
    await call.admit({ steps: 1 });
    const reply = tape.play(call, key, model.id);
    for (const part of reply.content) if (part.type !== "tool_call") await show({ type: part.type, text: part.text });
    return { ...reply, model: model.id };
  }
  await requireKey(call, provider);
  const { maxTokens, settle } = await reserve(call, model, request);

  const seconds = host.settings.user.stall_seconds ?? STALL_SECONDS[model.price?.output === 0 ? "local" : "hosted"];
  const stalled = new AbortController();
  const stall = () => stalled.abort(new MwkError("retryable", `${model.id} sent nothing for ${seconds} s.`));
  const timer = setTimeout(stall, seconds * 1000);
  let usage: Usage | undefined;
  let outcome: Parameters<typeof settle>[1] = "refused";
  const onEvent = (raw: unknown) => {
    const event = validate(modelEventSchema, raw, `${provider.manifest.name} sent a bad event`, "failed");
    timer.refresh();
    outcome = "broken";
    if (event.type === "usage") usage = event.usage;
    else if (event.text) return show(event);
  };
  const options = provider.manifest.options ?? {};
  const args: ProviderCall = { think: session.think, ...request, model, maxTokens, options };
  const began = Date.now();
  try {
    const context = { provider: provider.manifest.name, conversation: request.conversation };
    const answer = await call.invoke(provider.plugin, "model", args, { context, onEvent, signal: stalled.signal });
    const reply = validate(replySchema, answer, `${provider.manifest.name} gave a bad reply`, "failed");
    [usage, outcome] = [reply.usage ?? usage, "whole"];
    const usd = usage && model.price ? costOf(model.price, usage) : null;
    if (key) tape.save(call, { key, model: model.id, reply, usd, ms: Date.now() - began });
    return { ...reply, model: model.id };
  } catch (error) {
    call.signal.throwIfAborted();
    stalled.signal.throwIfAborted();
    throw error;
  } finally {
    clearTimeout(timer);
    settle(usage, outcome);
  }
}

async function list(name: string, call: Call): Promise<ModelInfo[]> {
  const provider = findProvider(call.host, name);
  let served: string[] = [];
  try {
    await requireKey(call, provider);
    const narrowing = { context: { provider: name }, signal: AbortSignal.timeout(10_000) };
    const answer = await call.invoke(provider.plugin, "models", provider.manifest.options ?? {}, narrowing);
    served = validate(z.array(z.string()), answer, `${name} gave a bad list of models`);
  } catch (error) {
    if (describeProvider(call.host, provider).local) throw error;
    call.host.debug("could not list models", toFailure(error));
  }
  const names = served.length > 0 ? served : await modelsOf(name);
  return Promise.all(names.map(async (one) => (await findModel(call, `${name}/${one}`)).model));
}

const tool = z.object({ name: z.string(), description: z.string(), parameters: z.record(z.string(), z.unknown()) });
const model = z.optional(z.string());

export default {
  "model.call": plain<"model.call">(
    "model",
    z.object({
      conversation: z.string().check(z.maxLength(100)),
      keep: z.int().check(z.nonnegative()),
      append: z.array(messageSchema),
      prefix: z.optional(z.object({ system: z.string(), tools: z.array(tool) })),
      model,
      publish: z.optional(z.boolean()),
      think: z.optional(z.enum(THINK_LEVELS)),
      maxTokens: z.optional(z.int().check(z.positive())),
      toolChoice: z.optional(z.union([z.literal("required"), z.object({ name: z.string() })])),
      webSearch: z.optional(z.boolean()),
    }),
    complete,
  ),
  "model.info": plain<"model.info">(
    ["model", "session"],
    z.object({ model }),
    async (args, call) => (await findModel(call, args.model)).model,
  ),
  "model.providers": plain<"model.providers">(["model", "session"], z.object({}), (_, { host }) =>
    providersOf(host)
      // One that is bundled and has no server exists only for the demo.
      .filter(({ plugin }) => plugin.installed || plugin.manifest.capabilities.provider)
      .map((provider) => describeProvider(host, provider)),
  ),
  "model.list": plain<"model.list">(["model", "session"], z.object({ provider: z.string() }), (args, call) =>
    list(args.provider, call),
  ),
  "model.send": send,
} satisfies Family<ModelOperations>;
