import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import type { ArgsOf, SessionEvent, SessionInfo, SessionOperations } from "../contract.ts";
import { logOf, savedSessions, summarise } from "../conversation/log.ts";
import type { Call } from "../host.ts";
import { chosenModel, findModel } from "../model/providers.ts";
import { partsSchema } from "../model/schemas.ts";
import { MODES, THINK_LEVELS } from "../names.ts";
import { ask, deny, type Family, type Operation, plain } from "../operation.ts";
import { sandboxOf } from "../sandbox.ts";
import { untilAborted } from "../waiting.ts";
import { listCommands, runCommand } from "./commands.ts";
import { reportSchema } from "./events.ts";
import { checkFolder, createSequel, openSession } from "./open.ts";
import { questionsOf } from "./questions.ts";
import { turnsOf } from "./turn.ts";

const none = z.object({});
const text = z.string().check(z.maxLength(100_000));
const limit = z.optional(z.int().check(z.positive()));
const content = z.object({ content: partsSchema });

async function infoOf(call: Call): Promise<SessionInfo> {
  const { host, session } = call;
  const status = await sandboxOf(host).status();
  return {
    id: session.id,
    project: host.project.root,
    cwd: host.project.cwd,
    mode: session.mode,
    model: chosenModel(call),
    think: session.think,
    noSandbox: "problem" in status ? status.problem : undefined,
    busy: turnsOf(session).busy,
  };
}

async function announce(call: Call): Promise<SessionInfo> {
  turnsOf(call.session).noteChange();
  const session = await infoOf(call);
  call.session.publish({ type: "session", session });
  return session;
}

async function set({ mode, model, think }: ArgsOf<"session.set">, call: Call): Promise<SessionInfo> {
  const { host, session } = call;
  if (mode && MODES.indexOf(mode) < MODES.indexOf(session.mode) && !call.scopes("approve"))
    throw new MwkError("denied", 'Only a front end that holds "approve" can loosen the mode.');
  if (model) {
    await findModel(call, model);
    session.model = model;
    host.settings.decide((decisions) => Object.assign(decisions, { model }));
  }
  if (mode) session.setMode(mode);
  session.think = think ?? session.think;
  return announce(call);
}

/** Sends events in batches: the next gathers while the last is on its way. */
async function streamEvents(only: string[] | undefined, call: Call<SessionEvent[]>): Promise<void> {
  const batch: SessionEvent[] = [];
  let sending = false;
  const flush = async () => {
    while (batch.length > 0) await call.emit(batch.splice(0, 1000));
    sending = false;
  };
  call.session.subscribe((event) => {
    if (only && !only.includes(event.type)) return;
    batch.push(event);
    if (!sending) queueMicrotask(flush);
    sending = true;
  }, call.signal);
  // A front end that attaches in the middle of a turn has missed its start.
  if (batch.length === 0 && turnsOf(call.session).busy) await call.emit([{ type: "turn_start", prompt: "" }]);
  await untilAborted(AbortSignal.any([call.signal, call.session.signal]));
}

const propose: Operation<"session.propose", { plan: string; bySubAgent: boolean }> = {
  capability: "person",
  args: z.object({ plan: text }),
  rules: ({ bySubAgent }, { mode }) =>
    mode !== "architect" || bySubAgent
      ? [deny("plan", "Only the main agent, in architect mode, proposes a plan.")]
      : [ask("plan", "A yes switches to auto mode, and the work begins.")],
  describe: () => "approve this plan",
  resolve: ({ plan }, call) => ({
    facts: { plan: sha256(plan), bySubAgent: call.context.agent !== undefined },
    detail: () => ({ kind: "text", text: plan }),
    async perform() {
      call.session.setMode("auto");
      await announce(call);
    },
  }),
};

export default {
  "session.info": plain<"session.info">("session", none, (_, call) => infoOf(call)),
  "session.open": plain<"session.open">(
    "session",
    z.object({ resume: z.optional(z.string()), fork: z.optional(z.string()), cwd: z.optional(z.string()) }),
    async (args, call) => {
      if (args.cwd !== undefined) checkFolder(call.host, args.cwd);
      // Opening a session is no way round the budget or the mode.
      const session = await openSession(call.host, args, call.scopes("approve") ? undefined : call.budget);
      if (MODES.indexOf(session.mode) < MODES.indexOf(call.session.mode)) session.setMode(call.session.mode);
      const lease = call.lease({ session });
      return { token: lease.token, session: await infoOf(lease) };
    },
  ),
  "session.close": plain<"session.close">("session", none, (_, { session }) => session.close()),
  "session.demo": plain<"session.demo">("approve", none, (_, { host }) => {
    host.resources.use(createSequel).demo = true;
  }),
  "session.list": plain<"session.list">("session", z.object({ limit }), (args, { host }) =>
    savedSessions(host.project).slice(0, args.limit).map(summarise),
  ),
  "session.history": plain<"session.history">("session", z.object({ limit }), (args, { session }) =>
    logOf(session)
      .load()
      .slice(-(args.limit ?? Infinity)),
  ),
  "session.events": plain<"session.events">(
    "session",
    z.object({ only: z.optional(z.array(z.custom<SessionEvent["type"]>())) }),
    ({ only }, call) => streamEvents(only, call),
  ),
  "session.prompt": plain<"session.prompt">("session", content, (args, call) =>
    turnsOf(call.session).run(call.session.keeper ?? call, args.content),
  ),
  "session.steer": plain<"session.steer">("session", content, (args, { session }) =>
    turnsOf(session).steer(args.content),
  ),
  "session.interrupt": plain<"session.interrupt">("session", none, (_, { session }) => turnsOf(session).interrupt()),
  "session.set": plain<"session.set">(
    "session",
    z.object({
      mode: z.optional(z.enum(MODES)),
      model: z.optional(z.string()),
      think: z.optional(z.enum(THINK_LEVELS)),
    }),
    set,
  ),
  "session.commands": plain<"session.commands">("session", none, (_, call) => listCommands(call)),
  "session.command": plain<"session.command">("session", z.object({ name: z.string(), input: text }), (args, call) =>
    runCommand(call, args.name, args.input),
  ),
  "session.questions": plain<"session.questions">("session", none, (_, call) => {
    questionsOf(call.session).listen((event) => void call.emit(event), call.signal);
    return untilAborted(AbortSignal.any([call.signal, call.session.signal]));
  }),
  "session.reply": plain<"session.reply">(
    "session",
    z.object({ id: z.string(), answer: z.optional(text) }),
    (args, call) => questionsOf(call.session).reply(args.id, args.answer),
  ),
  "session.ask": plain<"session.ask">(
    "person",
    z.object({ text, options: z.optional(z.array(text).check(z.maxLength(20))) }),
    async (args, { host, session, plugin, signal }) => {
      const answer = await questionsOf(session).ask(host.redacted({ ...args, from: plugin.manifest.name }), signal);
      return host.redacted({ answer });
    },
  ),
  "session.report": plain<"session.report">("person", reportSchema, (event, { host, session, context, plugin }) => {
    // Foreign code cannot pass its words off as mwk's.
    if (plugin.installed && event.type === "notice") event.text = `[${plugin.manifest.name}] ${event.text}`;
    session.publish({ ...host.redacted(event), agent: context.agent });
  }),
  "session.propose": propose,
} satisfies Family<SessionOperations>;
