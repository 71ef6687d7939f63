import { join } from "node:path";
import { expect } from "vitest";

export const tool = (name, more = {}) => ({
  name,
  description: `The ${name} tool.`,
  parameters: { type: "object" },
  ...more,
});

/** Writes a plugin beside the project, and returns its folder. `definition` is the source of `definePlugin`'s argument. */
export function writePlugin(w, name, manifest, definition) {
  const folder = join(w.root, "sources", name);
  const fields = { format: 1, name, version: "1.0.0", description: "For a test", entry: "index.mjs", capabilities: {} };
  w.put(join(folder, "manifest.json"), JSON.stringify({ ...fields, ...manifest }));
  w.put(
    join(folder, "index.mjs"),
    `import { definePlugin } from "mwk/sdk";\nexport default definePlugin(${definition});\n`,
  );
  return folder;
}

export async function install(w, source, options) {
  const outcome = await w.consenting(["plugin", "install", source], options);
  expect(outcome.code, outcome.output).toBe(0);
  return outcome;
}
