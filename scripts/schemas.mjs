// Writes the published JSON Schemas from the source. With --check, fails if one is out of date.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { importSource, root } from "./bundle.mjs";

const source = await importSource(`
  export { toJSONSchema } from "zod/mini";
  export { manifestSchema } from "./capabilities/manifest.ts";
  export { eventSchema } from "./capabilities/session/events.ts";
`);

const published = {
  "manifests/manifest.schema.json": source.manifestSchema,
  "docs/events.schema.json": source.eventSchema(),
};

for (const [path, schema] of Object.entries(published)) {
  const text = `${JSON.stringify(source.toJSONSchema(schema), null, 2)}\n`;
  if (!process.argv.includes("--check")) writeFileSync(join(root, path), text);
  else if (readFileSync(join(root, path), "utf8") !== text) {
    console.error(`${path} is out of date. Run: node scripts/schemas.mjs`);
    process.exitCode = 1;
  }
}
