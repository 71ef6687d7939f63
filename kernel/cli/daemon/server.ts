// The daemon: it starts and watches processes, and runs no plugin, operator or kernel itself.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, rmSync, watch } from "node:fs";
import { createServer } from "node:net";
import { basename } from "node:path";
import type * as z from "zod/mini";
import { validate } from "../../../capabilities/validate.ts";
import { untilAborted } from "../../../capabilities/waiting.ts";
import type { Request, Serving } from "../../../sandbox/channel.ts";
import { tryLock, writeAtomic } from "../../../sandbox/disk.ts";
import { MwkError, toFailure } from "../../../sandbox/errors.ts";
import { sha256 } from "../../../sandbox/hash.ts";
import { channelOver } from "./client.ts";
import { type CallArgs, type CallName, daemonFiles, type Job, PERSON_CALLS, SERVICE_CALLS } from "./protocol.ts";
import type { Run } from "./run.ts";
import { Runs } from "./runs.ts";
import { keepSchedules } from "./schedules.ts";

const MAX_SOCKET_PATH_BYTES = 103;

type Handlers = { [Name in CallName]: (args: CallArgs<Name>) => unknown };

function handlersFor(runs: Runs, isPerson: boolean, { signal, emit }: Serving, stop: () => void): Handlers {
  const find = (id: string) => runs.find(id, isPerson);
  const viewOf = (run: Run) => runs.view([run])[0];
  const forward = (name: CallName) => (args: { id: string }) =>
    runs.admit(find(args.id)).call(name, args, { signal, onEvent: emit });
  const listening = async <T>(run: Run, fromStart: boolean, work: Promise<T>) =>
    work.finally(run.listen(emit, fromStart));
  return {
    open({ cwd, choices }) {
      if (choices && !isPerson) throw new MwkError("denied", "Only the person chooses the mode, model and budget.");
      return viewOf(runs.open({ cwd, choices, owner: isPerson ? "person" : "service" }));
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
      return viewOf(run);
    },
    cancel: ({ id }) => find(id).isLive && find(id).call("cancel", {}),
    list: ({ id }) =>
      runs.view(id ? [find(id)] : runs.all().filter(({ record }) => isPerson || record.owner === "service")),
    hold: ({ id }) => untilAborted(signal).finally(runs.admit(find(id)).hold()),
    tools: forward("tools"),
    tool: (args) => listening(find(args.id), false, forward("tool")(args)),
    async attach(args) {
      const run = runs.admit(find(args.id));
      // Held until any turn that the front end began has ended.
      const release = run.hold();
      return forward("attach")(args).finally(() => void run.call("settle", {}).then(release, release));
    },
    relay: forward("relay"),
    stop: () => void setImmediate(stop),
  };
}

/** Serves until a signal or a `stop` call. */
export async function runDaemon(home: string, say: (text: string) => void): Promise<void> {
  const files = daemonFiles(home);
  if (Buffer.byteLength(files.socket) > MAX_SOCKET_PATH_BYTES)
    throw new MwkError("config", `${files.socket} is too long for a socket. Set MWK_HOME to a shorter path.`);
  const unlock = tryLock(files.socket);
  if (!unlock) throw new MwkError("config", 'A daemon is already running. Stop it with "mwk daemon stop".');
  const warn = (error: unknown) => say(toFailure(error).message);
  const key = randomBytes(32).toString("hex");
  chmodSync(files.folder, 0o700);
  writeAtomic(files.key, key);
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

  rmSync(files.socket, { force: true });
  const server = createServer((socket) => channelOver(socket, serve, "The client has gone."));
  await once(server.listen(files.socket), "listening");
  chmodSync(files.socket, 0o600);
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
  server.close();
  await Promise.all(runs.all().map((run) => run.stop()));
  unlock();
}
