// The daemon: it starts and watches processes, and runs no plugin, operator or kernel itself.
import { randomBytes } from "node:crypto";
import { watch } from "node:fs";
import { basename } from "node:path";
import type * as z from "zod/mini";
import { validate } from "../../../capabilities/validate.ts";
import { untilAborted } from "../../../capabilities/waiting.ts";
import type { Request, Serving } from "../../../sandbox/channel.ts";
import { writeAtomic } from "../../../sandbox/disk.ts";
import { MwkError, toFailure } from "../../../sandbox/errors.ts";
import { sha256 } from "../../../sandbox/hash.ts";
import { channelOver, listenPrivately } from "../../../sandbox/socket.ts";
import { type CallArgs, type CallName, daemonFiles, type Job, PERSON_CALLS, SERVICE_CALLS } from "./protocol.ts";
import type { Run } from "./run.ts";
import { inBrief, Runs } from "./runs.ts";
import { keepSchedules } from "./schedules.ts";

const IDLE_CHECK_MS = 2000;

type Handlers = { [Name in CallName]: (args: CallArgs<Name>) => unknown };

function handlersFor(runs: Runs, isPerson: boolean, { signal, emit }: Serving, stop: () => void): Handlers {
  const find = (id: string) => runs.find(id, isPerson);
  const viewOf = (run: Run) => runs.view([run])[0];
  const forward = (name: CallName) => (args: { id: string }) =>
    runs.admit(find(args.id)).call(name, args, { signal, onEvent: emit });
  const listening = async <T>(run: Run, fromStart: boolean, work: Promise<T>) =>
    work.finally(run.listen(emit, fromStart));
  return {
    open({ cwd, choices, atLeast }) {
      if (choices && !isPerson) throw new MwkError("denied", "Only the person chooses the mode, model and budget.");
      return viewOf(runs.open({ cwd, choices, atLeast, owner: isPerson ? "person" : "service" }));
    },
    async start({ id, job }) {
      const run = runs.admit(find(id));
      const release = run.hold();
      try {
        run.start((await run.call("redact", job)) as Job);
      } finally {
        release();
      }
      return viewOf(run);
    },
    async watch({ id }) {
      const run = find(id);
      await listening(run, true, Promise.race([run.working, untilAborted(signal)]));
      if (run.record.job && !run.record.result && !run.working)
        throw new MwkError("retryable", "The daemon is stopping. The job goes on when it next starts.");
      return viewOf(run);
    },
    cancel: ({ id }) => find(id).isLive && find(id).call("cancel", {}),
    list: ({ id }) =>
      id === undefined
        ? runs.view(runs.all().filter(({ record }) => isPerson || record.owner === "service")).map(inBrief)
        : [viewOf(find(id))],
    hold: ({ id }) => untilAborted(signal).finally(runs.admit(find(id)).hold()),
    tools: forward("tools"),
    tool: (args) => listening(find(args.id), false, forward("tool")(args)),
    async attach(args) {
      const run = runs.admit(find(args.id));
      // Held until any turn that the front end began has ended.
      const release = run.hold();
      return forward("attach")(args).finally(() => void run.call("settle", {}).then(release, release));
    },
    relay: (args) => find(args.id).isLive && forward("relay")(args),
    stop: () => void setImmediate(stop),
  };
}

/** Serves until a signal or a `stop` call; with `untilIdle`, also until it has no client and no work. */
export async function runDaemon(home: string, say: (text: string) => void, untilIdle = false): Promise<void> {
  const files = daemonFiles(home);
  const warn = (error: unknown) => say(toFailure(error).message);
  const key = randomBytes(32).toString("hex");
  const runs = new Runs(home);
  const stopping = new AbortController();
  const stop = () => stopping.abort();

  async function serve({ token, name, args }: Request, serving: Serving): Promise<unknown> {
    // Hashes are compared, so that timing says nothing of the key.
    const isPerson = sha256(token) === sha256(key);
    const schemas = new Map<string, z.ZodMiniType>(Object.entries({ ...SERVICE_CALLS, ...(isPerson && PERSON_CALLS) }));
    const schema = schemas.get(name);
    if (!schema) throw new MwkError("denied", `This connection has no call "${name.slice(0, 50)}".`);
    const handler = handlersFor(runs, isPerson, serving, stop)[name as CallName];
    return handler(validate(schema, args, `Bad arguments for ${name}`) as never);
  }

  const clients = new Set<unknown>();
  const server = await listenPrivately(files.socket, (socket) => {
    clients.add(socket.on("close", () => clients.delete(socket)));
    channelOver(socket, serve, "The client has gone.");
  });
  if (!server) throw new MwkError("config", 'A daemon is already running. Stop it with "mwk daemon stop".');
  writeAtomic(files.key, key);
  if (untilIdle)
    setInterval(() => clients.size > 0 || runs.all().some(({ isLive }) => isLive) || stop(), IDLE_CHECK_MS);
  let dropSchedules = keepSchedules(home, runs, warn);
  const watcher = watch(files.folder, (_, name) => {
    if (name !== basename(files.schedules)) return;
    try {
      const dropOld = dropSchedules;
      dropSchedules = keepSchedules(home, runs, warn);
      dropOld();
    } catch (error) {
      warn(error);
    }
  });
  for (const run of runs.all()) run.resume();
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, stop);
  say(`The daemon is listening on ${files.socket}`);

  await untilAborted(stopping.signal);
  watcher.close();
  dropSchedules();
  // The socket goes last, so that no other daemon takes up these runs before they have been saved.
  await Promise.all(runs.all().map((run) => run.stop()));
  server.close();
}
