import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { stringify } from "yaml";
import { REPOSITORY, world } from "../../support/world.ts";

export const ref = (path) => `\${{ ${path} }}`;
export const sh = (run, more = {}) => ({ use: "code", run, ...more });

/** A project with `flow.yaml`, or with a copy of the example of that name. */
export function flowWorld(flow, files = {}) {
  const w = world(files);
  const save = (spec) => w.put("flow.yaml", stringify({ name: "test", ...spec }));
  if (typeof flow === "string") cpSync(join(REPOSITORY, "examples/flows", flow), w.cwd, { recursive: true });
  else save(flow);
  const command = (args) => ["flow", "run", "flow.yaml", "--json", ...args];
  const read = (outcome) => ({
    ...outcome,
    runId: /^run ([\w-]+)/m.exec(outcome.stderr)?.[1],
    ...(outcome.code === 0 && JSON.parse(outcome.stdout.trim().split("\n").at(-1))),
  });
  return {
    ...w,
    save,
    /** Approves the plan and runs it. */
    first: async (args = [], options = {}) => read(await w.consenting(command(args), options)),
    again: async (args = [], options = {}) => read(await w.mwk(command(args), options)),
    async approve(options = {}) {
      const { code, output } = await w.consenting(["flow", "plan", "flow.yaml"], options);
      expect(code, output).toBe(0);
    },
    async lineage(...args) {
      const { stdout, stderr } = await w.mwk(["lineage", "--json", ...args]);
      expect(stderr).toBe("");
      return stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    },
  };
}

export function answerJson(response, value) {
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(value));
}
