// What the daemon's socket carries: the channel that plugins use, with these calls.
import { join } from "node:path";
import * as z from "zod/mini";
import { limitsSchema } from "../../../capabilities/config.ts";
import type { SessionEvent, ToolInfo, ToolResult, TurnResult } from "../../../capabilities/contract.ts";
import { MODES, type Mode } from "../../../capabilities/names.ts";

export function daemonFiles(home: string) {
  const folder = join(home, "daemon");
  return {
    folder,
    socket: join(folder, "socket"),
    /** Whoever sends its content as their token is the person. */
    key: join(folder, "key"),
    runs: join(folder, "runs"),
    schedules: join(folder, "schedules.json"),
  };
}

const object = z.record(z.string(), z.unknown());
const run = { id: z.string() };

export const jobSchema = z.union([
  z.strictObject({ prompt: z.string().check(z.minLength(1)) }),
  z.strictObject({ flow: z.string(), inputs: z.optional(object) }),
]);
export type Job = z.infer<typeof jobSchema>;

const choicesSchema = z.strictObject({
  model: z.optional(z.string()),
  mode: z.optional(z.enum(MODES)),
  limits: z.optional(limitsSchema),
});

/** A session that the daemon hosts, as it is saved. */
export interface RunRecord {
  format: 1;
  /** The session's id too. */
  id: string;
  cwd: string;
  /** A service reaches only the runs that services started. */
  owner: "person" | "service";
  choices?: z.infer<typeof choicesSchema>;
  /** The session runs in this mode, unless the config's is stricter. */
  atLeast?: Mode;
  /** The mode that a front end last set. It too only tightens the next process. */
  lastMode?: Mode;
  startedAt: string;
  /** The last job. Without a `result` it is still to be finished. `key` lets a flow resume. */
  job?: Job & { key: string; tries: number };
  /** For a flow, `text` is its outputs as JSON. */
  result?: TurnResult;
  endedAt?: string;
  /** How the last few jobs before this one ended. */
  earlier?: { key: string; result: TurnResult; endedAt?: string }[];
}

export interface RunView extends RunRecord {
  state: "running" | "waiting" | "idle" | TurnResult["stop"];
  approvals: { hash: string; summary: string }[];
}

/** Anyone who can open the socket may make these calls. None of them can answer an approval or loosen anything. */
export const SERVICE_CALLS = {
  open: z.object({ cwd: z.string(), choices: z.optional(choicesSchema), atLeast: z.optional(z.enum(MODES)) }),
  start: z.object({ ...run, job: jobSchema }),
  watch: z.object(run),
  hold: z.object(run),
  cancel: z.object(run),
  list: z.object({ id: z.optional(z.string()) }),
  tools: z.object(run),
  tool: z.object({ ...run, name: z.string(), args: object }),
};

/** These need the key, as do `choices` and the person's own runs. */
export const PERSON_CALLS = {
  attach: z.object({ ...run, ui: z.string() }),
  relay: z.object({ ...run, message: z.unknown() }),
  stop: z.object({}),
};

type Schemas = typeof SERVICE_CALLS & typeof PERSON_CALLS;
export type CallName = keyof Schemas;
export type CallArgs<Name extends CallName> = z.infer<Schemas[Name]>;

export interface CallOutcomes {
  /** A new session. Its process runs only while a job, a call or a front end needs it. */
  open: { result: RunView };
  /** Returns once the job has begun. */
  start: { result: RunView };
  /** The recent events and those to come. It returns when the job has ended. */
  watch: { event: SessionEvent[]; result: RunView };
  /** Keeps the session's process, with its shell and what it has read, until this call is cancelled. */
  hold: { result: unknown };
  cancel: { result: unknown };
  /** Only a run that is asked for by its id comes with its answers. */
  list: { result: RunView[] };
  tools: { result: ToolInfo[] };
  tool: { event: SessionEvent[]; result: ToolResult };
  /** Events are the session's messages to the front end, and `relay` carries those back. Returns its exit code. */
  attach: { event: unknown; result: unknown };
  relay: { result: unknown };
  stop: { result: unknown };
}
export type CallEvent<Name extends CallName> = CallOutcomes[Name] extends { event: infer Event } ? Event : never;
