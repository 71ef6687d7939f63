import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { shownPath } from "../../../capabilities/files/rules.ts";
import { ArtifactStore } from "../../../capabilities/flow/store.ts";
import { asText } from "../../../capabilities/flow/template.ts";
import type { Project } from "../../../capabilities/host.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { isInside } from "../../../sandbox/paths.ts";
import { Lineage, type Vertex, walk } from "../flow/lineage.ts";
import { recordsOf } from "../records.ts";
import type { Subcommand } from "../subcommands.ts";
import { localTime } from "../time.ts";

const MAX_INDENT = 20;

function named(vertices: Vertex[], target: string, { cwd }: Project): Vertex[] {
  const path = existsSync(resolve(cwd, target)) ? realpathSync.native(resolve(cwd, target)) : resolve(cwd, target);
  const address = target.replace(/[?#].*/s, "").replace(/\/$/, "");
  const isHash = /^[\da-f]{8,64}$/i.test(target);
  const hostOf = (name: string) => (URL.canParse(name) ? new URL(name).hostname : name);
  return vertices.filter(({ kind, name, hash, by }) => {
    if (kind === "url") return `${name}/`.startsWith(`${address}/`) || hostOf(name) === target.toLowerCase();
    if (isHash && hash?.startsWith(target.toLowerCase())) return true;
    return kind === "file" ? isInside(path, name) : kind === "tool" ? name.includes(target) : by === target;
  });
}

function describe({ kind, name, hash, at, by, operator, untrusted }: Vertex, project: Project): string {
  const subject =
    kind === "file" || kind === "search" ? shownPath(name, project) : name.replace(/\s+/g, " ").slice(0, 200);
  const origin = [by, operator && `operator ${operator.slice(0, 16)}`, at && localTime(at)].filter(Boolean).join(", ");
  const distrust = untrusted.size > 0 && `[untrusted: ${[...untrusted].sort().join(", ")}]`;
  return [kind, subject, hash?.slice(0, 12), origin && `(${origin})`, distrust].filter(Boolean).join(" ");
}

export default ((program, cli) => {
  program
    .command("lineage")
    .description("trace an artifact or a file back to its sources, or a source forward")
    .argument("<artifact>", "a hash or its start, RUN/NODE, a path, a URL or a host")
    .option("--forward", "list everything that it has had a part in")
    .option("--show", "print the artifact itself")
    .option("--json", "print one object on each line")
    .action((target: string, { forward, show, json }) => {
      const { project } = cli;
      const records = [...recordsOf(project.home, { project: project.root, onDamage: cli.warnOfDamage })];
      const { vertices } = new Lineage(records.sort((a, b) => (a.at < b.at ? -1 : Number(a.at > b.at))));
      const matches = named(vertices, target, project);
      if (matches.length === 0)
        throw new MwkError("not_found", `The journal of this project has no artifact, file or address "${target}".`);
      if (show) {
        const hash = matches.findLast(({ kind }) => kind === "artifact" || kind === "input")?.hash;
        if (!hash) throw new MwkError("config", "--show takes an artifact's hash, or RUN/NODE.");
        const value = new ArtifactStore(project).get(hash);
        return json ? cli.printJson(value) : cli.print(asText(value));
      }
      // Of a file's versions, the last is the one that is there now.
      const current = new Map(matches.map((vertex) => [vertex.kind === "file" ? vertex.name : vertex, vertex]));
      const found = forward ? walk(matches, "to") : walk([...current.values()], "from");
      for (const { vertex, depth } of found) {
        const { from: _, to: __, untrusted, ...about } = vertex;
        if (json) cli.printJson({ ...about, untrusted: [...untrusted].sort(), depth });
        else cli.print("  ".repeat(Math.min(depth, MAX_INDENT)) + describe(vertex, project).replaceAll("\n", "\\n"));
      }
    });
}) satisfies Subcommand;
