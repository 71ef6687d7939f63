// Finds what would go wrong in a graph, before any of it runs.
import type { FlowGraph, FlowProblem, FlowReference, GraphNode, JsonSchema } from "../sdk/index.ts";
import type { Schemas } from "./schemas.ts";

type Shape = {
  type?: string | string[];
  properties?: Record<string, Shape>;
  items?: Shape;
  additionalProperties?: unknown;
};

function findCycle(nodes: Map<string, GraphNode>): string[] | undefined {
  const cleared = new Set<string>();
  for (const start of nodes.keys()) {
    const trail = [{ id: start, next: 0 }];
    const onTrail = new Set([start]);
    for (let top = trail.at(-1); top; top = trail.at(-1)) {
      const id = nodes.get(top.id)?.needs[top.next++];
      if (id === undefined) {
        cleared.add(top.id);
        onTrail.delete(top.id);
        trail.pop();
      } else if (onTrail.has(id)) {
        const ids = trail.map((stop) => stop.id);
        return [...ids.slice(ids.indexOf(id)), id];
      } else if (!cleared.has(id)) {
        onTrail.add(id);
        trail.push({ id, next: 0 });
      }
    }
  }
  return undefined;
}

/** Follows a reference through the schema of what it names, as far as that says anything. */
function misfit({ path, isMapped }: FlowReference, schema: unknown): string | undefined {
  let shape = schema as Shape | undefined;
  const cannotBe = (type: string) => shape?.type !== undefined && ![shape.type].flat().includes(type);
  for (const [depth, key] of path.slice(2).entries()) {
    const isIndex = /^\d+$/.test(key) && !cannotBe("array");
    const name = path.slice(0, depth + 2).join(".");
    if (!isIndex && cannotBe("object")) return `${name} is of type ${shape?.type}, which has no "${key}".`;
    const inner = isIndex ? shape?.items : shape?.properties?.[key];
    if (!inner && shape?.additionalProperties === false)
      return `${name} has no "${key}". It has: ${Object.keys(shape.properties ?? {}).join(", ")}.`;
    shape = inner;
  }
  if (isMapped && cannotBe("array")) return `map needs a list, and ${path.join(".")} is of type ${shape?.type}.`;
  return undefined;
}

export async function inspectGraph(graph: FlowGraph, schemas: Schemas): Promise<FlowProblem[]> {
  const nodes = new Map(graph.nodes.map((node) => [node.id, node]));
  const problems: FlowProblem[] = [];
  const checkSchema = async (at: string[], schema: JsonSchema) => {
    try {
      await schemas.compile(schema);
      const wrong =
        typeof schema === "object" && "default" in schema && (await schemas.problemWith(schema, schema.default));
      if (wrong) problems.push({ at: [...at, "default"], message: `The default ${wrong}.` });
    } catch (error) {
      problems.push({ at, message: `This is not a valid JSON Schema: ${(error as Error).message}.` });
    }
  };
  for (const [name, schema] of Object.entries(graph.inputs)) await checkSchema(["inputs", name], schema);
  for (const reference of graph.references) {
    const [root, name = ""] = reference.path;
    const node = nodes.get(name);
    let message: string | undefined;
    if (root === "nodes" && !node) message = `There is no node "${name}". Add it, or correct the name.`;
    else if (root === "nodes")
      message = misfit(reference, node?.maps ? { type: "array", items: node.output } : node?.output);
    else if (root === "inputs" && !Object.hasOwn(graph.inputs, name))
      message = `There is no input "${name}". Declare it under inputs.`;
    else if (root === "inputs") message = misfit(reference, graph.inputs[name]);
    if (message) problems.push({ at: reference.at, message });
  }
  for (const { id, output } of graph.nodes)
    if (output !== undefined) await checkSchema(["nodes", id, "output"], output);
  const cycle = findCycle(nodes);
  if (cycle) {
    const shown = cycle.length > 12 ? [...cycle.slice(0, 10), "…", cycle[0]] : cycle;
    problems.push({ at: ["nodes", cycle[0] ?? ""], message: `These nodes form a cycle: ${shown.join(" needs ")}.` });
  }
  return problems;
}
