import { cpSync, existsSync, readFileSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { lazyUnicode } from "./lazy-unicode.mjs";

export const root = dirname(dirname(fileURLToPath(import.meta.url)));
const require = createRequire(import.meta.url);
const pureModules = JSON.parse(readFileSync(join(root, "sandbox/pure-modules.json"), "utf8"));
/** Installed beside mwk, because they load files of their own. */
const external = Object.keys(JSON.parse(readFileSync(join(root, "package.json"), "utf8")).dependencies);

/** CommonJS, because Node starts it sooner than a module and its compiled code can be cached. */
export const bundle = (options) =>
  build({
    absWorkingDir: root,
    bundle: true,
    platform: "node",
    format: "cjs",
    target: "node20.19",
    mainFields: ["module", "main"],
    supported: { "dynamic-import": false },
    minify: !process.env.MWK_READABLE_BUILD,
    legalComments: "eof",
    loader: { ".md": "text", ".scm": "text", ".css": "text" },
    // piscina can do without this native addon.
    external: [...external, "@napi-rs/nice"],
    logLevel: "error",
    ...options,
  });

/** Runs TypeScript source inside the build. */
export async function importSource(contents) {
  const { outputFiles } = await bundle({ stdin: { contents, resolveDir: root, loader: "ts" }, write: false });
  const module = { exports: {} };
  new Function("module", "require", outputFiles[0].text)(module, require);
  return module.exports;
}

/** Gives each package that is loaded with `await import()` a file of its own, so that it costs nothing until then. */
export function separateLibraries(out) {
  const names = new Set();
  const fileOf = (name) => `./lib/${name.replace(/\W+/g, "-")}.cjs`;
  const reexport = (from) => `export * from "${from}"; import * as all from "${from}"; export default all.default;`;
  const plugin = {
    name: "separate-libraries",
    setup(build) {
      build.onResolve({ filter: /^\.\/lib\/.*\.cjs$/, namespace: "library" }, ({ path }) => ({ path, external: true }));
      build.onResolve({ filter: /^[^./]/ }, ({ path, kind, importer }) => {
        const isOurs = kind === "dynamic-import" && !importer.includes("node_modules");
        return isOurs && !isBuiltin(path) && !external.includes(path) ? { path, namespace: "library" } : undefined;
      });
      build.onLoad({ filter: /./, namespace: "library" }, ({ path }) => {
        names.add(path);
        return { contents: reexport(fileOf(path)) };
      });
    },
  };
  const buildOne = (name) =>
    bundle({
      stdin: { contents: reexport(name), resolveDir: root },
      outfile: join(out, fileOf(name)),
      define: { "import.meta.url": "__fileUrl" },
      banner: { js: 'var __fileUrl = require("node:url").pathToFileURL(__filename).href;' },
    });
  return { plugin, build: () => Promise.all([...names].map(buildOne)) };
}

/** No I/O module gets into a plugin: a library's import of one gets the plugin's own shim, or an empty module. */
export function bundlePlugin({ name, entry, isolated }, out) {
  const entryPoint = join(root, "plugins", entry);
  const withoutIo = {
    name: "without-io",
    setup(build) {
      // WebAssembly is large, so it stays in files of its own, which the worker reads when they are imported.
      build.onResolve({ filter: /\.wasm$/ }, ({ path, resolveDir, namespace }) => {
        if (namespace === "wasm") return { path, external: true };
        cpSync(require.resolve(path, { paths: [resolveDir] }), join(out, "wasm", basename(path)));
        return { path: `wasm/${basename(path)}`, namespace: "wasm" };
      });
      // Imported directly, each byte would be copied as a property of the module.
      build.onLoad({ filter: /./, namespace: "wasm" }, ({ path }) => ({
        contents: `export default require("${path}");`,
      }));
      build.onResolve({ filter: /^[^./]/ }, ({ path, importer }) => {
        const module = path.replace(/^node:/, "");
        if (!isBuiltin(path) || pureModules.includes(module)) return undefined;
        if (!importer.includes("node_modules")) return { errors: [{ text: `A plugin cannot import ${path}.` }] };
        const shim = join(dirname(entryPoint), "shims", `${module}.ts`);
        return existsSync(shim) ? { path: shim } : { path: module, namespace: "empty" };
      });
      build.onLoad({ filter: /./, namespace: "empty" }, ({ path }) => ({
        contents: `module.exports = ${path === "process" ? "globalThis.process" : "{}"};`,
      }));
    },
  };
  return bundle({
    entryPoints: [entryPoint],
    // A child process imports its plugin as a module.
    ...(isolated && { format: "esm" }),
    outfile: join(out, "plugins", `${name}.${isolated ? "mjs" : "cjs"}`),
    define: { "import.meta.url": '"file:///plugin.js"' },
    external: [],
    plugins: [withoutIo, lazyUnicode(root)],
  });
}
