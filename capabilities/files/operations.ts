import { readdirSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import { sha256 } from "../../sandbox/hash.ts";
import { quarantineOf } from "../commands/quarantine.ts";
import type { ArgsOf, ResultOf } from "../contract.ts";
import type { Call } from "../host.ts";
import type { Family, Operation, Plan } from "../operation.ts";
import type { FileOperations } from "./contract.ts";
import { unifiedDiff } from "./diff.ts";
import { type Location, MAX_FILE_BYTES, type Pin } from "./pin.ts";
import { notFound, pathSchema, planAt } from "./place.ts";
import { type Change, type Place, readRules, shownPath, withinPaths, writeRules } from "./rules.ts";
import { store } from "./store.ts";
import { detached, textOf, View } from "./view.ts";

const NOTHING = Buffer.alloc(0);
/** A diff that nobody has to approve is left out past this size. */
const MAX_COURTESY_DIFF_BYTES = 2 ** 20;

function entriesOf(folder: Pin, call: Call): string[] {
  const policy = call.session.policy();
  const isForbidden = (name: string) =>
    readRules({ path: join(folder.path, name), type: "missing", kinds: [] }, policy).length > 0;
  return readdirSync(folder.handle, { withFileTypes: true })
    .filter(({ name }) => !isForbidden(name))
    .map((entry) => call.host.redactor.text(entry.name) + (entry.isDirectory() ? "/" : ""))
    .sort();
}

const read: Operation<"files.read", Place> = {
  capability: "files.read",
  args: z.object({ path: pathSchema }),
  within: withinPaths,
  rules: readRules,
  describe: ({ path }) => `read ${path}`,
  resolve: (args, call) =>
    planAt(call, args.path, (place, { path, pin }) => ({
      facts: place,
      perform(): ResultOf<"files.read"> {
        if (place.type === "missing") throw notFound(path, call);
        if (place.type === "folder") return { path, bytes: new Uint8Array(), hash: "", entries: entriesOf(pin, call) };
        const real = pin.read();
        return { path, bytes: detached(new View(real, call.host.redactor).bytes), hash: sha256(real) };
      },
    })),
};

function planWrite(
  args: ArgsOf<"files.write">,
  call: Call,
  place: Place,
  location: Location,
): Plan<Change, ResultOf<"files.write">> {
  const { redactor, project } = call.host;
  const { path, pin } = location;
  const shown = shownPath(path, project);
  // The guard will refuse these. Until it has, nothing is read, so no other error can tell of the content.
  const bare = { ...place, after: "" };
  const policy = call.session.policy();
  const refusal = writeRules(bare, policy).find(({ decision }) => decision === "deny");
  if (refusal || !call.scopes("files.write")?.every((scope) => withinPaths(place, scope, policy)))
    return {
      facts: bare,
      perform() {
        throw new MwkError("denied", refusal?.reason ?? `${shown} is outside what this plugin may change.`);
      },
    };

  if (place.type === "folder") throw new MwkError("invalid", `${shown} is a folder. Name a file.`);
  const old = place.type === "file" ? pin.read() : undefined;
  const before = old && sha256(old);
  if (before !== args.replaces) {
    const what = !old ? "no longer exists" : args.replaces ? "has changed since it was read" : "already exists";
    throw new MwkError("stale", `${shown} ${what}.${old ? " Read it, then try again." : ""}`);
  }
  const view = new View(old ?? NOTHING, redactor);
  if ("splices" in args && (args.length ?? view.bytes.length) !== view.bytes.length)
    throw new MwkError("stale", `More of ${shown} is redacted than when it was read. Read it, then try again.`);
  const splices = "splices" in args ? args.splices : [{ start: 0, end: view.bytes.length, bytes: args.bytes }];
  const bytes = view.apply(splices);
  if (bytes.length > MAX_FILE_BYTES)
    throw new MwkError("invalid", `File tools write at most ${MAX_FILE_BYTES >> 20} MiB to a file. Use the shell.`);
  const hash = sha256(bytes);
  const diff = () => unifiedDiff(shown, old && textOf(view.bytes), textOf(view.preview(splices)));
  return {
    facts: {
      ...place,
      after: hash,
      ...(before && { before }),
      ...(old && pin.stats.nlink > 1 && { names: pin.stats.nlink }),
    },
    detail: () => ({ kind: "diff", text: diff() }),
    cost: { bytes_written: written(args), files: [path] },
    perform() {
      if (place.kinds.includes("host-run") || place.kinds.includes("assistant")) quarantineOf(call.host).approve(path);
      if (hash !== before) store(location, bytes);
      call.record("lineage", { path, content: hash, ...(before && { replaces: before }) });
      const isSmall = Math.max(bytes.length, view.bytes.length) <= MAX_COURTESY_DIFF_BYTES;
      return { path, hash, ...(args.diff && isSmall && { diff: redactor.text(diff()) }) };
    },
  };
}

/** A small edit of a large file counts as small. */
const written = (args: ArgsOf<"files.write">) =>
  "splices" in args ? args.splices.reduce((sum, { bytes }) => sum + bytes.length, 0) : args.bytes.length;

const bytes = z.instanceof(Uint8Array);
const offset = z.int().check(z.nonnegative());
const target = { path: pathSchema, replaces: z.optional(z.string()), diff: z.optional(z.boolean()) };

const write: Operation<"files.write", Change> = {
  capability: "files.write",
  args: z.union([
    z.strictObject({
      ...target,
      splices: z.array(z.object({ start: offset, end: offset, bytes })),
      length: z.optional(offset),
    }),
    z.strictObject({ ...target, bytes }),
  ]),
  within: withinPaths,
  rules: writeRules,
  describe: ({ path, type }) => `${type === "missing" ? "create" : "change"} ${path}`,
  resolve: (args, call) => planAt(call, args.path, (place, location) => planWrite(args, call, place, location)),
};

export default { "files.read": read, "files.write": write } satisfies Family<FileOperations>;
