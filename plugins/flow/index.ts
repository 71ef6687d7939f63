import { definePlugin, type FlowGraph, type JsonSchema } from "../sdk/index.ts";
import { inspectGraph } from "./inspect.ts";
import { parseFlow } from "./parse.ts";
import { schedule } from "./schedule.ts";
import { Schemas } from "./schemas.ts";

function createEngine() {
  const schemas = new Schemas();
  return definePlugin({
    methods: {
      parse: parseFlow,
      inspect: (graph: FlowGraph) => inspectGraph(graph, schemas),
      check: ({ schema, value }: { schema: JsonSchema; value: unknown }) => schemas.problemWith(schema, value),
      run: schedule,
    },
  });
}

export default createEngine();
