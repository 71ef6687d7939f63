// Builds dist/: the launcher, the kernel, the command line, one bundle for each plugin, and their data.
import {
  chmodSync,
  copyFileSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { bundle, bundlePlugin, importSource, root, separateLibraries } from "./bundle.mjs";
import { writeCatalogue } from "./catalogue.mjs";
import { buildSdk } from "./sdk.mjs";
import { compileValidators } from "./validators.mjs";

const dist = join(root, "dist");
// Built apart and swapped in, so that a failed build leaves the last good one.
const out = join(root, `dist.${process.pid}.tmp`);
const { version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

async function readManifests() {
  const { manifestSchema, parseJsonFile } = await importSource(
    'export * from "./capabilities/manifest.ts"; export * from "./capabilities/validate.ts";',
  );
  return readdirSync(join(root, "manifests"))
    .filter((name) => name.endsWith(".json") && !name.endsWith(".schema.json"))
    .map((name) =>
      parseJsonFile(manifestSchema, readFileSync(join(root, "manifests", name), "utf8"), `manifests/${name}`),
    );
}

try {
  mkdirSync(out);
  const manifests = await readManifests();
  writeFileSync(join(out, "manifests.json"), JSON.stringify(manifests));
  const subcommands = readdirSync(join(root, "kernel/cli/commands")).map((name) => name.replace(/\.ts$/, ""));
  const define = { MWK_VERSION: JSON.stringify(version), MWK_SUBCOMMANDS: JSON.stringify(subcommands) };
  const libraries = separateLibraries(out);
  const trusted = (entry, name, options) =>
    bundle({ entryPoints: [entry], outfile: join(out, name), define, plugins: [libraries.plugin], ...options });
  await Promise.all([
    // The launcher's syntax is kept old enough for an old Node to reach its message.
    trusted("kernel/cli/launcher.ts", "mwk.cjs", { target: "node12", banner: { js: "#!/usr/bin/env node" } }),
    trusted("kernel/cli/run.ts", "run.cjs"),
    trusted("kernel/cli/subcommands.ts", "subcommands.cjs"),
    trusted("kernel/cli/serve/main.ts", "serve.cjs"),
    trusted("sandbox/worker-main.ts", "worker.cjs"),
    trusted("sandbox/child-main.ts", "child.cjs", { supported: {} }),
    trusted("node_modules/piscina/dist/worker.js", "lib/worker.js", { plugins: [] }),
    buildSdk(out),
    writeCatalogue(out),
    trusted("sandbox/workspace/pool-tasks.ts", "pool-tasks.cjs"),
    ...manifests.map((manifest) => bundlePlugin(manifest, out)),
    compileValidators(manifests, join(out, "validators.cjs")),
  ]);
  await libraries.build();
  writeFileSync(join(out, "lib", "package.json"), '{ "type": "commonjs" }');
  copyFileSync(join(root, "manifests/manifest.schema.json"), join(out, "manifest.schema.json"));
  cpSync(join(root, "examples/demo"), join(out, "demo"), { recursive: true });
  chmodSync(join(out, "mwk.cjs"), 0o755);
  rmSync(dist, { recursive: true, force: true });
  renameSync(out, dist);
} catch (error) {
  // esbuild has already printed its own errors.
  if (!error.errors) console.error(error.message);
  process.exitCode = 1;
} finally {
  rmSync(out, { recursive: true, force: true });
}
