// Lineage as a graph, built from the journal: what each artifact and file was made from.
import type { Artifact } from "../../../capabilities/flow/run.ts";
import type { JournalRecord } from "../records.ts";

export interface Vertex {
  /** `context` stands for all that a step or a session had taken in by some moment, and is never shown. */
  kind: "artifact" | "input" | "file" | "url" | "search" | "command" | "tool" | "context";
  name: string;
  hash?: string;
  /** When it was made, and by which step or session. A source has none of these. */
  at?: string;
  by?: string;
  operator?: string;
  untrusted: Set<string>;
  from: Vertex[];
  to: Vertex[];
}

type Facts = {
  path?: string;
  address?: string;
  url?: string;
  host?: string;
  type?: string;
  profile?: { project: string };
};

/** What an allowed action takes in, and the kind of distrust that comes with it. */
function sourceOf({
  action = "",
  summary = "",
  facts,
  step,
}: JournalRecord): [Vertex["kind"], string, string] | undefined {
  const { path = "", address, url = "", host, type, profile } = Object(facts) as Facts;
  if (type === "missing") return undefined;
  if (action === "files.read") return ["file", path, "file"];
  if (address) return ["url", address, "web"];
  if (action === "network.connect") return ["url", host ?? "", "web"];
  if (action.startsWith("search.")) return ["search", path, "file"];
  if (action.startsWith("commands.")) return ["command", summary, "file"];
  if (action === "servers.run" && step && profile?.project !== "none") return ["search", "", "file"];
  if (action === "sources.read") return ["url", url.replace(/[?#].*/s, ""), "web"];
  if (action === "mcp.call") return ["tool", summary, "tool"];
  return undefined;
}

export class Lineage {
  readonly vertices: Vertex[] = [];
  /** By step, artifacts; by kind and name, sources and the latest version of each file. */
  private readonly latest = new Map<string, Vertex>();
  private readonly contexts = new Map<string, Vertex>();
  /** It follows from every file written so far: a command or a search may have read any of them. */
  private project?: Vertex;

  /** `records` are in order of time. */
  constructor(records: Iterable<JournalRecord>) {
    // A write node opens the file that it replaces, and takes nothing from it.
    const writers = new Set<string>();
    for (const record of records) {
      const scope = (record.step as string | undefined) ?? record.session ?? "";
      const run = scope.split("/")[0];
      if (record.type === "flow.step") {
        if (record.use === "write") writers.add(scope);
        this.takeIn(
          scope,
          (record.from as string[]).map((label) => this.latest.get(`${run}/${label}`)),
        );
      } else if (record.type === "decision" && record.allowed && !writers.has(scope)) this.addSource(record, scope);
      else if (record.type === "lineage") this.addFiles(record, scope);
      else if (record.type === "artifact") {
        const { label, artifact, operator, from, untrusted, outcome } = record as unknown as Artifact;
        const sources = Object.keys(from).map((source) => this.latest.get(`${run}/${source}`));
        const about = {
          name: label,
          hash: artifact,
          at: record.at,
          by: scope,
          operator,
          untrusted: new Set(untrusted),
        };
        const kind = outcome === "given" ? "input" : "artifact";
        this.latest.set(scope, this.add({ kind, ...about }, [...sources, this.contexts.get(scope)]));
      }
    }
  }

  private add(about: Omit<Vertex, "from" | "to">, sources: (Vertex | undefined)[]): Vertex {
    const vertex: Vertex = { ...about, from: sources.filter((source) => source !== undefined), to: [] };
    for (const source of vertex.from) {
      source.to.push(vertex);
      for (const kind of source.untrusted) vertex.untrusted.add(kind);
    }
    this.vertices.push(vertex);
    return vertex;
  }

  private join(sources: (Vertex | undefined)[]): Vertex {
    return this.add({ kind: "context", name: "", untrusted: new Set() }, sources);
  }

  private takeIn(scope: string, sources: (Vertex | undefined)[]): void {
    this.contexts.set(scope, this.join([this.contexts.get(scope), ...sources]));
  }

  private addSource(record: JournalRecord, scope: string): void {
    const [kind, given, distrust = ""] = sourceOf(record) ?? [];
    if (!kind) return;
    const name = given || record.project;
    const about = { kind, name, untrusted: new Set([distrust]) };
    const key = `${kind} ${name}`;
    const source =
      kind === "search" || kind === "command"
        ? this.add(about, [this.project])
        : (this.latest.get(key) ?? this.add(about, []));
    this.latest.set(key, source);
    this.takeIn(scope, [source]);
  }

  private addFiles(record: JournalRecord, scope: string): void {
    const { at, step, path, paths = [path], content } = record;
    const files = (paths as string[]).map((name) => {
      const about = {
        kind: "file" as const,
        name,
        hash: content as string | undefined,
        at,
        by: step ? scope : `session ${scope}`,
      };
      const file = this.add({ ...about, untrusted: new Set(step && !record.agent ? [] : ["model"]) }, [
        this.contexts.get(scope),
      ]);
      this.latest.set(`file ${name}`, file);
      return file;
    });
    this.project = this.join([this.project, ...files]);
  }
}

/** All that `starts` lead to, each once, with its distance in vertices that are shown. */
export function walk(starts: Vertex[], direction: "from" | "to"): { vertex: Vertex; depth: number }[] {
  const seen = new Set<Vertex>();
  const found: { vertex: Vertex; depth: number }[] = [];
  const stack = starts.map((vertex) => ({ vertex, depth: 0 })).reverse();
  for (let top = stack.pop(); top; top = stack.pop()) {
    const { vertex, depth } = top;
    if (seen.has(vertex)) continue;
    seen.add(vertex);
    const isShown = vertex.kind !== "context";
    if (isShown) found.push(top);
    for (const next of vertex[direction].toReversed()) stack.push({ vertex: next, depth: depth + Number(isShown) });
  }
  return found;
}
