import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod/mini";
import { readText } from "../../sandbox/disk.ts";
import { MwkError, toFailure } from "../../sandbox/errors.ts";
import { isInside } from "../../sandbox/paths.ts";
import { classify } from "../../sandbox/secrets/classify.ts";
import type { ArgsOf, LibraryOperations, ResultOf } from "../contract.ts";
import type { Call } from "../host.ts";
import { type Family, plain } from "../operation.ts";

const MAX_BYTES = 100_000;
const NAME = /^\w[\w.-]{0,63}$/;

type Request = ArgsOf<"library.read">;

function filesIn(folder: string, { kind, name: wanted, file }: Request) {
  const entries = statSync(folder, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(folder).sort() : [];
  const pathOf = (entry: string) => {
    if (kind === "commands") return /\.md$/i.test(entry) ? join(folder, entry) : undefined;
    return [file ?? "SKILL.md", file ?? "skill.md"].map((name) => join(folder, entry, name)).find(existsSync);
  };
  return entries
    .map((entry) => ({ name: entry.replace(/\.md$/i, ""), entry }))
    .filter(({ name }) => NAME.test(name) && name === (wanted ?? name))
    .flatMap(({ name, entry }) =>
      [pathOf(entry) ?? []].flat().map((path) => ({ name, path, own: join(folder, entry) })),
    );
}

/** The person put it there, and only they can. It still may not lead out of its own folder, or be a secret. */
function readOwn({ host }: Call, path: string, own: string): string {
  const [real, top] = [realpathSync(path), realpathSync(own)];
  const stat = statSync(real);
  if (!isInside(top, real) || classify(real, dirname(top)) === "secret" || !stat.isFile() || stat.size > MAX_BYTES)
    throw new MwkError("denied", `It is not an ordinary file of at most ${MAX_BYTES} bytes within its own folder.`);
  return host.redactor.text(readText(real) ?? "");
}

async function readShared(call: Call, path: string): Promise<string> {
  const { bytes } = await call.call("files.read", { path });
  if (bytes.length > MAX_BYTES) throw new MwkError("invalid", `It is over ${MAX_BYTES} bytes.`);
  return new TextDecoder().decode(bytes);
}

async function read(request: Request, call: Call): Promise<ResultOf<"library.read">> {
  if (call.plugin.installed) throw new MwkError("denied", "Only a bundled plugin can read the person's library.");
  const { root, home } = call.host.project;
  const found: ResultOf<"library.read"> = [];
  for (const base of [join(root, ".mindweave"), join(root, ".agents"), home])
    for (const { name, path, own } of filesIn(join(base, request.kind), request)) {
      try {
        found.push({ name, path, text: base === home ? readOwn(call, path, own) : await readShared(call, path) });
      } catch (error) {
        found.push({ name, path, text: "", problem: toFailure(error).message });
      }
    }
  return found;
}

export default {
  "library.read": plain<"library.read">(
    "files.read",
    z.object({ kind: z.enum(["skills", "commands"]), name: z.optional(z.string()), file: z.optional(z.string()) }),
    read,
  ),
} satisfies Family<LibraryOperations>;
