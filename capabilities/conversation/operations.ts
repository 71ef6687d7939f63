import { readFile } from "node:fs/promises";
import * as z from "zod/mini";
import type { ConversationOperations, Entry, ResultOf, StepNews } from "../contract.ts";
import type { Call, Lease } from "../host.ts";
import { findModel } from "../model/providers.ts";
import { type Family, plain } from "../operation.ts";
import { turnsOf } from "../session/turn.ts";
import { offeredTools, reviewChangedTools } from "../tools/catalog.ts";
import { frame } from "../tools/frame.ts";
import { runHooks } from "../tools/hooks.ts";
import { startingInstructions } from "./instructions.ts";
import { entrySchema, logOf, readLog, savedSessions } from "./log.ts";

const MAX_PASSAGES = 20;
const EXCERPT_CHARACTERS = 600;

function news({ session, context }: Call): StepNews {
  const turns = turnsOf(session);
  return { steering: context.agent ? [] : turns.takeSteering(), revision: turns.revision };
}

async function setting(call: Call, loaded?: string[]): Promise<ResultOf<"conversation.setting">> {
  await reviewChangedTools(call);
  const { revision } = turnsOf(call.session);
  const { model } = await findModel(call);
  const hooks = await runHooks(call, { point: "context" });
  const added = hooks.flatMap(({ from, context }) => (context ? { source: `the ${from} plugin`, text: context } : []));
  return {
    revision,
    model: model.id,
    contextWindow: model.contextWindow,
    mode: call.session.mode,
    cwd: call.host.project.cwd,
    platform: process.platform,
    tools: offeredTools(call, loaded),
    instructions: [...(await startingInstructions(call)), ...added],
  };
}

async function finish(text: string, call: Call): Promise<ResultOf<"conversation.finish">> {
  const hooks = call.context.agent ? [] : await runHooks(call, { point: "before_stop", text });
  const veto = hooks.flatMap((answer) => (answer.veto ? frame(answer.veto) : [])).join("\n\n") || undefined;
  const latest = news(call);
  if (!call.context.agent && !veto && latest.steering.length === 0) turnsOf(call.session).closeSteering();
  return { veto, ...latest };
}

async function search(words: string[], { host }: Call): Promise<ResultOf<"conversation.search">> {
  const wanted = words.map((word) => word.toLowerCase());
  const holdsAll = (text: string, sought: string[]) => sought.every((word) => text.includes(word));
  const asStored = wanted.map((word) => JSON.stringify(word).slice(1, -1));
  const found: ResultOf<"conversation.search"> = [];
  for (const { id: session, path, updatedAt } of savedSessions(host.project)) {
    if (!holdsAll((await readFile(path, "utf8")).toLowerCase(), asStored)) continue;
    for (const entry of readLog(path).entries.reverse()) {
      if (entry.type !== "message") continue;
      const { role, content } = entry.message;
      const text = host.redactor.text(content.map((part) => (part.type === "text" ? part.text : "")).join("\n"));
      if (!holdsAll(text.toLowerCase(), wanted)) continue;
      const start = Math.max(0, text.toLowerCase().indexOf(wanted[0] ?? "") - EXCERPT_CHARACTERS / 3);
      const excerpt = text.slice(start, start + EXCERPT_CHARACTERS);
      if (found.push({ session, updatedAt, role, excerpt }) === MAX_PASSAGES) return found;
    }
  }
  return found;
}

const logFor = (call: Call) => logOf(call.session, call.context.agent);

function append(entries: Entry[], call: Call): StepNews {
  try {
    logFor(call).append(entries);
  } catch (error) {
    // The caller may already have asked for its next step, which must not happen unsaved.
    (call as Lease).end();
    throw error;
  }
  return news(call);
}

export default {
  "conversation.setting": plain<"conversation.setting">(
    "conversation",
    z.object({ loaded: z.optional(z.array(z.string())) }),
    ({ loaded }, call) => setting(call, loaded),
  ),
  "conversation.load": plain<"conversation.load">("conversation", z.object({ from: z.int() }), ({ from }, call) =>
    logFor(call).load().slice(from),
  ),
  "conversation.append": {
    ...plain<"conversation.append">("conversation", z.object({ entries: z.array(entrySchema) }), ({ entries }, call) =>
      append(entries, call),
    ),
    afterCancel: true,
  },
  "conversation.finish": plain<"conversation.finish">(
    "conversation",
    z.object({ text: z.string() }),
    ({ text }, call) => finish(text, call),
  ),
  "conversation.search": plain<"conversation.search">(
    "history",
    z.object({ words: z.array(z.string().check(z.minLength(1))).check(z.minLength(1), z.maxLength(20)) }),
    ({ words }, call) => search(words, call),
  ),
} satisfies Family<ConversationOperations>;
