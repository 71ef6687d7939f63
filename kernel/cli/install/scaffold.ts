import { cpSync, mkdirSync, readdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { builtFile } from "../../../sandbox/paths.ts";
import { refuse } from "./files.ts";
import { MANIFEST } from "./manifest.ts";

/** Hidden, so an install leaves it behind. */
const SDK_COPY = ".mwk";

const json = (value: object) => `${JSON.stringify(value, null, 2)}\n`;

const manifest = (name: string, tool: string) => ({
  $schema: `./${SDK_COPY}/manifest.schema.json`,
  format: 1,
  name,
  version: "0.1.0",
  description: "Counts the lines of a file",
  entry: "index.js",
  capabilities: { "files.read": {} },
  tools: [
    {
      name: tool,
      description: "Count the lines of a file in the project.",
      parameters: { type: "object", properties: { path: { type: "string" } }, required: ["path"] },
    },
  ],
});

const code = (tool: string) => `// @ts-check
import { definePlugin } from "mwk/sdk";

export default definePlugin({
  tools: {
    async ${tool}({ path }, kernel) {
      const { bytes } = await kernel.call("files.read", { path });
      const lines = new TextDecoder().decode(bytes).match(/[^\\n]*\\n|[^\\n]+/g) ?? [];
      return \`\${lines.length} lines\`;
    },
  },
});
`;

const test = (tool: string) => `import assert from "node:assert/strict";
import { test } from "node:test";
import { testPlugin } from "mwk/sdk";
import plugin from "./index.js";

test("counts lines", async () => {
  const bytes = new TextEncoder().encode("one\\ntwo\\n");
  const { tool } = testPlugin(plugin, { "files.read": ({ path }) => ({ path, bytes, hash: "" }) });
  assert.deepEqual(await tool("${tool}", { path: "notes.txt" }), { data: "2 lines" });
});
`;

/** Writes a tool plugin whose test runs, and which installs, as it stands. Returns its name. */
export function scaffold(folder: string, taken: string[]): string {
  const stats = statSync(folder, { throwIfNoEntry: false });
  if (stats && (!stats.isDirectory() || readdirSync(folder).some((entry) => entry !== ".git")))
    refuse(`${folder} already exists and is not an empty folder. Name a new one.`);
  const words: string[] =
    basename(folder)
      .slice(0, 33)
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  if (!/^[a-z]/.test(words[0] ?? "") || taken.includes(words.join("-"))) words.unshift("my");
  const name = words.join("-");
  const tool = [...words, "lines"].join("_");
  const files = {
    [MANIFEST]: json(manifest(name, tool)),
    "index.js": code(tool),
    "index.test.js": test(tool),
    "package.json": json({
      name,
      version: "0.1.0",
      type: "module",
      scripts: { test: "node --test" },
      devDependencies: { mwk: `file:${SDK_COPY}` },
    }),
    ".gitignore": "node_modules\n",
  };
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  for (const [path, text] of Object.entries(files)) writeFileSync(join(folder, path), text, { flag: "wx" });
  cpSync(builtFile("sdk"), join(folder, SDK_COPY), { recursive: true });
  cpSync(builtFile("manifest.schema.json"), join(folder, SDK_COPY, "manifest.schema.json"));
  symlinkSync(join("..", SDK_COPY), join(folder, "node_modules", "mwk"), "junction");
  return name;
}
