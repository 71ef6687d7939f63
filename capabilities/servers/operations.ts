import { existsSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import type { Readable } from "node:stream";
import * as z from "zod/mini";
import { findProgram } from "../../sandbox/bubblewrap/programs.ts";
import { MwkError } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import { isInside } from "../../sandbox/paths.ts";
import { quote } from "../../sandbox/syntax/quote.ts";
import { commandRules, withinPrefixes } from "../command-rules.ts";
import { masksOf } from "../commands/masks.ts";
import { scratchOf } from "../commands/scratch.ts";
import type { Call, Session } from "../host.ts";
import { ask, deny, type Family, type Operation, plain, type Verdict } from "../operation.ts";
import { sandboxOf } from "../sandbox.ts";
import type { ServerOperations, ServerProfile, ServerRequest } from "./contract.ts";
import { serverKey, serverSecretName } from "./names.ts";
import { type Defer, type Program, placeCode, type Server, startSandboxed, startUnsandboxed } from "./start.ts";

const MAX_SERVERS = 64;
const STDERR_KEPT = 8000;

type RunCall = Call<ServerOperations["servers.run"]["event"]>;

interface ServerFacts {
  id: string;
  /** As it was given, and the file that it names. */
  command: string;
  program: string;
  /** The names, and a hash over the values that the caller gave. */
  env: { names: string[]; hash: string };
  profile: ServerProfile;
  /** The hash of each file in /code. */
  code?: Record<string, string>;
  /** An installed plugin, which has to ask for whatever lies outside an empty sandbox. */
  installed?: string;
  /** Whether a ceiling withholds the project or the network. */
  withheld: boolean;
  noSandbox?: { problem: string; allowed: boolean };
}

function createServers(session: Session) {
  // Resources end newest first, and a server needs these until it has.
  scratchOf(session);
  masksOf(session);
  const byKey = new Map<string, { server?: Server; ended: Promise<unknown> }>();
  // The session's signal has already told each one to end.
  return { byKey, dispose: () => Promise.allSettled([...byKey.values()].map(({ ended }) => ended)) };
}

function describeProfile({ project, hosts = [], asksForHosts, read = [] }: ServerProfile): string {
  const parts = [
    ...(project === "none" ? [] : [`${project === "write" ? "change" : "read"} the project`]),
    ...(read.length > 0 ? [`read ${read.join(", ")}`] : []),
    ...(hosts.length > 0 ? [`reach ${hosts.join(", ")}`] : []),
    ...(asksForHosts ? ["ask for other hosts"] : []),
  ];
  return parts.join(" and ");
}

function objections(facts: ServerFacts): Verdict[] {
  const { id, noSandbox, installed, withheld } = facts;
  const reach = describeProfile(facts.profile);
  const verdicts = withheld ? [deny("ceiling", `This task may not start a server that can ${reach}.`)] : [];
  if (noSandbox && !noSandbox.allowed) {
    const remedy = `To run it with your own authority, add "${id}" to allow_unsandboxed in your config.`;
    verdicts.push(deny("no-sandbox", `${noSandbox.problem} ${remedy}`));
  }
  if (installed && reach) {
    const pin = `server:${sha256(JSON.stringify(facts))}`;
    verdicts.push(ask("server-profile", `An installed plugin wants a program that can ${reach}.`, { pin }));
  }
  return verdicts;
}

const isPath = (command: string) => /[\\/]/.test(command);

function locate(command: string, { host }: Call): string {
  const { cwd } = host.project;
  const path = isPath(command)
    ? resolve(cwd, command)
    : (sandboxOf(host).program(command) ?? findProgram(command, { path: host.env.PATH, writable: [] }));
  if (path && existsSync(path)) return path;
  throw new MwkError("not_found", `There is no program ${JSON.stringify(command)}. Install it, or give its full path.`);
}

function variables({ id, env, secrets = [] }: ServerRequest, { host, plugin }: Call): Record<string, string> {
  const revealed = secrets.map((variable) => {
    const value = host.vault.reveal(serverSecretName(plugin.manifest.name, id, variable));
    if (value === undefined)
      throw new MwkError("config", `No ${variable} is saved for the server ${id}. Add it again.`);
    return [variable, value];
  });
  return { ...env, ...Object.fromEntries(revealed) };
}

async function serve(call: RunCall, program: Program, bwrap: string | undefined, onStart: (server: Server) => void) {
  const undo: Parameters<Defer>[0][] = [];
  const defer: Defer = (step) => void undo.unshift(step);
  try {
    const server = await (bwrap ? startSandboxed(call, bwrap, program, defer) : startUnsandboxed(call, program));
    const { child } = server;
    const stdout = child.stdout as Readable;
    const exited = new Promise<number | null>((done) => child.once("exit", done));
    const stop = () => {
      stdout.destroy();
      void server.kill();
    };
    defer(server.kill);
    call.signal.addEventListener("abort", stop);
    if (call.signal.aborted) stop();
    // What it leaves behind would hold its output open.
    void exited.then(server.kill);
    const redaction = call.host.redactor.stream();
    let stderr = "";
    child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + redaction.push(text)).slice(-STDERR_KEPT);
    });
    child.stdin?.on("error", () => {});
    const stderrClosed = new Promise((done) => child.stderr?.once("close", done));
    // Node discards what a child's pipe still holds at its exit, unless something is reading it.
    stdout.on("readable", () => {});
    onStart(server);
    try {
      await call.emit({ type: "started" });
      for await (const bytes of stdout) await call.emit({ type: "stdout", bytes: new Uint8Array(bytes) });
    } finally {
      call.signal.throwIfAborted();
    }
    const [exitCode] = await Promise.all([exited, stderrClosed]);
    stderr = (stderr + redaction.end()).toWellFormed();
    return { ...(exitCode !== null && { exitCode }), stderr: [stderr, ...server.notes(stderr)].join("\n") };
  } finally {
    for (const step of undo) await step();
  }
}

const text = z.string().check(z.maxLength(100_000), z.regex(/^[^\0]*$/, "must not hold NUL"));
const id = z.string().check(z.minLength(1), z.maxLength(200));
const variable = z.string().check(z.regex(/^[A-Za-z_]\w{0,79}$/, "use letters, digits and underscores"));
const codePath = z.string().check(z.regex(/^(?!(.*\/)?\.{0,2}(\/|$))[^\0\\]{1,500}$/s, "must lie inside /code"));
const list = <Item extends z.ZodMiniType>(item: Item) => z.array(item).check(z.maxLength(500));

const run: Operation<"servers.run", ServerFacts> = {
  capability: "servers",
  args: z.strictObject({
    id,
    command: text.check(z.minLength(1)),
    args: list(text),
    env: z.optional(z.record(variable, text)),
    secrets: z.optional(list(variable)),
    startsAtHome: z.optional(z.boolean()),
    code: z.optional(z.record(codePath, z.instanceof(Uint8Array))),
    profile: z.strictObject({
      project: z.enum(["none", "read", "write"]),
      hosts: z.optional(list(text)),
      asksForHosts: z.optional(z.boolean()),
      read: z.optional(list(text.check(z.refine(isAbsolute, "must be an absolute path")))),
    }),
  }),
  mutates: ({ profile, noSandbox }) => profile.project === "write" || noSandbox !== undefined,
  // A program cannot be held to some of the project's paths.
  within: ({ command, profile }, { prefixes, paths }) =>
    (!paths || profile.project === "none") && (!prefixes || withinPrefixes(command, prefixes)),
  rules: (facts, policy) => [
    ...commandRules(facts.command, policy, facts.noSandbox ? "host" : "sandbox"),
    ...objections(facts),
  ],
  describe: ({ id: name, command, profile, noSandbox }) =>
    `Start ${name} (${noSandbox ? "OUTSIDE any sandbox" : `it can ${describeProfile(profile) || "reach nothing"}`}): ${command}`,
  async resolve(request, call) {
    const { host, plugin, session } = call;
    const { env = {}, secrets = [], code } = request;
    const program = locate(request.command, call);
    // A program named by its path may lie anywhere, so reading it is part of what is granted.
    const isApart =
      isPath(request.command) && !["/usr", ...host.project.writable].some((top) => isInside(top, program));
    const profile = { ...request.profile, ...(isApart && { read: [program, ...(request.profile.read ?? [])] }) };
    const status = await sandboxOf(host).status();
    const without = call.ceilings.flatMap((ceiling) => ceiling.without ?? []);
    const hasHosts = Boolean(profile.hosts?.length || profile.asksForHosts);
    // An installed plugin chooses its servers' ids, so only its own name can stand for the person's consent.
    const allowed = [plugin.manifest.name, ...(plugin.installed ? [] : [request.id])].some(
      sandboxOf(host).unsandboxedAllowed,
    );
    const facts: ServerFacts = {
      id: request.id,
      command: quote([request.command, ...request.args]),
      program,
      env: { names: [...Object.keys(env), ...secrets], hash: sha256(JSON.stringify(env)) },
      profile,
      ...(code && { code: Object.fromEntries(Object.entries(code).map(([path, bytes]) => [path, sha256(bytes)])) }),
      withheld:
        (hasHosts && (without.includes("network") || call.ceilings.some(({ origins }) => origins))) ||
        (profile.project !== "none" && without.includes("files.read")) ||
        (profile.project === "write" && without.includes("files.write")),
      ...(plugin.installed && { installed: plugin.installed.hash }),
      ...("problem" in status && { noSandbox: { problem: status.problem, allowed } }),
    };
    return {
      facts,
      detail: () => ({ kind: "command", text: facts.command }),
      perform() {
        const { byKey } = session.resources.use(createServers);
        const key = serverKey(plugin.manifest.name, request.id);
        if (byKey.has(key))
          throw new MwkError("invalid", `The server ${request.id} is already running. Stop it first.`);
        if (byKey.size >= MAX_SERVERS)
          throw new MwkError("denied", `At most ${MAX_SERVERS} servers can run. Stop one.`);
        const what: Program = { key, argv: [program, ...request.args], env: variables(request, call), profile };
        what.startsAtHome = request.startsAtHome;
        if (code) what.code = placeCode(session, code, sha256(JSON.stringify(facts.code)));
        const ended = serve(call, what, "bwrap" in status ? status.bwrap : undefined, (server) => {
          byKey.set(key, { server, ended });
        }).finally(() => byKey.delete(key));
        byKey.set(key, { ended });
        return ended;
      },
    };
  },
};

export default {
  "servers.run": run,
  "servers.write": plain<"servers.write">(
    "servers",
    z.strictObject({ id, bytes: z.instanceof(Uint8Array), end: z.optional(z.boolean()) }),
    async ({ id: name, bytes, end }, { session, plugin }) => {
      const input = session.resources.use(createServers).byKey.get(serverKey(plugin.manifest.name, name))?.server
        ?.child.stdin;
      const stopped = new MwkError("not_found", `The server ${name} is not running. Start it first.`);
      if (!input) throw stopped;
      await new Promise<void>((done, reject) => input.write(bytes, (error) => (error ? reject(stopped) : done())));
      if (end) input.end();
    },
  ),
} as Family<ServerOperations>;
